"""What the XML formats have in common. They are written as strings: a tree of elements costs several times as much."""

import html
import re
from functools import cache, lru_cache
from importlib.metadata import version

from inkmill.page import Box, Page

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
CSS_DIRECTIONS = {"ttb": "writing-mode: vertical-rl", "rtl": "direction: rtl; unicode-bidi: bidi-override"}
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DESCENT = 0.2


def legal(text: str) -> str:
    """With U+FFFD for each character that XML cannot hold, even escaped."""
    return _NOT_IN_XML.sub("\ufffd", text)


@lru_cache(1 << 15)
def escaped(text: str) -> str:
    """For an element or an attribute, where a parser would turn bare tabs and line ends into spaces."""
    return html.escape(legal(text)).replace("\t", "&#9;").replace("\n", "&#10;").replace("\r", "&#13;")


def attributes(**values: object) -> str:
    """Each with a space before it. Those that are None are left out."""
    return "".join([f' {name}="{escaped(str(value))}"' for name, value in values.items() if value is not None])


def probability(confidence: float) -> str:
    return f"{confidence:.4f}" if 0 < confidence < 1 else "1" if confidence >= 1 else "0"


def xml_name(kind: str) -> str:
    """A kind of region, which a plug-in may spell as it likes, as a name that is valid anywhere in XML."""
    return re.sub(r"\W|^(?=\d)", "_", kind, flags=re.ASCII)


@cache
def release() -> str:
    return version("inkmill")


class ScanFrame:
    """Takes places on the upright page back to the scan, which is the image that these formats name."""

    def __init__(self, page: Page, upright: bool = False) -> None:
        """`upright` is for a copy of the scan that is turned as the page was."""
        self._width, self._height = page.width or 1, page.height or 1
        self._turns = 0 if upright else page.rotation // 90 % 4
        self.size = (self._height, self._width) if self._turns % 2 else (self._width, self._height)

    def box(self, box: Box) -> Box:
        x0, y0, x1, y1 = box
        if not self._turns and 0 <= x0 <= x1 <= self._width and 0 <= y0 <= y1 <= self._height:
            return box
        (x0, y0), (x1, y1) = self._point(x0, y0), self._point(x1, y1)
        return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)

    def baseline(self, box: Box, vertical: bool, rotation: int = 0) -> str:
        """Down the middle of a column, or under a line from its start to its end."""
        x0, y0, x1, y1 = box
        middle, descent = (x0 + x1) // 2, round(_DESCENT * (x1 - x0 if rotation % 180 else y1 - y0))
        under = {
            0: ((x0, y1 - descent), (x1, y1 - descent)),
            90: ((x1 - descent, y1), (x1 - descent, y0)),
            180: ((x1, y0 + descent), (x0, y0 + descent)),
            270: ((x0 + descent, y0), (x0 + descent, y1)),
        }
        ends = ((middle, y0), (middle, y1)) if vertical else under[rotation]
        return " ".join("{},{}".format(*self._point(*end)) for end in ends)

    def _point(self, x: int, y: int) -> tuple[int, int]:
        width, height = self._width, self._height
        x, y = min(max(x, 0), width), min(max(y, 0), height)
        for _ in range(self._turns):
            x, y, width, height = y, width - x, height, width
        return x, y
