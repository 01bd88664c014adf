"""Which form a page is: its logo or heading says whose it is, and its layout must agree."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inkmill.forms.matching.alignment import Alignment, Matches
from inkmill.forms.matching.compare import (
    Match,
    Matcher,
    logo_key,
    lost_its_greys,
    same_print,
    sight_copied_logo,
    sight_heading,
    sight_logo,
)
from inkmill.forms.matching.library import Entry, Library
from inkmill.forms.matching.normalise import PRINT_HEIGHT, Features, NormalisedPage
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, around, centres, onto, pad_box, sizes, transform_box

_LOGO_CANDIDATES = 4
_LIKENESS_MARGIN = 0.08
_LAYOUT_CANDIDATES = 3
_LEAST_COVERAGE = 0.12
_ADDRESS_WEIGHT = 7.0
_UNSEEN = Match(-20.0, 0.0, np.eye(3))
_SURE_LOGIT, _SURE_CORRELATION, _SURE_COVERAGE = 3.0, 0.8, 0.3


@dataclass(frozen=True)
class Candidate:
    entry: Entry
    sighting: Match
    coverage: float
    lacks_labels: bool = False
    """Whether the page turned out to have few of the form's anchors."""

    @property
    def same_mark(self) -> bool:
        return self.sighting.evidence > 0

    @property
    def same_layout(self) -> bool:
        """A form without fields, such as a letterhead, is its logo alone."""
        return self._layout_evidence > 0

    @property
    def _layout_evidence(self) -> float:
        if not self.entry.form.fields and self.entry.sample.logo:
            return np.inf
        return -1.0 if self.lacks_labels else 40 * (self.coverage - _LEAST_COVERAGE)

    @property
    def accepted(self) -> bool:
        return self.same_mark and self.same_layout

    @property
    def score(self) -> float:
        """From 0 to 1, and above one half if accepted."""
        return float(1 / (1 + np.exp(-min(self.sighting.evidence, self._layout_evidence))))

    @property
    def rank(self) -> tuple[bool, bool, float]:
        likeness = self.sighting.logit / 20 + self.sighting.correlation + self.coverage
        return self.accepted, self.same_mark, likeness if self.same_mark else self.coverage + likeness / 4

    @property
    def reason(self) -> str | None:
        if not self.same_mark:
            return f"the {'logo' if self.entry.sample.logo else 'heading'} differs"
        return None if self.same_layout else "the layout differs"


class Comparison:
    """One page against the library."""

    def __init__(self, page: NormalisedPage, library: Library, matcher: Matcher) -> None:
        self.page, self.library, self.matcher = page, library, matcher
        self._matches: dict[Entry, Matches] = {}
        self._alignments: dict[Entry, Alignment | None] = {}

    def candidates(self, logos: Boxes) -> list[Candidate]:
        """The samples that came closest, best first. `logos` are the detector's boxes in the page's frame."""
        found = self._by_logo(logos)
        if not any(map(_beyond_doubt, found)):
            by_layout = self._by_layout()
            found += by_layout
            if not any(candidate.accepted for candidate in found):
                # Forms that share a layout have their logos in one place, even if the detector saw none.
                places = [
                    transform_box(each.entry.study.mark, each.sighting.transform)
                    for each in by_layout
                    if each.entry.sample.logo and each.same_layout and each.coverage
                ]
                found += self._by_logo(np.reshape(places, (-1, 4)))
        return sorted(found, key=lambda candidate: candidate.rank, reverse=True)

    def aligned_samples(self, best: Entry) -> Iterator[tuple[Entry, Alignment]]:
        """That sample and then others of its form, each aligned only when it is asked for."""
        for entry in dict.fromkeys([best, *self.library.samples_of(best.form)]):
            if alignment := self.alignment(entry):
                yield entry, alignment

    def alignment(self, entry: Entry) -> Alignment | None:
        if entry not in self._alignments:
            self._matches[entry] = Matches(entry.study.features, self._features)
            self._alignments[entry] = self._matches[entry].align()
        return self._alignments[entry]

    @cached_property
    def _features(self) -> Features:
        return self.page.features()

    @cached_property
    def _votes(self) -> Array:
        return self.library.votes(self._features)

    def _by_logo(self, boxes: Boxes) -> list[Candidate]:
        keys = np.array([logo_key(self.page.view, box) for box in boxes])
        found: list[Candidate] = []
        worth_a_look = -1.0
        for entry, own, number, likeness in self.library.like_logos(keys, self._votes, _LOGO_CANDIDATES):
            settled = any(each.entry.form is entry.form and _beyond_doubt(each) for each in found)
            if settled or likeness < worth_a_look:
                continue
            seen = boxes[number]
            guess = onto(own, around(centres(seen), sizes(own) * np.sqrt(areas(seen) / areas(own))))
            sighting = self._sight(entry, guess)
            found.append(Candidate(entry, sighting, self._coverage(entry) if sighting.evidence > 0 else 0.0))
            if _beyond_doubt(found[-1]):
                worth_a_look = likeness - _LIKENESS_MARGIN
        return found

    def _by_layout(self) -> list[Candidate]:
        found = []
        for number in np.argsort(-self._votes, kind="stable")[:_LAYOUT_CANDIDATES]:
            entry = self.library.entries[number]
            mark, whole = entry.study.mark, self.alignment(entry)
            # A receipt's parts move against each other, so its heading is aligned by itself.
            local = self._matches[entry].align(pad_box(mark, PRINT_HEIGHT, PRINT_HEIGHT))
            guesses = [guess for alignment in (local, whole) if alignment for guess in alignment.near(mark)]
            sighting = _UNSEEN
            for guess in guesses:
                if sighting.evidence <= 0:
                    sighting = max(sighting, self._sight(entry, guess), key=lambda each: each.evidence)
            coverage = self._coverage(entry)
            if entry.sample.logo and sighting.evidence <= 0 and coverage > _LEAST_COVERAGE:
                sighting = max(sighting, self._sight_copy(entry, guesses[-1]), key=lambda each: each.evidence)
            found.append(Candidate(entry, sighting, coverage))
            if _beyond_doubt(found[-1]):
                break
        return found

    def _sight(self, entry: Entry, guess: Array) -> Match:
        study = entry.study
        if entry.sample.logo:
            return sight_logo(study.mark_view, study.mark, self.page.view, guess, self.matcher)
        return sight_heading(study.mark_view, study.lines, self.page.view, guess, self.matcher)

    def _sight_copy(self, entry: Entry, guess: Array) -> Match:
        """A second look at a logo that a black-and-white scan has spoilt. The address beside it may vouch for it."""
        study, page = entry.study, self.page.view
        if not lost_its_greys(study.mark_view, study.mark, page.through(guess)):
            return _UNSEEN
        sighting = sight_copied_logo(study.mark_view, study.mark, page, guess, self.matcher)
        if (
            sighting.evidence <= 0
            and len(study.lines)
            and same_print(study.mark_view, study.lines, page, guess, self.matcher)
        ):
            return Match(sighting.logit + _ADDRESS_WEIGHT, sighting.correlation, guess)
        return sighting

    def _coverage(self, entry: Entry) -> float:
        alignment = self.alignment(entry)
        logo = entry.study.mark if entry.sample.logo else None
        return self._matches[entry].coverage(alignment, logo) if alignment else 0.0


def _beyond_doubt(candidate: Candidate) -> bool:
    sure = candidate.sighting.logit > _SURE_LOGIT and candidate.sighting.correlation > _SURE_CORRELATION
    return sure and (candidate.coverage > _SURE_COVERAGE or not candidate.entry.form.fields)
