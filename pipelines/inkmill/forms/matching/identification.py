"""Which form a page is: its logo or heading says whose it is, and its layout must agree."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inkmill.forms.matching.alignment import Alignment, FeatureMatches
from inkmill.forms.matching.compare import (
    MarkMatch,
    Matcher,
    logo_key,
    lost_its_greys,
    match_bilevel_logo,
    match_heading,
    match_logo,
    same_print,
)
from inkmill.forms.matching.library import EnrolledSample, FormLibrary
from inkmill.forms.matching.normalise import PRINT_HEIGHT, Features, NormalisedPage
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, around, centres, onto, pad_box, sizes, transform_box

_LOGO_CANDIDATES = 4
_SIMILARITY_MARGIN = 0.08
_LAYOUT_CANDIDATES = 3
_MIN_COVERAGE = 0.12
_ADDRESS_WEIGHT = 7.0
_NO_MATCH = MarkMatch(-20.0, 0.0, np.eye(3))
_DECISIVE_LOGIT, _DECISIVE_CORRELATION, _DECISIVE_COVERAGE = 3.0, 0.8, 0.3


@dataclass(frozen=True)
class FormCandidate:
    entry: EnrolledSample
    match: MarkMatch
    coverage: float
    lacks_labels: bool = False
    """Whether the page turned out to have few of the form's anchors."""

    @property
    def same_mark(self) -> bool:
        return self.match.margin > 0

    @property
    def same_layout(self) -> bool:
        """A form without fields, such as a letterhead, is its logo alone."""
        return self._layout_margin > 0

    @property
    def _layout_margin(self) -> float:
        if not self.entry.form.fields and self.entry.sample.logo:
            return np.inf
        return -1.0 if self.lacks_labels else 40 * (self.coverage - _MIN_COVERAGE)

    @property
    def accepted(self) -> bool:
        return self.same_mark and self.same_layout

    @property
    def score(self) -> float:
        """From 0 to 1, and above one half if accepted."""
        return float(1 / (1 + np.exp(-min(self.match.margin, self._layout_margin))))

    @property
    def rank(self) -> tuple[bool, bool, float]:
        similarity = self.match.logit / 20 + self.match.correlation + self.coverage
        return self.accepted, self.same_mark, similarity if self.same_mark else self.coverage + similarity / 4

    @property
    def reason(self) -> str | None:
        if not self.same_mark:
            return f"the {'logo' if self.entry.sample.logo else 'heading'} differs"
        return None if self.same_layout else "the layout differs"


class Comparison:
    """One page against the library."""

    def __init__(self, page: NormalisedPage, library: FormLibrary, matcher: Matcher) -> None:
        self.page, self.library, self.matcher = page, library, matcher
        self._matches: dict[EnrolledSample, FeatureMatches] = {}
        self._alignments: dict[EnrolledSample, Alignment | None] = {}

    def candidates(self, logos: Boxes) -> list[FormCandidate]:
        """The samples that came closest, best first. `logos` are the detector's boxes in the page's frame."""
        found = self._by_logo(logos)
        if not any(map(_is_decisive, found)):
            by_layout = self._by_layout()
            found += by_layout
            if not any(candidate.accepted for candidate in found):
                # Forms that share a layout have their logos in one place, even if the detector saw none.
                places = [
                    transform_box(each.entry.features.mark, each.match.transform)
                    for each in by_layout
                    if each.entry.sample.logo and each.same_layout and each.coverage
                ]
                found += self._by_logo(np.reshape(places, (-1, 4)))
        return sorted(found, key=lambda candidate: candidate.rank, reverse=True)

    def aligned_samples(self, best: EnrolledSample) -> Iterator[tuple[EnrolledSample, Alignment]]:
        """That sample and then others of its form, each aligned only when it is asked for."""
        for entry in dict.fromkeys([best, *self.library.samples_of(best.form)]):
            if alignment := self.alignment(entry):
                yield entry, alignment

    def alignment(self, entry: EnrolledSample) -> Alignment | None:
        if entry not in self._alignments:
            self._matches[entry] = FeatureMatches(entry.features.orb, self._features)
            self._alignments[entry] = self._matches[entry].align()
        return self._alignments[entry]

    @cached_property
    def _features(self) -> Features:
        return self.page.features()

    @cached_property
    def _votes(self) -> Array:
        return self.library.votes(self._features)

    def _by_logo(self, boxes: Boxes) -> list[FormCandidate]:
        keys = np.array([logo_key(self.page.view, box) for box in boxes])
        found: list[FormCandidate] = []
        min_similarity = -1.0
        for entry, own, number, similarity in self.library.similar_logos(keys, self._votes, _LOGO_CANDIDATES):
            settled = any(each.entry.form is entry.form and _is_decisive(each) for each in found)
            if settled or similarity < min_similarity:
                continue
            seen = boxes[number]
            guess = onto(own, around(centres(seen), sizes(own) * np.sqrt(areas(seen) / areas(own))))
            match = self._match(entry, guess)
            found.append(FormCandidate(entry, match, self._coverage(entry) if match.margin > 0 else 0.0))
            if _is_decisive(found[-1]):
                min_similarity = similarity - _SIMILARITY_MARGIN
        return found

    def _by_layout(self) -> list[FormCandidate]:
        found = []
        for number in np.argsort(-self._votes, kind="stable")[:_LAYOUT_CANDIDATES]:
            entry = self.library.entries[number]
            mark, whole = entry.features.mark, self.alignment(entry)
            # A receipt's parts move against each other, so its heading is aligned by itself.
            local = self._matches[entry].align(pad_box(mark, PRINT_HEIGHT, PRINT_HEIGHT))
            guesses = [guess for alignment in (local, whole) if alignment for guess in alignment.near(mark)]
            match = _NO_MATCH
            for guess in guesses:
                if match.margin <= 0:
                    match = max(match, self._match(entry, guess), key=lambda each: each.margin)
            coverage = self._coverage(entry)
            if entry.sample.logo and match.margin <= 0 and coverage > _MIN_COVERAGE:
                match = max(match, self._match_bilevel(entry, guesses[-1]), key=lambda each: each.margin)
            found.append(FormCandidate(entry, match, coverage))
            if _is_decisive(found[-1]):
                break
        return found

    def _match(self, entry: EnrolledSample, guess: Array) -> MarkMatch:
        features = entry.features
        if entry.sample.logo:
            return match_logo(features.mark_view, features.mark, self.page.view, guess, self.matcher)
        return match_heading(features.mark_view, features.lines, self.page.view, guess, self.matcher)

    def _match_bilevel(self, entry: EnrolledSample, guess: Array) -> MarkMatch:
        """A second look at a logo that a black-and-white scan has spoilt. The address beside it may vouch for it."""
        features, page = entry.features, self.page.view
        if not lost_its_greys(features.mark_view, features.mark, page.through(guess)):
            return _NO_MATCH
        match = match_bilevel_logo(features.mark_view, features.mark, page, guess, self.matcher)
        if (
            match.margin <= 0
            and len(features.lines)
            and same_print(features.mark_view, features.lines, page, guess, self.matcher)
        ):
            return MarkMatch(match.logit + _ADDRESS_WEIGHT, match.correlation, guess)
        return match

    def _coverage(self, entry: EnrolledSample) -> float:
        alignment = self.alignment(entry)
        logo = entry.features.mark if entry.sample.logo else None
        return self._matches[entry].coverage(alignment, logo) if alignment else 0.0


def _is_decisive(candidate: FormCandidate) -> bool:
    strong = candidate.match.logit > _DECISIVE_LOGIT and candidate.match.correlation > _DECISIVE_CORRELATION
    return strong and (candidate.coverage > _DECISIVE_COVERAGE or not candidate.entry.form.fields)
