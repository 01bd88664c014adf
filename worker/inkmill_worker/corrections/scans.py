"""Which page of the job a corrected scan now is. A scan is known by its content, whatever its file is called."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, TypeVar

from inkmill_worker.sources import Entry
from inkmill_worker.system.secrets import public

Content = tuple[str, int]
T = TypeVar("T")


class SourcePageKey(NamedTuple):
    """One page of one source file. Corrections store it by position."""

    file: str
    page: int
    size: int
    version: str
    digest: str = ""
    """Empty in format 1, and for a file that could not be opened."""

    @classmethod
    def of(cls, entry: Entry, page: int, digest: str | None = None) -> SourcePageKey:
        return cls(entry.canvas or entry.document, page, entry.size, entry.version, digest or "")

    @property
    def content(self) -> Content:
        """Equal for the same page of every copy of the file. Without a digest, only for this very file."""
        return self.digest or f"{self.size} {self.version} {self.file}", self.page

    @property
    def is_canvas(self) -> bool:
        return not self.size and ":" in self.file


class ScanMatch(Enum):
    """Whether a page is the scan that was corrected."""

    SAME = "same"
    LIKELY = "likely"
    OTHER = "other"


class ScanLink(NamedTuple):
    corrected: SourcePageKey
    match: ScanMatch


def links_between(
    corrected: Sequence[SourcePageKey], pages: Sequence[SourcePageKey], digests: Mapping[Content, str]
) -> dict[SourcePageKey, list[ScanLink]]:
    """For each page, the corrected scans that bear on it although their `content` is not its own.

    `digests` are those that were learned for scans that were corrected without one.
    """
    present = {page.content for page in pages}
    # A row without a digest may be kept after its file was renamed. A noted digest or a precise time finds it.
    traceable = {
        key for key in corrected if not key.digest and (key.content in digests or not key.version.endswith("000"))
    }
    wanted = [key for key in corrected if key.content not in present or key in traceable]
    finder, links = _Finder(pages if wanted else ()), defaultdict(list)
    found: dict[Content, list[SourcePageKey]] = defaultdict(list)
    for key in {key.content: key for key in wanted}.values():
        page, match = finder.find(key, key.digest or digests.get(key.content))
        if page and match is ScanMatch.SAME:
            found[page.content].append(key)
        elif page and key.content not in present:
            links[page].append(ScanLink(key, match))
    for content, keys in found.items():
        # Format 1 kept each copy's corrections apart. Together they would insert a character twice.
        unused, copies = set(keys), finder.by_content[content]
        for page in copies:
            own = [key for key in keys if _same_name(key, page)] or [key for key in keys if key.file == keys[0].file]
            links[page] += [ScanLink(key, ScanMatch.SAME) for key in own]
            unused -= set(own)
        links[copies[0]] += [ScanLink(key, ScanMatch.OTHER) for key in keys if key in unused]
    return dict(links)


class _Finder:
    def __init__(self, pages: Sequence[SourcePageKey]) -> None:
        self.by_content = _grouped(pages, lambda page: page.content)
        self._by_name = _grouped(pages, _base_name)
        self._by_stamp = _grouped(pages, lambda page: (page.size, page.version, page.page))
        self._by_size = _grouped(pages, lambda page: (page.size, page.page))

    def find(self, key: SourcePageKey, digest: str | None) -> tuple[SourcePageKey | None, ScanMatch]:
        if digest and (same := self.by_content.get((digest, key.page))):
            return same[0], ScanMatch.SAME

        def is_comparable(page: SourcePageKey) -> bool:
            """Sizes and times count only where there are no two digests to compare."""
            return page.size == key.size and page.content != key.content and not (digest and page.digest)

        namesakes = self._by_name.get(_base_name(key), [])
        named = [page for page in namesakes if public(page.file) == public(key.file)]
        related = [page for page in namesakes if _same_name(key, page)]
        # A file on the web has neither size nor time, so only its name counts.
        stamped = self._by_stamp.get((key.size, key.version, key.page), []) if key.size else []
        for group in (named, related, namesakes if key.size else [], stamped):
            if page := _sole(page for page in group if page.version == key.version and is_comparable(page)):
                return page, ScanMatch.SAME
        lone = namesakes if key.size and _sole(self._by_size.get((key.size, key.page), [])) else []
        for group in (named, related if key.size else [], lone):
            if page := _sole(filter(is_comparable, group)):
                return page, ScanMatch.LIKELY
        # An image server may encode the same canvas anew for each request.
        return next(iter(named or related), None), ScanMatch.LIKELY if named and key.is_canvas else ScanMatch.OTHER


def _same_name(one: SourcePageKey, other: SourcePageKey) -> bool:
    """Also where one of them has gained folders in front, as when a second source is added."""
    first, second = (f"/{public(key.file)}" for key in (one, other))
    return first.endswith(second) or second.endswith(first)


def _base_name(key: SourcePageKey) -> tuple[str, int]:
    name = public(key.file)
    return name if key.is_canvas else posixpath.basename(name), key.page


def _sole(pages: Iterable[SourcePageKey]) -> SourcePageKey | None:
    """The first, if all of them are copies of one scan."""
    first = next(pages := iter(pages), None)
    return first if first and all(page.content == first.content for page in pages) else None


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
