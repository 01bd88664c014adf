"""Takes pages through a pipeline's stages, and finds the one page that kills a process."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count, islice, pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar
from weakref import WeakSet

from inkmill.decode import Document, open_document
from inkmill.errors import PageError, SetupError
from inkmill.page import Page
from inkmill.pipeline import STAGES, Pipeline, Stage, run_stage
from inkmill_worker.execution.crash_counts import DEADLY, CrashCounts, LocalCrashCounts
from inkmill_worker.job.model import FALLBACK_IMAGE, VANISHED, Span
from inkmill_worker.job.tables import Origin, with_source_flags
from inkmill_worker.sources import Entry, Opener, mounts
from inkmill_worker.sources.addresses import MissingError, is_local
from inkmill_worker.sources.digests import page_digests
from inkmill_worker.sources.entries import entry_of
from inkmill_worker.store import ForbiddenError
from inkmill_worker.system import watchdog
from inkmill_worker.system.secrets import masked

BATCH = 8
POISON_PAGE = "The page crashed or hung its process, or used up its memory, each time it was read."
UNFIT = (TypeError, ValueError, OverflowError, AttributeError)
"""What encoding raises for a value that the tables have no place for."""
_DEATHS_TO_BLAME = 2
_DEATHS_TO_COMPLAIN = 5
_FETCHERS = 8
_WARM_UP_SECONDS = 300

log = logging.getLogger(__name__)
T = TypeVar("T")
Files = list[tuple[Span, Entry]]
_healthy: WeakSet[Pipeline] = WeakSet()


class SourcedPage(NamedTuple):
    """A page, with what the job knows of it and the pipeline does not."""

    page: Page
    origin: Origin


@dataclass(frozen=True)
class WorkerContext:
    """What a process needs in order to read."""

    scratch: Path
    device: str
    page_timeout: float
    crash_counts: CrashCounts


@dataclass
class ShardReader:
    """Reads one shard. When `isolate`, it goes a page at a time, and counts the deaths on each under `work`."""

    pipeline: Pipeline
    stages: Sequence[Stage]
    context: WorkerContext
    work: str
    isolate: bool
    overrides: Mapping[str, str] = field(default_factory=dict)
    """Entries to open in place of the plan's: with their secrets, or with the error that the driver has confirmed."""

    def __post_init__(self) -> None:
        self._steps = count()
        if self.isolate and self.pipeline not in _healthy:
            _prove_healthy(self.pipeline, self.context.scratch)

    def from_files(self, spans: Sequence[Span]) -> Iterator[list[SourcedPage]]:
        """Remote files are fetched one group ahead of their turn."""
        groups = _groups(spans, 1 if self.isolate else BATCH)
        with ThreadPoolExecutor(_FETCHERS) as fetchers:
            for group, _ in pairwise(chain((self._fetching(group, fetchers) for group in groups), [None])):
                assert group
                files, opener, fetches = group
                with opener:
                    for fetch in fetches:
                        fetch.result()
                    yield from self._from_group(files, opener)

    def from_pages(self, sourced_pages: Iterable[SourcedPage]) -> Iterator[list[SourcedPage]]:
        remaining = iter(sourced_pages)
        while batch := list(islice(remaining, 1 if self.isolate else BATCH)):
            pages = self._guarded(partial(_through, self.pipeline, self.stages, [sourced.page for sourced in batch]))
            pages = pages or [Page(batch[0].page.document, batch[0].page.number).failed(POISON_PAGE)]
            yield [SourcedPage(page, sourced.origin) for page, sourced in zip(pages, batch, strict=True)]

    def _fetching(self, spans: list[Span], fetchers: Executor) -> tuple[Files, Opener, list[Future[None]]]:
        files, opener = [(span, entry_of(self.overrides.get(span.entry, span.entry))) for span in spans], Opener()
        remote = [] if self.isolate else [(span, entry) for span, entry in files if not is_local(entry.address)]
        whole = [(entry, span.length in (None, span.total)) for span, entry in remote]
        return files, opener, [fetchers.submit(opener.prefetch, *file) for file in whole]

    def _from_group(self, files: Files, opener: Opener) -> Iterator[list[SourcedPage]]:
        opened = self._guarded(lambda: [self._open(opener, *file) for file in files])
        opened = opened or [_pages_of(files[0][0], PageError(POISON_PAGE))]
        return self.from_pages(chain.from_iterable(opened))

    def _open(self, opener: Opener, span: Span, entry: Entry) -> list[SourcedPage]:
        try:
            document = opener.open(entry)
            return _pages_of(span, document, [FALLBACK_IMAGE] if entry in opener.fallbacks else [])
        except PageError as error:
            mounts.require_visible(entry)
            planned = entry_of(span.entry)
            if isinstance(error, MissingError | ForbiddenError) or (entry.error and not planned.error):
                span = span._replace(entry=planned._replace(error=VANISHED).encode())
            return _pages_of(span, error)

    def _guarded(self, step: Callable[[], T]) -> T | None:
        """None for a step that has killed its process too often to be tried again."""
        watched = watchdog.watched(self.context.scratch, self.context.page_timeout)
        if not self.isolate:
            with watched:
                return step()
        with self.context.crash_counts.at(f"{self.work}/{next(self._steps)}", _DEATHS_TO_BLAME) as deaths, watched:
            return step() if deaths < _DEATHS_TO_BLAME else None


@contextmanager
def exit_when_unsound() -> Iterator[None]:
    """After a GPU fault, or without memory, a process would go on to fail good pages."""
    try:
        yield
    except DEADLY as error:
        log.error("Replacing this process after %s: %s", type(error).__name__, error)
        os._exit(os.EX_SOFTWARE)


def encoded_or_failed(sourced: SourcedPage, encode: Callable[[SourcedPage], T]) -> T:
    """A result that does not fit the tables fails its own page, not the shard."""
    try:
        return encode(sourced)
    except UNFIT as error:
        page = Page(sourced.page.document, sourced.page.number).failed(f"The result cannot be stored: {error}")
        return encode(SourcedPage(page, sourced.origin))


def _through(pipeline: Pipeline, stages: Sequence[Stage], pages: list[Page]) -> list[Page]:
    read = pages
    for stage in stages:
        read = run_stage(pipeline, stage, read)
    return list(map(with_source_flags, read, pages))


def _groups(spans: Sequence[Span], pages: int) -> Iterator[list[Span]]:
    """Files that are open together: about one batch."""
    group: list[Span] = []
    for span in spans:
        group.append(span)
        if sum(member.length or 1 for member in group) >= pages:
            yield group
            group = []
    if group:
        yield group


def _pages_of(span: Span, document: Document | PageError, flags: Sequence[str] = ()) -> list[SourcedPage]:
    total = span.total if span.length or isinstance(document, PageError) else len(document)
    numbers = range(span.first, span.first + (span.length or total or 1))
    digests = [None] * len(numbers) if isinstance(document, PageError) else page_digests(document, numbers)
    source = entry_of(span.entry).location
    pages = []
    for number, digest in zip(numbers, digests, strict=True):
        name, place = span.document, number + span.shift
        try:
            if isinstance(document, PageError):
                raise document
            page = Page(name, place, flags=flags, scan=document.scan(number))
        except PageError as error:
            page = Page(name, place).failed(masked(str(error)))
        pages.append(SourcedPage(page, Origin(source, number, total, span.entry, digest)))
    return pages


def _prove_healthy(pipeline: Pipeline, scratch: Path) -> None:
    """Read a harmless page first. If that kills the process too, no real page is to blame."""
    import cv2
    import numpy as np

    image = np.full((600, 500), 255, np.uint8)
    for line in range(8):
        cv2.putText(image, "Signature 0123 ____", (40, 80 + 60 * line), cv2.FONT_HERSHEY_SIMPLEX, 1, (0,), 2)
    with LocalCrashCounts(scratch).at("warm-up") as deaths, watchdog.watched(scratch, _WARM_UP_SECONDS):
        if deaths < _DEATHS_TO_COMPLAIN:
            with open_document(cv2.imencode(".png", image)[1].tobytes()) as document:
                _through(pipeline, STAGES, [Page("warm-up", 1, scan=document.scan(1))])
            _healthy.add(pipeline)
            return
    # The count starts again, so that a worker comes back once its machine does.
    raise SetupError("The process dies even on a test page. Check this machine's memory and GPU.")
