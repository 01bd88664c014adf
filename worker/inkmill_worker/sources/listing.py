"""What each SOURCE holds, in the order in which it is read."""

from __future__ import annotations

import codecs
import logging
import posixpath
from collections.abc import Callable, Collection, Container, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Literal, TypeVar

from inkmill.decode.formats import HEAD, SUFFIXES, format_of
from inkmill.errors import PageError, SetupError, UsageError
from inkmill.files.walk import is_litter, suffix_of
from inkmill_worker.sources import addresses, archives, iiif, lists, portfolios
from inkmill_worker.sources.entries import Entry, Item, Skipped, contained
from inkmill_worker.sources.opener import fetch
from inkmill_worker.sources.order_files import is_order_file, reordered
from inkmill_worker.sources.own_output import OwnOutput
from inkmill_worker.sources.spool import TWICE, in_natural_order, merged, uniquely_named
from inkmill_worker.store import S3, AccessDeniedError
from inkmill_worker.store.keys import PLANS
from inkmill_worker.system.secrets import public

Kind = Literal["scan", "archive", "json", "litter", "other"]
T = TypeVar("T")

_ARCHIVES = (".zip", ".cbz")
_OFFICE_FILES = (".docx", ".docm", ".xlsx", ".xlsm", ".pptx", ".odt", ".ods", ".odp", ".epub", ".npz", ".jar", ".whl")
_LISTS = (".csv", ".tsv", ".txt", ".lst")
_REASONS = {"litter": "system file", "other": "not a scan", "json": "not a scan"}
_MOST_NESTED_COLLECTIONS = 3
_MAX_DENIED_FIRST_ROWS = 1000
_THREADS = 16

log = logging.getLogger(__name__)


def list_sources(
    given: Sequence[str | Path],
    exclude: Collection[str | Path] = (),
    known: Container[str] = (),
    zip_encoding: str | None = None,
    was_read: Callable[[Entry], bool] = lambda entry: False,
    unreadable: Mapping[str, str] = {},
) -> Iterator[Item]:
    """Every file of every source, as an `Entry` to read or as `Skipped`.

    Folders in `exclude` hold results. They are not entered from above, and a job's files in them are never listed.
    A source that cannot be reached is an error, unless its public address is `known` from an earlier run.
    A PDF is opened to see whether it is a portfolio, unless it `was_read`.
    A file that is no scan fails, instead of being skipped, if `unreadable` has a cause for its suffix.
    """
    lister = _Lister([addresses.normalised(folder) for folder in exclude], known, zip_encoding, unreadable)
    sources = list(dict.fromkeys(map(addresses.normalised, given)))
    named = (Entry(contained(posixpath.basename(addresses.name_of(source))), source) for source in sources)
    files = [file for _, file in _files_at(named)]
    listings = [lister.source(source, file) for source, file in zip(sources, files, strict=True)]
    listings[-1] = chain(listings[-1], lister.scans_in_dest(sources))
    listings = [portfolios.expanded(listing, fetch, was_read) for listing in listings]
    if len(listings) == 1:
        return uniquely_named(listings[0])
    folders = [
        posixpath.dirname(addresses.name_of(source)) if file else addresses.name_of(source)
        for source, file in zip(sources, files, strict=True)
    ]
    return uniquely_named(merged(listings, folders))


def may_name_other_files(source: str) -> bool:
    """Whether a SOURCE may be a list or a IIIF collection."""
    suffix = suffix_of(addresses.name_of(source))
    return suffix in (*_LISTS, ".json") or (addresses.is_web(source) and suffix not in SUFFIXES)


class _Lister:
    def __init__(
        self, exclude: list[str], known: Container[str], zip_encoding: str | None, unreadable: Mapping[str, str]
    ) -> None:
        self._unreadable = unreadable
        self._exclude, self._known, self._zip_encoding = exclude, known, zip_encoding
        self._outputs = [OwnOutput(folder) for folder in exclude]

    def source(self, address: str, file: Entry | None) -> Iterator[Item]:
        is_new = public(address) not in self._known
        if self._is_output(address):
            return
        if file is None:
            if not (yield from self._folder(address, "")):
                cause = f"There is no file or folder {address}, or it is empty."
                if is_new:
                    raise SetupError(cause)
                yield Skipped(contained(addresses.name_of(address)), cause)
        elif suffix_of(file.document) in _LISTS and not _starts_like_a_scan(file):
            yield from self._list(file, must_answer=is_new)
        else:
            yield from self._named_file(file, must_answer=is_new)

    def scans_in_dest(self, sources: list[str]) -> Iterator[Skipped]:
        """A DEST within a SOURCE is not entered, since it may hold exports. The user's scans in it are named."""
        for dest, output in zip(self._exclude, self._outputs, strict=True):
            if any(dest.startswith(f"{source}/") for source in sources):
                read = tuple(f"{source}/" for source in sources if f"{source}/".startswith(f"{dest}/"))
                scans = (file for file in addresses.files_below(dest, ()) if _named_like_a_scan(file))
                for file in in_natural_order(file for file in scans if file.address not in output):
                    if not f"{file.address}/".startswith(read):
                        yield Skipped(f"{posixpath.basename(dest)}/{file.document}", "in DEST")

    def _is_output(self, address: str) -> bool:
        return any(address in output for output in self._outputs)

    def _list(self, file: Entry, must_answer: bool) -> Iterator[Item]:
        try:
            data = _contents(file)
        except PageError as error:
            if must_answer:
                raise UsageError(f"{public(file.address)}: {error}") from error
            log.warning("The list %s cannot be read. %s", addresses.name_of(file.address), error)
            yield Skipped(file.document, str(error))
            return
        headings, references = lists.parse(data, file.address)
        yield from headings
        previous = None
        for entry, found in _files_at(lists.listed(cell, file.address) for cell in references):
            # The same manifest twice running would pass for one with twice the canvases.
            if entry == previous:
                yield Skipped(entry.document, TWICE)
            elif found and self._is_output(found.address):
                yield Skipped(found.document, "results of this job")
            elif found:
                yield from self._named_file(found)
            elif not (yield from self._folder(entry.address, entry.document + "/")):
                yield entry._replace(error=str(addresses.missing()))
            previous = entry

    def _named_file(self, file: Entry, must_answer: bool = False) -> Iterator[Item]:
        """A file that the user asked for is never skipped: if it is no scan, it fails."""
        try:
            if not addresses.is_web(file.address):
                kind = _kind(file, named=True)
            elif suffix_of(file.document) in SUFFIXES:
                kind = "scan"
            elif suffix_of(file.document) in _ARCHIVES:
                raise PageError("An archive is read from disk or S3, not from the web. Download it first.")
            else:
                data = _contents(file)
                if (kind := _kind_of_content(data[:HEAD], file)) == "json":
                    yield from _manifest(file, data, _MOST_NESTED_COLLECTIONS)
                    return
                if kind != "scan":
                    raise PageError("The server sent neither a scan nor a IIIF manifest, but perhaps a login page.")
            if kind != "scan" and (cause := self._unreadable.get(suffix_of(file.document))):
                raise PageError(cause)
            if kind == "json":
                yield from _manifest(file, _contents(file), _MOST_NESTED_COLLECTIONS)
            else:
                yield from self._archive(file) if kind == "archive" else [file]
        except PageError as error:
            if must_answer and addresses.is_web(file.address):
                raise SetupError(f"Cannot read {addresses.name_of(file.address)}. {error}") from error
            yield file._replace(error=str(error))

    def _folder(self, address: str, prefix: str) -> Generator[Item, None, bool]:
        """Returns whether there was any file."""
        any_file = any_scan = False
        order_files: dict[str, Entry] = {}
        results: set[str] = set()
        other_job: OwnOutput | tuple[()] = ()

        def noted(files: Iterable[Entry]) -> Iterator[Entry]:
            nonlocal any_file, any_scan, other_job
            for file in files:
                file = file._replace(document=prefix + file.document) if prefix else file
                any_file = True
                if self._is_output(file.address):
                    continue
                any_scan = any_scan or _named_like_a_scan(file)
                if is_order_file(file):
                    order_files[posixpath.dirname(file.document)] = file
                if file.document.startswith(f"{prefix}{PLANS}/"):
                    other_job = OwnOutput(address)
                elif f"/{PLANS}/" in file.document:
                    results.add(file.document.partition(f"/{PLANS}/")[0] + "/")
                yield file

        files = reordered(
            in_natural_order(noted(addresses.files_below(address, self._exclude))), order_files, _contents
        )
        for file, kind in _looked_up(files, _kind):
            if file.address in other_job or (results and file.document.startswith(tuple(results))):
                yield Skipped(file.document, "results of another job")
            elif kind == "scan":
                yield file
            elif kind == "archive":
                yield from self._archive(file)
            elif kind == "json" and _is_manifest(file):
                # Beside scans, a manifest describes them: fetching its images too would read every page twice.
                yield from [Skipped(file.document, "manifest beside scans")] if any_scan else self._named_file(file)
            else:
                yield self._other_file(file, kind)
        return any_file

    def _archive(self, archive: Entry) -> Iterator[Item]:
        try:
            with _opened(archive) as file:
                members = archives.members(archive, file, self._zip_encoding)
                order_files = {posixpath.dirname(entry.document): entry for entry in members if is_order_file(entry)}
                for member in reordered(members, order_files, lambda entry: _contents(entry, file)):
                    kind = _kind(member, file)
                    if kind == "archive":
                        yield member._replace(error="An archive inside an archive is not opened. Unpack the outer one.")
                    else:
                        yield member if kind == "scan" else self._other_file(member, kind)
            if not members:
                raise PageError("The archive is empty.")
        except PageError as error:
            yield archive._replace(error=str(error))

    def _other_file(self, file: Entry, kind: Kind) -> Item:
        if kind != "litter" and (cause := self._unreadable.get(suffix_of(file.document))):
            return file._replace(error=cause)
        return Skipped(file.document, _REASONS[kind])


def _manifest(file: Entry, data: bytes, depth: int) -> Iterator[Entry]:
    if (manifest := iiif.parse(data)) is None:
        raise PageError("The JSON file is not a IIIF manifest or collection.")
    for canvas in manifest.canvases:
        entry = _target(canvas.image, file.address, file.document)
        yield entry._replace(manifest=file.address, canvas=canvas.id, label=canvas.label, fallback=canvas.fallback)

    def page(reference: str) -> bytes:
        return _contents(_target(reference, file.address, file.document)._replace(manifest=file.address))

    for number, reference in enumerate(iiif.members(manifest, file.address, page), 1):
        part = _target(reference, file.address, f"{file.document}/{number}")
        try:
            if not depth:
                raise PageError(f"Collections are nested more than {_MOST_NESTED_COLLECTIONS} deep, the limit.")
            yield from _manifest(part, _contents(part._replace(manifest=file.address)), depth - 1)
        except PageError as error:
            yield part._replace(error=str(error))


def _target(reference: str | None, manifest: str, document: str) -> Entry:
    try:
        if reference is None:
            raise PageError("The canvas has no image.")
        address = iiif.resolve(reference, manifest)
        return addresses.file_at(address, document) or Entry(document, address, error=str(addresses.missing()))
    except PageError as error:
        return Entry(document, manifest, error=str(error))


def _is_manifest(file: Entry) -> bool:
    try:
        return iiif.parse(_contents(file)) is not None
    except PageError:
        return False


def _kind(file: Entry, archive: IO[bytes] | None = None, named: bool = False) -> Kind:
    """A file that cannot be looked into counts as a scan, so that it fails and is not passed over."""
    if not named and is_litter(file.document):
        return "litter"
    if file.error or suffix_of(file.document) in SUFFIXES:
        return "scan"
    try:
        return _kind_of_content(_contents(file, archive, HEAD), file)
    except PageError:
        return "scan"


def _named_like_a_scan(file: Entry) -> bool:
    return (suffix := suffix_of(file.document)) in SUFFIXES or suffix in _ARCHIVES


def _starts_like_a_scan(file: Entry) -> bool:
    try:
        return format_of(_contents(file, most=HEAD)) is not None
    except PageError:
        return False


def _kind_of_content(head: bytes, file: Entry) -> Kind:
    suffix = suffix_of(file.document)
    if format_of(head):
        return "scan"
    if suffix in _ARCHIVES or (head.startswith(b"PK\3\4") and suffix not in _OFFICE_FILES):
        return "archive"
    return "json" if head.removeprefix(codecs.BOM_UTF8).lstrip(b" \t\r\n\xff\xfe\0").startswith(b"{") else "other"


def _contents(file: Entry, archive: IO[bytes] | None = None, most: int = iiif.MAX_BYTES + 1) -> bytes:
    with archives.open_member(file, archive) if archive else _opened(file) as opened:
        return opened.read(most)


@contextmanager
def _opened(file: Entry) -> Iterator[IO[bytes]]:
    if file.error:
        raise PageError(file.error)
    try:
        with addresses.open_file(file.address, file.size, file.manifest) as opened:
            yield opened
    except FileNotFoundError as error:
        raise addresses.missing() from error


def _files_at(rows: Iterable[Entry]) -> Iterator[tuple[Entry, Entry | None]]:
    """Each with the file at its address, if there is one.

    With credentials that cannot list, only the other rows tell a forbidden object from a lack of all rights.
    """

    def look(row: Entry) -> Entry | AccessDeniedError | None:
        try:
            return row if row.error else addresses.file_at(row.address, row.document)
        except AccessDeniedError as error:
            return error

    denials: list[AccessDeniedError] = []
    any_allowed = False
    for row, found in _looked_up(rows, look):
        if isinstance(found, AccessDeniedError):
            if not any_allowed:
                denials.append(found)
                if len(denials) > _MAX_DENIED_FIRST_ROWS:
                    break
            yield row, row._replace(error=f"S3 denies access to {row.address}.")
        else:
            any_allowed = any_allowed or bool(found and found.version and found.address.startswith(S3))
            yield row, found
    if denials and not any_allowed:
        raise denials[0]


def _looked_up(files: Iterable[Entry], look: Callable[[Entry], T]) -> Iterator[tuple[Entry, T]]:
    """Each file with what `look` says of it. Remote files are asked about several at once."""
    files = iter(files)
    with ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(islice(files, 1024)):
            if addresses.is_local(batch[0].address):
                yield from zip(batch, map(look, batch), strict=True)
                continue
            shares = [batch[start : start + 16] for start in range(0, len(batch), 16)]
            answers = pool.map(lambda share: list(map(look, share)), shares)
            yield from zip(batch, (answer for share in answers for answer in share), strict=True)
