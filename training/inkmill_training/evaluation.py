"""Error rates and confusions against a user's truth."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from inkmill.errors import PageError
from inkmill.page import UNREADABLE, Page
from inkmill.pipeline import STAGES, Pipeline, Stage, run_stage
from inkmill.variants import fold
from inkmill_training.truth import GroundTruthPage


class PageErrors(NamedTuple):
    name: str
    characters: int
    errors: int

    @property
    def rate(self) -> float:
        return self.errors / max(self.characters, 1)


@dataclass
class ErrorCounts:
    pages: int = 0
    characters: int = 0
    errors: int = 0
    errors_with_variants_folded: int = 0
    confusions: Counter[tuple[str, str]] = field(default_factory=Counter)
    """(true, read); an empty string stands for a character that was missed or added."""
    by_page: list[PageErrors] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return self.errors / max(self.characters, 1)

    def worst_pages(self, count: int) -> list[PageErrors]:
        return sorted((page for page in self.by_page if page.errors), key=lambda page: -page.rate)[:count]

    def add(self, name: str, true: str, read: str) -> None:
        true, read = letters(true), letters(read)
        steps = Levenshtein.editops(true, read)
        self.pages, self.characters, self.errors = self.pages + 1, self.characters + len(true), self.errors + len(steps)
        self.by_page.append(PageErrors(name, len(true), len(steps)))
        self.errors_with_variants_folded += Levenshtein.distance(list(map(fold, true)), list(map(fold, read)))
        self.confusions.update(
            ("" if step.tag == "insert" else true[step.src_pos], "" if step.tag == "delete" else read[step.dest_pos])
            for step in steps
        )


def letters(text: str) -> str:
    """Transcribers add spaces, punctuation and brackets that the page does not have."""
    return "".join(character for character in text if character.isalnum() or character == UNREADABLE)


def read_page(pipeline: Pipeline, truth: GroundTruthPage, stages: Iterable[Stage] = STAGES) -> Page:
    try:
        with truth.open_scan() as scan:
            pages = [Page(truth.name, 1, scan=scan)]
            for stage in stages:
                pages = run_stage(pipeline, stage, pages)
        if pages[0].error:
            raise PageError(pages[0].error)
    except PageError as error:
        raise PageError(f"{truth.name}: {error}") from error
    return pages[0]


def measure(pipeline: Pipeline, truths: Iterable[GroundTruthPage]) -> ErrorCounts:
    errors = ErrorCounts()
    for truth in truths:
        errors.add(truth.name, truth.text, read_page(pipeline, truth).text or "")
    return errors
