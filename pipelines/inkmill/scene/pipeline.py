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
from inkmill.scene.ctc import DecodedWord
from inkmill.scene.declarations import SceneDeclarations
from inkmill.scene.filtering import lines_of_text
from inkmill.scene.lines import TextSpan, cut_strips
from inkmill.scene.mser.candidates import find_candidates
from inkmill.scene.mser.grouping import lines_of
from inkmill.scene.recognition import StripReader, reading_score
from inkmill.scene.state import DetectedLines, LetterCandidates
from inkmill.scene.strips import STRIP_HEIGHT, as_strip, strip_width
from inkmill.state import Lazy
from inkmill.vision.arrays import Pixels
from inkmill.vision.boxes import round_and_clip
from inkmill.vision.imaging import longest_side_for, resized
from inkmill.words import Line, Word, regions_of, with_lines

_DETECTORS = ("network", "regions")
# A photograph is searched at this area, or a larger one at a third of its size, within a limit.
_SEARCH_AREA, _MAX_SEARCH_AREA, _MAX_REDUCTION = 704 * 528, 1536 * 1152, 3
_MAX_ENLARGEMENT = 2
_MAX_SIDEWAYS_ASPECT = 0.8


class Scene(SceneDeclarations, Pipeline):
    weights = ("scene-text", "scene-words")

    def __init__(self, models: Models, detector: str = "network", lang: str = "eng", crops: bool = False) -> None:
        super().__init__(models)
        if detector not in _DETECTORS:
            raise UsageError(f"--detector is {' or '.join(_DETECTORS)}, not {detector!r}.")
        self.by_regions, self.language, self.crops = detector == "regions" and not crops, lang, crops
        self._uses_tesseract = self.by_regions or lang != "eng"

    @cached_property
    def reader(self) -> StripReader:
        return StripReader(self.models.network("scene-words"))

    def check(self) -> None:
        super().check()
        if self._uses_tesseract:
            tesseract.require(self.language)

    def engines(self) -> dict[str, str]:
        return tesseract.versions(self.language) if self._uses_tesseract else {}

    def detect(self, pages: Sequence[Page]) -> list[Page]:
        decode, find = (_crop_pixels, _whole_crop) if self.crops else (_photo_pixels, self._search)
        return [
            replace(page, width=scan.size[0], height=scan.size[1], state=find(scan, image))
            for page, scan, image in self.decoded_ahead(decode, pages)
        ]

    def classify(self, pages: Sequence[Page]) -> list[Page]:
        if self.by_regions:
            pages = [replace(page, state=self._lines_of_regions(page)) for page in pages]
        return [page if page.state.spans else page.blank() for page in pages]

    def recognize(self, pages: Sequence[Page]) -> list[Page]:
        strips = [page.state.strips.get() for page in pages]
        readings = iter(
            self.reader.read_carefully([strip for each in strips for strip in each], deskewed=not self.crops)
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

    def _transcribe(self, page: Page, strips: list[Pixels], readings: list[list[DecodedWord]]) -> Page:
        spans: list[TextSpan] = page.state.spans
        seen = spans if self.crops else [span.with_margins() for span in spans]
        if self.language != "eng":
            readings = [
                self.reader.or_foreign(words, strip, span.length / span.height, self.language)
                for words, strip, span in zip(readings, strips, seen, strict=True)
            ]
        size = (page.width or 0, page.height or 0)
        if self.crops:
            chosen = [max(range(len(spans)), key=lambda index: reading_score(readings[index]))]
        else:
            chosen = lines_of_text(spans, readings, size, trust_lone_letters=not self.by_regions)
        lines = [_placed(readings[index], spans[index], seen[index], size) for index in chosen if readings[index]]
        return with_lines(page, regions_of(lines)) if lines else page.blank()


def _search_scale(width: int, height: int) -> float:
    area = np.clip(width * height / _MAX_REDUCTION**2, _SEARCH_AREA, _MAX_SEARCH_AREA)
    return min(float(area / (width * height)) ** 0.5, _MAX_ENLARGEMENT)


def _photo_pixels(scan: Scan) -> Pixels:
    """Small print is read from more pixels than it is found in."""
    return scan.pixels(round(1.4 * _search_scale(*scan.size) * max(scan.size)), colour=True)


def _crop_pixels(scan: Scan) -> Pixels:
    return scan.pixels(longest_side_for(scan.size, 2 * STRIP_HEIGHT), colour=True)


def _whole_crop(scan: Scan, crop: Pixels) -> DetectedLines:
    """A tall crop may hold a word on end, so it is also read rotated both ways."""
    width, height = scan.size
    views = [np.rot90(crop, turns).copy() for turns in ((0, 1, 3) if width < _MAX_SIDEWAYS_ASPECT * height else (0,))]
    strips = [as_strip(view, strip_width(view.shape[1] / len(view))) for view in views]
    return DetectedLines([TextSpan(0, width, height / 2, 0, height, 1)] * len(strips), Lazy(strips))


def _cut(image: Pixels, spans: Sequence[TextSpan], reduction: float) -> DetectedLines:
    return DetectedLines([span.scaled(reduction) for span in spans], Lazy(cut_strips(image, spans)))


def _placed(words: Sequence[DecodedWord], span: TextSpan, seen: TextSpan, size: tuple[int, int]) -> Line:
    """`seen` is what the strip showed. The outer words reach the ends of the span."""
    middles = seen.left + seen.length * np.array([(word.start, word.end) for word in words])
    half_pitch = span.length / (sum(len(word.text) + 1 for word in words) - 1) / 2
    ends = (middles + np.array([-half_pitch, half_pitch])).clip(span.left, span.right)
    ends[0, 0], ends[-1, 1] = span.left, span.right
    return [
        Word(word.text, round_and_clip(span.between(left, right).box(), size), word.confidence, word.alternatives)
        for word, (left, right) in zip(words, ends.tolist(), strict=True)
    ]
