"""The `print` pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.decode import Scan, TextLayer
from inkmill.nets.models import Models
from inkmill.page import Page
from inkmill.pipeline import Pipeline
from inkmill.printed.declarations import PrintedDeclarations
from inkmill.printed.ocr import read_page
from inkmill.state import Lazy
from inkmill.vision import orientation
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.imaging import components
from inkmill.words import box_of, confidence_of, regions_of, with_lines

_AMPLE_DPI = 300
_AMPLE_SIDE = 3000
_SPECK_SHARE = 0.002
_SURE_IN_PICTURES = 0.7


@dataclass(frozen=True)
class PrintedState:
    image: Lazy[Array] | None
    """What is left to read, upright, as a PNG or JPEG file."""
    ink_share: float = 0.0


class Printed(PrintedDeclarations, Pipeline):
    def __init__(self, models: Models, lang: str = "eng", rotate: bool = True) -> None:
        super().__init__(models)
        self.lang, self.rotate = lang, rotate

    def check(self) -> None:
        tesseract.require(self.lang)

    def engines(self) -> dict[str, str]:
        return tesseract.versions(self.lang)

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
        if (layer := scan.text_layer()) and layer.visible:
            unread = _pictures_with_print(scan, layer)
            if unread is None or layer.born_digital:
                state = PrintedState(None if unread is None else Lazy(_encoded(unread)))
                return replace(page, regions=regions_of(layer.lines), details={"text": "pdf"}, state=state)
        grey = _at_reading_size(scan)
        rotation, skew = orientation.estimate(grey, self.lang, self.rotate)
        width, height = scan.size[::-1] if rotation % 180 else scan.size
        state = PrintedState(Lazy(_encoded(orientation.rotated(grey, rotation))), _ink_share(grey))
        return replace(
            page,
            width=width,
            height=height,
            rotation=rotation,
            skew=skew,
            details={"text": "ocr"},
            state=state,
        )

    def _recognize(self, page: Page) -> Page:
        regions = list(page.regions)
        state: PrintedState = page.state
        if state.image:
            assert page.width and page.height
            grey = cv2.imdecode(state.image.get(), cv2.IMREAD_GRAYSCALE)
            assert grey is not None
            lines = read_page(grey, (page.width, page.height), page.skew, self.lang)
            if regions:
                lines = [line for line in lines if confidence_of(line) >= _SURE_IN_PICTURES]
            regions = regions_of(lines, regions)
        if not regions:
            if state.ink_share < _SPECK_SHARE:
                return page.blank()
            return replace(page, text="", flags=("unread_ink",))
        return with_lines(page, regions)


def _at_reading_size(scan: Scan) -> Pixels:
    """Tesseract reads no better above 300 dpi, only slower."""
    step = int(min((scan.dpi or 0) / _AMPLE_DPI, max(scan.size) / _AMPLE_SIDE) + 0.01)
    if step < 2:
        return scan.pixels()
    size = max(1, scan.size[0] // step), max(1, scan.size[1] // step)
    return cv2.resize(scan.pixels(max(size)), size, interpolation=cv2.INTER_AREA)


def _pictures_with_print(scan: Scan, layer: TextLayer) -> Pixels | None:
    """The page's pictures without its own words, unless no print is left in them."""
    if not layer.pictures:
        return None
    shown = scan.pixels()
    left = np.full_like(shown, 255)
    for x0, y0, x1, y1 in layer.pictures:
        left[y0:y1, x0:x1] = shown[y0:y1, x0:x1]
    for x0, y0, x1, y1 in map(box_of, layer.lines):
        left[y0:y1, x0:x1] = 255
    return left if orientation.has_lines(left) else None


def _ink_share(grey: Pixels) -> float:
    """Specks too small to be a letter do not count."""
    ink = orientation.ink_of(grey)
    _, stats = components(ink)
    return float(stats[1:, 4][stats[1:, 2:4].max(1) >= 5].sum() / ink.size)


def _encoded(grey: Pixels) -> Array:
    """A whole page travels to `recognize`, and as pixels it is many megabytes."""
    bilevel = not cv2.countNonZero(cv2.inRange(grey, np.array(1), np.array(254)))
    if bilevel or max(grey.shape) > tesseract.MAX_SIDE:
        return cv2.imencode(".png", grey, (cv2.IMWRITE_PNG_BILEVEL, int(bilevel)))[1]
    return cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, 97))[1]
