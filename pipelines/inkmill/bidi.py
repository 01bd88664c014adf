"""Between the order in which Hebrew and Arabic are read and that in which they stand on the page, from the left."""

import re
import unicodedata
from collections.abc import Iterable

_CLASSES = {"R": "R", "AL": "R", "L": "L", "EN": "9", "AN": "9", "ET": "%", "ES": ".", "CS": "."}
_KEPT_TOGETHER = re.compile(r"%*[L9](?:[L9%]|(?<=9)\.(?=9)|(?<=L)[.?]+(?=[L9]))*|.")
_QUOTATION = re.compile(r"R[^L]*R")


def classes_of(letters: Iterable[str]) -> str:
    """A character for each: `R` runs from the right, `L` from the left, and `9` is a digit."""
    return "".join(_CLASSES.get(unicodedata.bidirectional(letter[0]), "?") for letter in letters)


def reversed_runs(classes: str) -> list[slice]:
    """The parts of a right-to-left text, last first. Numbers and Latin words stay whole."""
    return [slice(*match.span()) for match in _KEPT_TOGETHER.finditer(classes)][::-1]


def logical_order(classes: str) -> list[int]:
    """The places of a line, counted from the left, in reading order. Most of its letters set its direction."""
    order = list(range(len(classes)))
    is_backward = classes.count("R") > classes.count("L")
    for start, stop in [(0, len(classes))] if is_backward else [each.span() for each in _QUOTATION.finditer(classes)]:
        order[start:stop] = [place for run in reversed_runs(classes[start:stop]) for place in order[start:stop][run]]
    return order
