"""Words with their places, from a reader or a PDF's text layer."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from inkmill.page import Box, Page, Region

_LOW_CONFIDENCE = 0.6


class Word(NamedTuple):
    text: str
    box: Box
    confidence: float = 1.0
    """From 0 to 1."""
    alternatives: Sequence[tuple[str, float]] = ()
    """Other readings with their confidences, best first."""


class _Read(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def confidence(self) -> float: ...


Line = list[Word]
"""Never empty, and in reading order."""


def enclosing(boxes: Iterable[Box]) -> Box:
    """The hull of some boxes. For an array of them there is `vision.boxes.hull`."""
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def box_of(words: Sequence[Word]) -> Box:
    return enclosing(word.box for word in words)


def text_of(words: Sequence[Word]) -> str:
    """The words joined by spaces, except between characters of scripts that are written without them."""
    text = ""
    for word in words:
        spaced = text and not (is_unspaced(text[-1]) and is_unspaced(word.text[0]))
        text += " " + word.text if spaced else word.text
    return text


def confidence_of(words: Sequence[_Read]) -> float:
    """The mean over their characters, and zero for none."""
    length = sum(len(word.text) for word in words)
    return sum(word.confidence * len(word.text) for word in words) / length if length else 0.0


def regions_of(lines: Sequence[Line], earlier: Sequence[Region] = ()) -> list[Region]:
    regions = list(earlier)
    first = sum(region.kind == "line" for region in regions)
    for order, line in enumerate(lines, first):
        parent = len(regions)
        regions.append(Region(parent, "line", box_of(line), confidence_of(line), order=order, text=text_of(line)))
        for id, word in enumerate(line, parent + 1):
            regions.append(
                Region(
                    id,
                    "word",
                    word.box,
                    word.confidence,
                    parent,
                    order=id - order - 1,
                    text=word.text,
                    alternatives=tuple(text for text, _ in word.alternatives),
                    alternative_confidences=tuple(confidence for _, confidence in word.alternatives),
                )
            )
    return regions


def with_lines(page: Page, regions: Sequence[Region]) -> Page:
    """The page with these lines and words, and the text and confidence that they make."""
    lines = [(region.text or "", region.confidence) for region in regions if region.kind == "line"]
    confidence = sum(len(text) * confidence for text, confidence in lines) / sum(len(text) for text, _ in lines)
    flags = ("low_confidence",) if confidence < _LOW_CONFIDENCE else ()
    return replace(page, regions=regions, text="\n".join(text for text, _ in lines), confidence=confidence, flags=flags)


def is_unspaced(character: str) -> bool:
    """Han, kana and their punctuation. Hangul lies among them, and has spaces."""
    return (
        "\u2e80" <= character <= "\u312f"
        or "\u3400" <= character <= "\u9fff"
        or "\uf900" <= character <= "\ufaff"
        or "\uff00" <= character <= "\uff9f"
        or "\U00020000" <= character <= "\U0003ffff"
    )
