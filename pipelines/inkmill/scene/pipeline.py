"""The scene pipeline: find the lines of text in a photograph, and read them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from inkmill import tesseract
from inkmill.decode import Scan
from inkmill.errors import UsageError
from inkmill.nets.models import Models
from inkmill.page import Page
from inkmill.pipeline import Pipeline
from inkmill.scene.declarations import SceneDeclarations
from inkmill.scene.detection import search
from inkmill.scene.lines import TextSpan, cut_strips
from inkmill.scene.mser.candidates import find_candidates
from inkmill.scene.mser.grouping import lines_of
from inkmill.scene.recognition import StripReader, reading_score
from inkmill.scene.rotation import RotatedLine, read_in_any_rotation
from inkmill.scene.sideways import may_hold_sideways_text
from inkmill.scene.state import DetectedLines, LetterCandidates
from inkmill.scene.strips import STRIP_HEIGHT, as_strip, strip_width
from inkmill.scene.transcript import placed, transcribe
from inkmill.state import Lazy
from inkmill.vision.arrays import Pixels
from inkmill.vision.imaging import longest_side_for, resized
from inkmill.vision.orientation import rotated
from inkmill.words import regions_of, with_lines

_DETECTORS = ("network", "regions")
# A photograph is searched at this area, or a larger one at a third of its size, within a limit.
_SEARCH_AREA, _MAX_SEARCH_AREA, _MAX_REDUCTION = 704 * 528, 1536 * 1152, 3
_MAX_ENLARGEMENT = 2
_MAX_SIDEWAYS_ASPECT = 0.8
# Other views seldom rescue a faint line, or one in the wrong rotation, that reads worse than this.
_FAINT_SCORE, _MIN_FAINT_CONFIDENCE, _MIN_TRIAL_CONFIDENCE = 0.6, 0.3, 0.45


class Scene(SceneDeclarations, Pipeline):
    revision = 3
    weights = ("scene-text", "scene-words")

    def __init__(self, models: Models, detector: str = "network", lang: str = "eng", crops: bool = False) -> None:
        super().__init__(models)
        if detector not in _DETECTORS:
            raise UsageError(f"--detector is {' or '.join(_DETECTORS)}, not {detector!r}.")
        self.by_regions, self.language, self.crops = detector == "regions" and not crops, lang, crops
        self._uses_tesseract = self.by_regions or lang != "eng"
        self.gpu_stages = () if self.by_regions or crops else ("detect",)
        if lang == "eng":
            self.gpu_stages += ("recognize",)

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
        detected = []
        for group in self.decoded_in_groups(_crop_pixels if self.crops else _photo_pixels, pages):
            _, scans, images = zip(*group, strict=True)
            states = map(_whole_crop, scans, images) if self.crops else self._search(scans, images)
            for (page, scan, _), state in zip(group, states, strict=True):
                detected.append(replace(page, width=scan.size[0], height=scan.size[1], state=state))
        return detected

    def classify(self, pages: Sequence[Page]) -> list[Page]:
        if self.by_regions:
            pages = [replace(page, state=self._lines_of_regions(page)) for page in pages]
        return [page if page.state.spans else page.blank() for page in pages]

    def recognize(self, pages: Sequence[Page]) -> list[Page]:
        photos = [_lines_of(page) for page in pages]
        if self.crops:
            self._read([line for lines in photos for line in lines], trial=False)
            return [_best_view(page, lines) for page, lines in zip(pages, photos, strict=True)]
        return [
            transcribe(page, rotation, lines, trust_lone_letters=not self.by_regions)
            for page, (rotation, lines) in zip(pages, read_in_any_rotation(photos, self._read), strict=True)
        ]

    def _search(self, scans: Sequence[Scan], images: Sequence[Pixels]) -> Iterator[DetectedLines | LetterCandidates]:
        reductions = [scan.size[0] / image.shape[1] for scan, image in zip(scans, images, strict=True)]
        scales = [_search_scale(*scan.size) * reduction for scan, reduction in zip(scans, reductions, strict=True)]
        if self.by_regions:
            for image, scale in zip(images, scales, strict=True):
                small = resized(image, min(1, scale), quick=True)
                yield LetterCandidates(small, find_candidates(small))
            return
        detector = self.models.network("scene-text")
        for image, scale, reduction, upright in zip(
            images, scales, reductions, search(detector, images, scales), strict=True
        ):
            views = {0: (image, upright.lines)}
            if may_hold_sideways_text(detector, image, upright):
                sideways = rotated(image, 90)
                views[90] = sideways, search(detector, [sideways], [scale])[0].lines
            yield _cut(views, reduction)

    def _lines_of_regions(self, page: Page) -> DetectedLines:
        state: LetterCandidates = page.state
        spans = lines_of(state.candidates, state.image, self.language)
        return _cut({0: (state.image, spans)}, (page.width or 0) / state.image.shape[1])

    def _read(self, lines: list[RotatedLine], trial: bool) -> None:
        hopeless_below = [_hopeless_below(line.span, trial) for line in lines]
        readings = self.reader.read_carefully([line.strip for line in lines], not self.crops, hopeless_below)
        for line, words in zip(lines, readings, strict=True):
            line.words = words
            if self.language != "eng":
                seen = line.span if self.crops else line.span.with_margins()
                line.words = self.reader.or_foreign(words, line.strip, seen.length / seen.height, self.language)


def _hopeless_below(span: TextSpan, trial: bool) -> float:
    if trial:
        return _MIN_TRIAL_CONFIDENCE
    return _MIN_FAINT_CONFIDENCE if span.score < _FAINT_SCORE else 0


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
    return DetectedLines([TextSpan(0, width, height / 2, 0, height, 1)] * len(strips), [0] * len(strips), Lazy(strips))


def _cut(views: Mapping[int, tuple[Pixels, list[TextSpan]]], reduction: float) -> DetectedLines:
    """`views` has, by rotation, the rotated photograph and the lines found in it."""
    return DetectedLines(
        [span.scaled(reduction) for _, spans in views.values() for span in spans],
        [rotation for rotation, (_, spans) in views.items() for _ in spans],
        Lazy([strip for image, spans in views.values() for strip in cut_strips(image, spans)]),
    )


def _lines_of(page: Page) -> list[RotatedLine]:
    state: DetectedLines = page.state
    return [
        RotatedLine(span, strip, rotation, (page.width or 0, page.height or 0))
        for span, strip, rotation in zip(state.spans, state.strips.get(), state.rotations, strict=True)
    ]


def _best_view(page: Page, views: Sequence[RotatedLine]) -> Page:
    best = max(views, key=lambda view: reading_score(view.words or []))
    return with_lines(page, regions_of([placed(best, best.span)])) if best.words else page.blank()
