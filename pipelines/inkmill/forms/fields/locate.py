"""Finding a form's fields on a page: each follows its anchor, and may be longer than in the sample."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from inkmill.errors import SetupError
from inkmill.forms.enrolment.form_file import FORM_FILE, Form, Sample
from inkmill.forms.enrolment.sample_features import cached_features, sample_view
from inkmill.forms.fields.anchors import locate_anchor
from inkmill.forms.fields.lines import InkStrip, LineImage, letter_height
from inkmill.forms.matching.alignment import Alignment
from inkmill.forms.matching.compare import slide, slide_all
from inkmill.forms.matching.library import EnrolledSample
from inkmill.forms.matching.normalise import NormalisedPage, framed
from inkmill.forms.values import FieldType
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import centres, pad_box, shifting, sizes, transform_box
from inkmill.vision.imaging import View

_ANCHOR_HEIGHT = 9
"""Pixels to a letter's height when an anchor is looked for."""
_DECISIVE_ANCHOR_SCORE = 0.8
_MIN_ANCHOR_SCORE, _MIN_MOVED_ANCHOR_SCORE = 0.5, 0.62
_FAIR_COVERAGE = 0.2
_RIVALS = 5
_CONTEXT_WEIGHT, _HOME_ADVANTAGE = 0.3, 0.08
_MAX_SAMPLES = 3
_REACH = {"text": 36, "digits": 12, "amount": 8, "date": 10}
"""How many letter heights a value may run past its box."""


class LocatedField(NamedTuple):
    lines: list[LineImage]
    box: Array
    """Where the value was expected. Like the lines, it is in the sample's frame."""
    transform: Array
    """From there to the page's frame."""
    anchor_seen: bool | None
    """None for a field without an anchor."""
    marks: list[LineImage]
    """What stands apart beside an amount, and may be its sign."""


class _Placed(NamedTuple):
    target: "_Target"
    transform: Array
    score: float | None
    """How well the anchor was seen. None if there is no anchor or it was not seen."""


def find_fields(
    page: NormalisedPage, form: Form, samples: Iterable[tuple[EnrolledSample, Alignment]]
) -> dict[str, LocatedField]:
    """The form's fields on the page. Each is placed by the sample whose anchor fits best, or else by the first."""
    options: dict[str, list[_Placed]] = {name: [] for name in form.fields}
    unsettled = set(form.fields)
    for entry, alignment in samples:
        for name in unsettled & entry.sample.places.keys():
            options[name].append(placed := _targets(entry)[name].place(page, alignment))
            if (
                (placed.score or 0) > _DECISIVE_ANCHOR_SCORE
                or placed.target.anchor is None
                or len(options[name]) == _MAX_SAMPLES
            ):
                unsettled.remove(name)
        if not unsettled:
            break
    found = {}
    for name, kind in form.fields.items():
        if options[name]:
            target, transform, score = max(options[name], key=lambda option: option.score or 0)
            strip = InkStrip(page.view.through(transform), target.box, target.height, _REACH[kind])
            lines = strip.lines(target.box, target.stops)
            nearest = min(lines, key=lambda line: abs(centres(line.box)[1] - centres(target.box)[1]), default=None)
            marks = strip.marks_beside(nearest, target.stops) if nearest and kind == "amount" else []
            anchor_seen = None if target.anchor is None else score is not None
            found[name] = LocatedField(lines, target.box, transform, anchor_seen, marks)
    return found


def lacks_labels(found: Mapping[str, LocatedField], coverage: float) -> bool:
    """Whether so many anchors are missing that the page must be another layout under the same letterhead."""
    seen = [field.anchor_seen for field in found.values()]
    tolerated = max(2, seen.count(True)) if coverage > _FAIR_COVERAGE else max(1, seen.count(True) / 2)
    return seen.count(False) > tolerated


def check_sample(sample: Sample, language: str) -> None:
    """Raise `SetupError` if a sample that was edited by hand cannot be read, or lacks the words of an anchor."""
    worded = [name for name, place in sample.places.items() if isinstance(place.anchor, str)]
    if worded or not cached_features(sample):
        pixels = sample_view(sample)
        view = NormalisedPage.of(pixels.image).view
        for name in worded:
            _anchor(sample, name, view, np.linalg.inv(pixels.transform) @ view.transform, language)


@dataclass(frozen=True)
class _Target:
    """A field in its sample's frame."""

    sample: View
    box: Array
    height: float
    stops: tuple[float, float]
    anchor: Array | None

    def place(self, page: NormalisedPage, alignment: Alignment) -> _Placed:
        transform, *others = alignment.near(self.box)
        if others:
            scale = _ANCHOR_HEIGHT / self.height
            transform = max(
                transform, *others, key=lambda each: self._context(self.box, page.view.through(each), scale)
            )
        if self.anchor is None:
            return _Placed(self, transform, None)
        # Blank margins tell "Total" from the end of "Sub Total".
        label = pad_box(self.anchor, 0.8 * self.height, 0.25 * self.height)
        view = page.view.through(transform)
        scale = _ANCHOR_HEIGHT / np.clip(sizes(self.anchor)[1], 0.6 * self.height, self.height)
        score, shift = slide(self.sample, label, view, scale, (self.height, 0.6 * self.height))
        if score < _DECISIVE_ANCHOR_SCORE:
            depth = np.abs(transform_box(page.extent, np.linalg.inv(transform))[1::2] - centres(label)[1]).max()
            if rivals := self._rivals(label, view, scale, min(depth, 2 * sizes(page.extent)[1])):

                def merit(rival: tuple[float, Array]) -> float:
                    return rival[0] + _CONTEXT_WEIGHT * self._context(label, view.through(shifting(rival[1])), scale)

                moved = max(rivals, key=merit)
                if merit(moved) > merit((score, shift)) + _HOME_ADVANTAGE:
                    score, shift = moved
        if score < _MIN_ANCHOR_SCORE:
            return _Placed(self, transform, None)
        return _Placed(self, transform @ shifting(shift), score)

    def _rivals(self, label: Array, view: View, scale: float, depth: float) -> list[tuple[float, Array]]:
        """The places up and down the page that look like the label."""
        scores, (across, down) = slide_all(self.sample, label, view, scale, (3 * self.height, depth))
        best = scores.max(1)
        rivals: list[tuple[float, Array]] = []
        while len(rivals) < _RIVALS and best.max() > _MIN_MOVED_ANCHOR_SCORE:
            row = int(best.argmax())
            rivals.append((float(best[row]), np.array([across[scores[row].argmax()], down[row]])))
            best[max(row - _ANCHOR_HEIGHT, 0) : row + _ANCHOR_HEIGHT] = 0
        return rivals

    def _context(self, label: Array, view: View, scale: float) -> float:
        """How well the neighbouring lines agree, which tells two equal labels apart."""
        surroundings = pad_box(label, 4 * self.height, 3.5 * self.height)
        return slide(self.sample, surroundings, view, scale * 0.7, (1, 1))[0]


@lru_cache(32)
def _targets(entry: EnrolledSample) -> Mapping[str, _Target]:
    pixels, frame = sample_view(entry.sample), entry.features.frame
    view = pixels.through(frame)
    boxes = {name: framed(place.box, frame) for name, place in entry.sample.places.items()}
    targets = {}
    for name, box in boxes.items():
        height, label = letter_height(view, box), _anchor(entry.sample, name, view, frame, entry.form.language)
        others = [other for other_name, other in boxes.items() if other_name != name]
        targets[name] = _Target(
            view, box, height, _stops(view, box, height, entry.form.fields[name], label, others), label
        )
    return targets


def _anchor(sample: Sample, name: str, view: View, frame: Array, language: str) -> Array | None:
    place = sample.places[name]
    if not isinstance(place.anchor, str):
        return None if place.anchor is None else framed(place.anchor, frame)
    found = locate_anchor(view, frame, sample.size, framed(place.box, frame), place.anchor, language)
    if found is None:
        raise SetupError(
            f"{sample.image.parent.name}/{FORM_FILE}: fields.{name}.anchor {place.anchor!r} cannot be read "
            f"in {sample.image.name}. Check its spelling, or give its box."
        )
    return found


def _stops(
    view: View, box: Array, height: float, kind: FieldType, anchor: Array | None, others: Sequence[Array]
) -> tuple[float, float]:
    """How far a value may run. A typed one is picked out of its phrase later, so only its label bounds it."""

    def beside(other: Array) -> bool:
        return bool(box[1] < centres(other)[1] < box[3] and sizes(box)[1] < 2.2 * height)

    left, right = -np.inf, np.inf
    if anchor is not None and beside(anchor) and anchor[2] < box[2]:
        left = anchor[2]
    if kind in ("text", "digits"):
        right = min((other[0] for other in others if beside(other) and other[0] >= box[2] - height), default=right)
        strip = InkStrip(view, box, height, 2)
        before = strip.blots[strip.among(np.array([box[0] - 3 * height, box[1], box[0] - 0.1 * height, box[3]]))]
        before = before[sizes(before)[:, 1] > 0.4 * height * strip.scale]
        if len(before) and sizes(box)[1] < 2.2 * height:
            left = max(left, min(before[:, 2].max() / strip.scale + strip.origin[0], box[0]))
    return left, right
