"""The `print` pipeline."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import cast

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.decode import Scan, TextLayer
from inkmill.lines import interleaved, rotated_lines
from inkmill.nets.models import Models
from inkmill.ocr.engines import LINE_DETECTOR, READER, OwnOcr, choose_ocr
from inkmill.page import Box, Page, Region
from inkmill.pipeline import Pipeline
from inkmill.printed.declarations import PrintedDeclarations
from inkmill.printed.missed_lines import Reading, read_runs
from inkmill.printed.ocr import read_page
from inkmill.printed.overlays import without_overlays
from inkmill.printed.own_reading import FoundLines, find_page_lines, read_page_lines
from inkmill.state import Lazy
from inkmill.vision import orientation
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import overlaps
from inkmill.vision.imaging import components
from inkmill.words import Line, Word, box_of, confidence_of, regions_of, with_lines

Decode = Callable[[int | None, bool], Pixels]
"""`Scan.pixels` or `Scan.pixels_without_text`."""

_AMPLE_DPI = 300
_AMPLE_SIDE = 3000
_SPECK_SHARE, _MAX_STRAY_LINES = 0.002, 5
_MIN_CONFIDENCE_IN_PICTURES = 0.7
_MAX_SEPARATE_RUNS = 10
_SCAN_PRECEDENCE = 4
_MAX_STAMP_CHARACTERS = 300
"""A page with more text of its own is taken to be the right way up."""


@dataclass(frozen=True)
class PrintedState:
    lines: Lazy[list[FoundLines]] | None = None
    """What is left for the line reader."""
    images: Lazy[list[Array]] | None = None
    """Or else what is left to read, upright, and the same without any overlays. They are PNG or JPEG files."""
    runs: list[list[int]] | None = None
    """Where the image has only a few words, their boxes."""
    ink_share: float = 0.0


class Printed(PrintedDeclarations, Pipeline):
    revision = 3
    weights = (LINE_DETECTOR, READER)

    def __init__(self, models: Models, lang: str = "eng", rotate: bool = True, engine: str = "auto") -> None:
        super().__init__(models)
        self.ocr, self.rotate = choose_ocr(models, lang, engine), rotate
        self.gpu_stages = ("recognize",) if self.ocr.is_own else ()

    def check(self) -> None:
        super().check()
        tesseract.require(self.ocr.language)

    def engines(self) -> dict[str, str]:
        return tesseract.versions(self.ocr.language)

    def detect(self, pages: Sequence[Page]) -> list[Page]:
        """Take a PDF's own text, and stand upright whatever is left to read."""
        return [self._detect(page) for page in pages]

    def classify(self, pages: Sequence[Page]) -> list[Page]:
        """A page without ink is blank."""
        return [page if page.regions or page.state.ink_share else page.blank() for page in pages]

    def recognize(self, pages: Sequence[Page]) -> list[Page]:
        return [self._recognize(page) for page in pages]

    def _detect(self, page: Page) -> Page:
        scan = page.scan
        assert scan is not None
        page = replace(page, width=scan.size[0], height=scan.size[1])
        if (layer := scan.text_layer(self.ocr.language)) is None:
            return self._with_image(page, scan.pixels, [], self.rotate)
        if not layer.pictures:
            return replace(page, regions=regions_of(layer.lines), details={"text": "pdf"}, state=PrintedState())
        if _has_few_words_in_pictures(layer):
            state = PrintedState(
                images=Lazy([_encoded(scan.pixels_without_text())]), runs=list(map(list, layer.pictures))
            )
            return replace(page, regions=regions_of(layer.lines), details={"text": "pdf"}, state=state)
        rotate = self.rotate and not layer.born_digital and _length(layer.lines) <= _MAX_STAMP_CHARACTERS
        page = self._with_image(page, scan.pixels_without_text, layer.lines, rotate)
        return replace(page, details={"text": "pdf"}) if layer.born_digital else page

    def _with_image(self, page: Page, decode: Decode, own: list[Line], rotate: bool) -> Page:
        """The page stood upright, with the PDF's `own` lines turned likewise."""
        assert page.scan
        pixels = _at_reading_size(page.scan, decode)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
        cleaned = None if _is_bilevel(grey) else without_overlays(pixels)
        rotation, skew, _ = lie = orientation.estimate(grey, self.ocr, rotate)
        width, height = size = page.scan.size[::-1] if rotation % 180 else page.scan.size
        images = [orientation.rotated(image, rotation) for image in (grey, cleaned) if image is not None]
        if isinstance(self.ocr, OwnOcr):
            found = find_page_lines(self.ocr, images, size, lie)
            is_written = len(found[0].baselines) > _MAX_STRAY_LINES
            state = PrintedState(lines=Lazy(found), ink_share=1.0 if is_written else _ink_share(grey))
        else:
            state = PrintedState(images=Lazy(list(map(_encoded, images))), ink_share=_ink_share(grey))
        upright = replace(page, width=width, height=height, rotation=rotation, skew=skew)
        return replace(
            upright,
            regions=regions_of(rotated_lines(own, page.scan.size, rotation)),
            details={"text": "ocr"},
            state=state,
        )

    def _recognize(self, page: Page) -> Page:
        regions = list(page.regions)
        unread: list[Box] = []
        if page.state.images or page.state.lines:
            own = _lines_of(page.regions)
            read, unread = self._read(page)
            if own and page.details == {"text": "pdf"}:
                # Beside a page's own text, what is hardly legible is a logo or a drawing unless it is long.
                unread += [
                    box_of(line) for line in read if confidence_of(line) < _MIN_CONFIDENCE_IN_PICTURES and len(line) > 3
                ]
                read = [line for line in read if confidence_of(line) >= _MIN_CONFIDENCE_IN_PICTURES]
            read = _without_repeats(read, own)
            # The longer text keeps its order. On a scan, the PDF's own may be a watermark many times over.
            weight = 1 if page.details == {"text": "pdf"} else _SCAN_PRECEDENCE
            regions = regions_of(
                interleaved(read, own) if weight * _length(read) > _length(own) else interleaved(own, read)
            )
        if not regions and not unread and page.state.ink_share < _SPECK_SHARE:
            return page.blank()
        page = with_lines(page, regions) if regions else replace(page, text="")
        flags = [*page.flags]
        if unread or not regions:
            flags.append("unread_ink")
        if page.details == {"text": "pdf"} and any(region.confidence == 0 for region in regions):
            flags.append("unverified_text")
        marks = [Region(id, "unread_ink", box, 0.0) for id, box in enumerate(unread, len(regions))]
        return replace(page, regions=[*regions, *marks], flags=tuple(flags))

    def _read(self, page: Page) -> Reading:
        state: PrintedState = page.state
        size = page.width or 0, page.height or 0
        if state.lines and isinstance(self.ocr, OwnOcr):
            return read_page_lines(self.ocr, state.lines.get(), size)
        assert state.images
        images = list(map(_decoded, state.images.get()))
        if state.runs:
            return read_runs(images[0], cast(list[Box], list(map(tuple, state.runs))), self.ocr)
        return read_page(self.ocr, images, size, page.skew)


def _has_few_words_in_pictures(layer: TextLayer) -> bool:
    """Such as a logo's. They are read one by one, which is quicker and surer than as a page."""
    tallest = max(y1 - y0 for _, y0, _, y1 in layer.pictures)
    line_height = np.median([line[0].box[3] - line[0].box[1] for line in layer.lines])
    return layer.born_digital and len(layer.pictures) <= _MAX_SEPARATE_RUNS and tallest < min(5 * line_height, 220)


def _length(lines: list[Line]) -> int:
    return sum(len(word.text) for line in lines for word in line)


def _lines_of(regions: Sequence[Region]) -> list[Line]:
    words = (region for region in regions if region.kind == "word")
    return [
        [Word(word.text or "", word.box, word.confidence) for word in line]
        for _, line in groupby(words, lambda word: word.parent)
    ]


def _without_repeats(read: list[Line], own: list[Line]) -> list[Line]:
    """Some programs draw their OCR visibly, on top of the scan."""
    places = defaultdict(list)
    for word in (word for line in own for word in line):
        places[word.text].append(word.box)

    def is_new(word: Word) -> bool:
        return word.text not in places or overlaps(np.array([word.box]), np.array(places[word.text])).max() < 0.2

    return [kept for line in read if (kept := list(filter(is_new, line)))]


def _at_reading_size(scan: Scan, decode: Decode) -> Pixels:
    """In RGB, unless it has no colour. Print reads no better above 300 dpi, only slower."""
    step = int(min((scan.dpi or 0) / _AMPLE_DPI, max(scan.size) / _AMPLE_SIDE) + 0.01)
    if step < 2:
        return decode(None, not scan.is_grey)
    size = max(1, scan.size[0] // step), max(1, scan.size[1] // step)
    return cv2.resize(decode(max(size), not scan.is_grey), size, interpolation=cv2.INTER_AREA)


def _ink_share(grey: Pixels) -> float:
    """Specks too small to be a letter do not count."""
    ink = orientation.ink_of(grey)
    _, stats = components(ink)
    return float(stats[1:, 4][stats[1:, 2:4].max(1) >= 5].sum() / ink.size)


def _is_bilevel(grey: Pixels) -> bool:
    return not any(cv2.countNonZero(cv2.inRange(part, np.array(1), np.array(254))) for part in (grey[::16], grey))


def _encoded(grey: Pixels) -> Array:
    """A whole page travels to `recognize`, and as pixels it is many megabytes."""
    bilevel = _is_bilevel(grey)
    if bilevel or max(grey.shape) > tesseract.MAX_SIDE:
        return cv2.imencode(".png", grey, (cv2.IMWRITE_PNG_BILEVEL, int(bilevel)))[1]
    return cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, 97))[1]


def _decoded(image: Array) -> Pixels:
    grey = cv2.imdecode(image, cv2.IMREAD_GRAYSCALE)
    assert grey is not None
    return grey
