"""What each SOURCE holds, in the order in which it is read."""

from __future__ import annotations

import logging
import posixpath
from collections.abc import Callable, Collection, Container, Generator, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from inkmill.decode.formats import HEAD, SUFFIXES
from inkmill.errors import PageError, SetupError, UsageError
from inkmill.files.walk import suffix_of
from inkmill_worker.sources import addresses, archives, iiif, lists, portfolios
from inkmill_worker.sources.entries import Entry, Item, Skipped, contained
from inkmill_worker.sources.opener import fetch
from inkmill_worker.sources.order_files import is_order_file, reordered
from inkmill_worker.sources.own_output import OwnOutput
from inkmill_worker.sources.probing import (
    ARCHIVES,
    Kind,
    contents_of,
    files_at,
    is_manifest,
    kind_of,
    kind_of_content,
    looked_up,
    named_like_a_scan,
    open_entry,
    starts_like_a_scan,
)
from inkmill_worker.sources.spool import TWICE, in_natural_order, merged, uniquely_named
from inkmill_worker.store.keys import PLANS
from inkmill_worker.system.secrets import public

_LISTS = (".csv", ".tsv", ".txt", ".lst")
_REASONS = {"litter": "system file", "other": "not a scan", "json": "not a scan"}
_MOST_NESTED_COLLECTIONS = 3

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
    files = [file for _, file in files_at(named)]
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
        elif suffix_of(file.document) in _LISTS and not starts_like_a_scan(file):
            yield from self._list(file, must_answer=is_new)
        else:
            yield from self._named_file(file, must_answer=is_new)

    def scans_in_dest(self, sources: list[str]) -> Iterator[Skipped]:
        """A DEST within a SOURCE is not entered, since it may hold exports. The user's scans in it are named."""
        for dest, output in zip(self._exclude, self._outputs, strict=True):
            if any(dest.startswith(f"{source}/") for source in sources):
                read = tuple(f"{source}/" for source in sources if f"{source}/".startswith(f"{dest}/"))
                scans = (file for file in addresses.files_below(dest, ()) if named_like_a_scan(file))
                for file in in_natural_order(file for file in scans if file.address not in output):
                    if not f"{file.address}/".startswith(read):
                        yield Skipped(f"{posixpath.basename(dest)}/{file.document}", "in DEST")

    def _is_output(self, address: str) -> bool:
        return any(address in output for output in self._outputs)

    def _list(self, file: Entry, must_answer: bool) -> Iterator[Item]:
        try:
            data = contents_of(file)
        except PageError as error:
            if must_answer:
                raise UsageError(f"{public(file.address)}: {error}") from error
            log.warning("The list %s cannot be read. %s", addresses.name_of(file.address), error)
            yield Skipped(file.document, str(error))
            return
        headings, references = lists.parse(data, file.address)
        yield from headings
        previous = None
        for entry, found in files_at(lists.listed(cell, file.address) for cell in references):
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
                kind = kind_of(file, named=True)
            elif suffix_of(file.document) in SUFFIXES:
                kind = "scan"
            elif suffix_of(file.document) in ARCHIVES:
                raise PageError("An archive is read from disk or S3, not from the web. Download it first.")
            else:
                data = contents_of(file)
                if (kind := kind_of_content(data[:HEAD], file)) == "json":
                    yield from _manifest(file, data, _MOST_NESTED_COLLECTIONS)
                    return
                if kind != "scan":
                    raise PageError("The server sent neither a scan nor a IIIF manifest, but perhaps a login page.")
            if kind != "scan" and (cause := self._unreadable.get(suffix_of(file.document))):
                raise PageError(cause)
            if kind == "json":
                yield from _manifest(file, contents_of(file), _MOST_NESTED_COLLECTIONS)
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
                any_scan = any_scan or named_like_a_scan(file)
                if is_order_file(file):
                    order_files[posixpath.dirname(file.document)] = file
                if file.document.startswith(f"{prefix}{PLANS}/"):
                    other_job = OwnOutput(address)
                elif f"/{PLANS}/" in file.document:
                    results.add(file.document.partition(f"/{PLANS}/")[0] + "/")
                yield file

        files = reordered(
            in_natural_order(noted(addresses.files_below(address, self._exclude))), order_files, contents_of
        )
        for file, kind in looked_up(files, kind_of):
            if file.address in other_job or (results and file.document.startswith(tuple(results))):
                yield Skipped(file.document, "results of another job")
            elif kind == "scan":
                yield file
            elif kind == "archive":
                yield from self._archive(file)
            elif kind == "json" and is_manifest(file):
                # Beside scans, a manifest describes them: fetching its images too would read every page twice.
                yield from [Skipped(file.document, "manifest beside scans")] if any_scan else self._named_file(file)
            else:
                yield self._other_file(file, kind)
        return any_file

    def _archive(self, archive: Entry) -> Iterator[Item]:
        try:
            with open_entry(archive) as file:
                members = archives.members(archive, file, self._zip_encoding)
                order_files = {posixpath.dirname(entry.document): entry for entry in members if is_order_file(entry)}
                for member in reordered(members, order_files, lambda entry: contents_of(entry, file)):
                    kind = kind_of(member, file)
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
        return contents_of(_target(reference, file.address, file.document)._replace(manifest=file.address))

    for number, reference in enumerate(iiif.members(manifest, file.address, page), 1):
        part = _target(reference, file.address, f"{file.document}/{number}")
        try:
            if not depth:
                raise PageError(f"Collections are nested more than {_MOST_NESTED_COLLECTIONS} deep, the limit.")
            yield from _manifest(part, contents_of(part._replace(manifest=file.address)), depth - 1)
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
