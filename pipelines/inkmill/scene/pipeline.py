"""The scene pipeline: find the lines of text in a photograph, and read them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from inkmill import tesseract
from inkmill.decode import Scan
from inkmill.errors import UsageError
from inkmill.nets.models import Models
from inkmill.page import Page
from inkmill.pipeline import Pipeline
from inkmill.scene import detection
from inkmill.scene.ctc import Spelled
from inkmill.scene.declarations import SceneDeclarations
from inkmill.scene.lines import Span, cut_strips, in_reading_order, without_overlaps
from inkmill.scene.mser.candidates import find_candidates
from inkmill.scene.mser.grouping import lines_of
from inkmill.scene.recognition import Reader, evidence, sureness
from inkmill.scene.state import DetectedLines, LetterCandidates
from inkmill.scene.strips import STRIP_HEIGHT, stretched, strip_width
from inkmill.state import Lazy
from inkmill.vision.arrays import Pixels
from inkmill.vision.boxes import round_and_clip
from inkmill.vision.imaging import resized
from inkmill.words import Line, Word, regions_of, text_of, with_lines

_DETECTORS = ("network", "regions")
# A photograph is searched at this area, or a larger one at a third of its size, within a limit.
_SEARCH_AREA, _LARGEST_SEARCH_AREA, _MOST_REDUCTION = 704 * 528, 1536 * 1152, 3
_MOST_ENLARGEMENT = 2
_ON_END = 0.8
_LEAST_BELIEF = 0.35
_MOST_COVERED = 0.5
_LARGE_LETTER = 0.1


class Scene(SceneDeclarations, Pipeline):
    weights = ("scene-text", "scene-words")

    def __init__(self, models: Models, detector: str = "network", lang: str = "eng", crops: bool = False) -> None:
        super().__init__(models)
        if detector not in _DETECTORS:
            raise UsageError(f"--detector is {' or '.join(_DETECTORS)}, not {detector!r}.")
        self.by_regions, self.language, self.crops = detector == "regions" and not crops, lang, crops
        self._uses_tesseract = self.by_regions or lang != "eng"

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.models.network("scene-words"))

    def check(self) -> None:
        super().check()
        if self._uses_tesseract:
            tesseract.require(self.language)

    def engines(self) -> dict[str, str]:
        return tesseract.versions(self.language) if self._uses_tesseract else {}

    def detect(self, pages: Sequence[Page]) -> list[Page]:
        decode, look = (_crop_pixels, _whole_crop) if self.crops else (_photo_pixels, self._search)
        return [
            replace(page, width=scan.size[0], height=scan.size[1], state=look(scan, image))
            for page, scan, image in self.decoded_ahead(decode, pages)
        ]

    def classify(self, pages: Sequence[Page]) -> list[Page]:
        if self.by_regions:
            pages = [replace(page, state=self._lines_of_regions(page)) for page in pages]
        return [page if page.state.spans else page.blank() for page in pages]

    def recognize(self, pages: Sequence[Page]) -> list[Page]:
        strips = [page.state.strips.get() for page in pages]
        readings = iter(
            self.reader.read_carefully([strip for each in strips for strip in each], levelled=not self.crops)
        )
        return [
            self._transcribe(page, own, list(islice(readings, len(own))))
            for page, own in zip(pages, strips, strict=True)
        ]

    def _search(self, scan: Scan, image: Pixels) -> DetectedLines | LetterCandidates:
        scale, reduction = _search_scale(*scan.size), scan.size[0] / image.shape[1]
        if self.by_regions:
            image = resized(image, min(1, scale * reduction), quick=True)
            return LetterCandidates(image, find_candidates(image))
        return _cut(image, detection.find_lines(self.models.network("scene-text"), image, scale * reduction), reduction)

    def _lines_of_regions(self, page: Page) -> DetectedLines:
        state: LetterCandidates = page.state
        spans = lines_of(state.candidates, state.image, self.language)
        return _cut(state.image, spans, (page.width or 0) / state.image.shape[1])

    def _transcribe(self, page: Page, strips: list[Pixels], readings: list[list[Spelled]]) -> Page:
        spans: list[Span] = page.state.spans
        seen = spans if self.crops else [span.with_margins() for span in spans]
        if self.language != "eng":
            readings = [
                self.reader.or_foreign(words, strip, span.length / span.height, self.language)
                for words, strip, span in zip(readings, strips, seen, strict=True)
            ]
        if self.crops:
            chosen = [max(range(len(spans)), key=lambda index: evidence(readings[index]))]
        else:
            chosen = _believed(spans, readings)
        size = (page.width or 0, page.height or 0)
        lines = [_placed(readings[index], spans[index], seen[index], size) for index in chosen if readings[index]]
        if self.by_regions and all(_is_small_letter(line, size) for line in lines):
            return page.blank()
        return with_lines(page, regions_of(lines)) if lines else page.blank()


def _search_scale(width: int, height: int) -> float:
    area = np.clip(width * height / _MOST_REDUCTION**2, _SEARCH_AREA, _LARGEST_SEARCH_AREA)
    return min(float(area / (width * height)) ** 0.5, _MOST_ENLARGEMENT)


def _photo_pixels(scan: Scan) -> Pixels:
    """Small print is read from more pixels than it is found in."""
    return scan.pixels(round(1.4 * _search_scale(*scan.size) * max(scan.size)), colour=True)


def _crop_pixels(scan: Scan) -> Pixels:
    return scan.pixels(2 * STRIP_HEIGHT * -(-max(scan.size) // min(scan.size)), colour=True)


def _whole_crop(scan: Scan, crop: Pixels) -> DetectedLines:
    """A tall crop may hold a word on end, so it is also read turned both ways."""
    width, height = scan.size
    views = [np.rot90(crop, turns).copy() for turns in ((0, 1, 3) if width < _ON_END * height else (0,))]
    strips = [stretched(view, strip_width(view.shape[1] / len(view))) for view in views]
    return DetectedLines([Span(0, width, height / 2, 0, height, 1)] * len(strips), Lazy(strips))


def _cut(image: Pixels, spans: Sequence[Span], reduction: float) -> DetectedLines:
    return DetectedLines([span.scaled(reduction) for span in spans], Lazy(cut_strips(image, spans)))


def _believed(spans: Sequence[Span], readings: Sequence[Sequence[Spelled]]) -> list[int]:
    """The lines that are text, in reading order. Windows and brickwork read as nothing, or as a doubtful jumble."""
    letters = np.array([sum(letter.isalnum() for word in words for letter in word.text) for words in readings])
    beliefs = np.array(
        [span.score * (0.35 + 0.65 * sureness(words)) for span, words in zip(spans, readings, strict=True)]
    )
    likely = np.flatnonzero((letters > 0) & (beliefs * np.minimum(1.2, 0.55 + 0.13 * letters) > _LEAST_BELIEF))
    best_first = likely[np.argsort(-(beliefs * letters**0.25)[likely], kind="stable")]
    kept = best_first[without_overlaps([spans[index] for index in best_first], _MOST_COVERED)]
    return [int(kept[index]) for index in in_reading_order([spans[index] for index in kept])]


def _is_small_letter(line: Line, size: tuple[int, int]) -> bool:
    """Any stalk or twig is one by its shape, so it counts only in a photograph that holds other text."""
    _, top, _, bottom = line[0].box
    return len(text_of(line)) == 1 and bottom - top < _LARGE_LETTER * min(size)


def _placed(words: Sequence[Spelled], span: Span, seen: Span, size: tuple[int, int]) -> Line:
    """`seen` is what the strip showed. The outer words reach the ends of the span."""
    middles = seen.left + seen.length * np.array([(word.start, word.end) for word in words])
    half_pitch = span.length / (sum(len(word.text) + 1 for word in words) - 1) / 2
    ends = (middles + np.array([-half_pitch, half_pitch])).clip(span.left, span.right)
    ends[0, 0], ends[-1, 1] = span.left, span.right
    return [
        Word(word.text, round_and_clip(span.between(left, right).box(), size), word.confidence, word.alternatives)
        for word, (left, right) in zip(words, ends.tolist(), strict=True)
    ]
