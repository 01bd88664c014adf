"""The contract that every pipeline keeps, and the registry of pipelines."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.metadata import entry_points
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar, get_args

from inkmill.errors import PageError, SetupError, UsageError
from inkmill.nets.models import Models
from inkmill.page import Page, Verdict

if TYPE_CHECKING:
    from inkmill.decode import Scan

T = TypeVar("T")
Stage = Literal["detect", "classify", "recognize"]
STAGES: tuple[Stage, ...] = get_args(Stage)
_ENTRY_POINTS = "inkmill.pipelines"


class Pipeline(ABC):
    """Three functions from a batch of pages to the same pages, in the same order.

    A subclass takes its options as keyword arguments with JSON values, and loads nothing heavy until a stage runs.
    A page's result must not depend on which other pages share its batch.
    """

    weights: ClassVar[tuple[str, ...]] = ()
    """The models that it uses, by name. They are part of a job's identity."""
    file_options: ClassVar[tuple[str, ...]] = ()
    """Options that name a file or folder. A job keeps a copy, and gives each worker a local path to it."""
    judges_documents: ClassVar[bool] = False

    def __init__(self, models: Models) -> None:
        self.models = models

    def check(self) -> None:
        """Raise `SetupError` now for anything that would later fail every page."""
        for name in self.weights:
            self.models.path(name)

    def decoded_ahead(self, decode: Callable[[Scan], T], pages: Sequence[Page]) -> Iterator[tuple[Page, Scan, T]]:
        """Each page with its scan and what `decode` makes of it. While a GPU has a page, a thread decodes the next."""
        scans = [page.scan for page in pages if page.scan]
        if self.models.device_in_use == "cpu":
            yield from zip(pages, scans, map(decode, scans), strict=True)
            return
        with ThreadPoolExecutor(1) as thread:
            started = (thread.submit(decode, scan) for scan in scans)
            for page, scan, (current, _) in zip(pages, scans, pairwise(chain(started, [None])), strict=True):
                assert current
                yield page, scan, current.result()

    @abstractmethod
    def detect(self, pages: Sequence[Page]) -> list[Page]: ...

    @abstractmethod
    def classify(self, pages: Sequence[Page]) -> list[Page]: ...

    @abstractmethod
    def recognize(self, pages: Sequence[Page]) -> list[Page]: ...

    def judge(self, pages: Sequence[Page]) -> Verdict:
        """The verdict on all the finished pages of one document, failed ones too. Needs `judges_documents`."""
        raise NotImplementedError


def pipeline_class(name: str) -> type[Pipeline]:
    registered = entry_points(group=_ENTRY_POINTS)
    if name not in registered.names:
        raise UsageError(f"There is no pipeline {name!r}. Choose from {', '.join(sorted(registered.names))}.")
    found: type[Pipeline] = registered[name].load()
    return found


def load_pipeline(name: str, models: Path | None = None, device: str = "auto", **options: Any) -> Pipeline:
    found = pipeline_class(name)
    if unknown := sorted(options.keys() - inspect.signature(found).parameters.keys()):
        raise UsageError(f"The {name} pipeline has no option --{unknown[0].replace('_', '-')}.")
    return found(Models(models, device), **options)


def run_stage(pipeline: Pipeline, stage: Stage, pages: Sequence[Page]) -> list[Page]:
    """Run one stage on the pages that are still `ok`. A page that raises becomes a failed page, and it alone."""
    done = iter(_isolated(pipeline, stage, [page for page in pages if page.status == "ok"]))
    results = [next(done) if page.status == "ok" else page for page in pages]
    return [replace(page, scan=None, attachments={} if stage == "recognize" else page.attachments) for page in results]


def _isolated(pipeline: Pipeline, stage: Stage, pages: list[Page]) -> list[Page]:
    try:
        return list(getattr(pipeline, stage)(pages)) if pages else []
    except (SetupError, MemoryError):
        raise
    except Exception as error:
        if len(pages) == 1:
            cause = str(error) if isinstance(error, PageError) else f"{stage}: {type(error).__name__}: {error}"
            return [pages[0].failed(cause)]
    return [result for page in pages for result in _isolated(pipeline, stage, [page])]
