"""The contract that every pipeline keeps, and the registry of pipelines."""

from __future__ import annotations

import inspect
import pkgutil
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar, get_args

from inkmill.declarations import Declarations
from inkmill.errors import DeviceError, PageError, SetupError, UsageError
from inkmill.nets.models import Models
from inkmill.page import Page, Verdict

if TYPE_CHECKING:
    from inkmill.decode import Scan

T = TypeVar("T")
Stage = Literal["detect", "classify", "recognize"]
STAGES: tuple[Stage, ...] = get_args(Stage)
_GPU_GROUP = 4
_ENTRY_POINTS = "inkmill.pipelines"
# The bundled pipelines keep their declarations in base classes, which load without OpenCV.
_LIGHT_DECLARATIONS = {
    "inkmill.books.pipeline:Books": "inkmill.books.declarations:BooksDeclarations",
    "inkmill.forms.pipeline:Forms": "inkmill.forms.declarations:FormsDeclarations",
    "inkmill.printed.pipeline:Printed": "inkmill.printed.declarations:PrintedDeclarations",
    "inkmill.scene.pipeline:Scene": "inkmill.scene.declarations:SceneDeclarations",
    "inkmill.signatures.pipeline:Signatures": "inkmill.signatures.declarations:SignaturesDeclarations",
}
# Native libraries raise ordinary exceptions for the machine's faults, and only the message tells them apart.
_MACHINE_FAULTS = (
    ("CUDA error|CUDA out of memory|CUDNN_STATUS|CUBLAS_STATUS", DeviceError),
    ("bad_alloc|Insufficient memory|Failed to allocate|Cannot allocate memory", MemoryError),
    ("No space left on device|Disk quota exceeded|Too many open files", SetupError),
)


class Pipeline(Declarations, ABC):
    """Three functions from a batch of pages to the same pages, in the same order.

    A subclass takes its options as keyword arguments with JSON values, and loads nothing heavy until a stage runs.
    A page's result must not depend on which other pages share its batch.
    """

    revision: ClassVar[int] = 1
    """Raised whenever a change to the code changes results. It is part of a job's identity."""
    weights: ClassVar[tuple[str, ...]] = ()
    """The models that it uses, by name. They are part of a job's identity."""
    gpu_stages: tuple[Stage, ...] = ()
    """The stages whose time goes mostly to networks. On a cluster with a GPU pool, they alone go there."""
    file_options: ClassVar[tuple[str, ...]] = ()
    """Options that name a file or folder. A job keeps a copy, and gives each worker a local path to it."""
    judging_options: ClassVar[tuple[str, ...]] = ()
    """Options that bear only on `rejudge` and `judge`. When nothing else changes, no page is read again."""
    judges_documents: bool = False

    def __init__(self, models: Models) -> None:
        self.models = models

    def check(self) -> None:
        """Raise `SetupError` now for anything that would later fail every page."""
        for name in self.weights:
            self.models.path(name)

    def engines(self) -> dict[str, str]:
        """The version or digest of each outside program or data file that decides results. Call `check` first."""
        return {}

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

    def decoded_in_groups(
        self, decode: Callable[[Scan], T], pages: Sequence[Page]
    ) -> Iterator[list[tuple[Page, Scan, T]]]:
        """The same in groups for a detector: of several pages on a GPU, and of one on a CPU."""
        decoded, size = self.decoded_ahead(decode, pages), 1 if self.models.device_in_use == "cpu" else _GPU_GROUP
        while group := list(islice(decoded, size)):
            yield group

    @abstractmethod
    def detect(self, pages: Sequence[Page]) -> list[Page]: ...

    @abstractmethod
    def classify(self, pages: Sequence[Page]) -> list[Page]: ...

    @abstractmethod
    def recognize(self, pages: Sequence[Page]) -> list[Page]: ...

    def rejudge(self, page: Page) -> Page:
        """A page that was stored under other `judging_options`, as a fresh run would give it. Its evidence stays."""
        return page

    def judge(self, pages: Sequence[Page]) -> Verdict:
        """The verdict on all the finished pages of one document, failed ones too. Needs `judges_documents`."""
        raise NotImplementedError


def pipeline_names() -> list[str]:
    return sorted(entry_points(group=_ENTRY_POINTS).names)


def pipeline_class(name: str) -> type[Pipeline]:
    found: type[Pipeline] = _entry_point(name).load()
    return found


@cache
def declarations_of(name: str) -> type[Declarations]:
    """Quicker than `pipeline_class`, for whoever only uses results."""
    entry = _entry_point(name)
    found: type[Declarations] = pkgutil.resolve_name(_LIGHT_DECLARATIONS.get(entry.value, entry.value))
    return found


def _entry_point(name: str) -> EntryPoint:
    registered = entry_points(group=_ENTRY_POINTS)
    if name not in registered.names:
        raise UsageError(f"There is no pipeline {name!r}. Choose from {', '.join(pipeline_names())}.")
    return registered[name]


def load_pipeline(name: str, models: Path | None = None, device: str = "auto", **options: Any) -> Pipeline:
    found = pipeline_class(name)
    if unknown := sorted(options.keys() - inspect.signature(found).parameters.keys()):
        raise UsageError(f"The {name} pipeline has no option --{unknown[0].replace('_', '-')}.")
    return found(Models(models, device), **options)


def run_stage(pipeline: Pipeline, stage: Stage, pages: Sequence[Page]) -> list[Page]:
    """Run one stage on the pages that are still `ok`. A page that raises becomes a failed page, and it alone.

    A fault of the machine is no page's: it is raised as `SetupError`, `DeviceError` or `MemoryError`.
    """
    done = iter(_isolated(pipeline, stage, [page for page in pages if page.status == "ok"]))
    results = [next(done) if page.status == "ok" else page for page in pages]
    return [replace(page, scan=None, state=None if stage == "recognize" else page.state) for page in results]


def _isolated(pipeline: Pipeline, stage: Stage, pages: list[Page]) -> list[Page]:
    try:
        return list(getattr(pipeline, stage)(pages)) if pages else []
    except (SetupError, MemoryError):
        raise
    except Exception as error:
        # A batch may be too much for the machine where each of its pages is not.
        if len(pages) == 1:
            return [pages[0].failed(_cause_or_raise(stage, error))]
    return [result for page in pages for result in _isolated(pipeline, stage, [page])]


def _cause_or_raise(stage: Stage, error: Exception) -> str:
    """The page's error text, unless the fault is the machine's."""
    if isinstance(error, PageError):
        return str(error)
    cause = f"{stage}: {type(error).__name__}: {error}"
    for pattern, fault in _MACHINE_FAULTS:
        if re.search(pattern, cause):
            raise fault(cause) from error
    return cause
