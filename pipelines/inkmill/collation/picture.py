"""How far the picture supports a text's reading: by the stored alternatives, and by a second look at the scan."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from inkmill.books.crops import MIN_GROUND_SHARE, cut_glyphs, ground_shares, standardise
from inkmill.books.recognition import NO_CHARACTER, GlyphReader
from inkmill.collation.characters import key_of, unsimplified
from inkmill.page import Box, Page, Region
from inkmill.variants import is_common
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import sizes

_READ_WELL = 30
"""A character's width in pixels."""
_LOOKS = np.array([[0, 0, 0, 0], [-1, -1, 1, 1], [0, -1.5, 0, -1.5], [0, 1.5, 0, 1.5]]) * 0.07
"""How a box's edges move for each look, in its own size."""
_SIMPLIFIED_WEIGHT, _OWN_FORM_WEIGHT = 0.02, 3
_SAMPLE = 12
_MIN_LOG_ODDS = -30
"""Smaller numbers would be subnormal, and slow."""

PixelSource = Callable[[int], Pixels | None]
"""Decodes the scan with at least this longest side, or gives None if it is not at hand."""


class Support(NamedTuple):
    probability: float = 0
    form: str = ""
    """The form of the character that the picture suggests."""


class CharacterScorer:
    """The classifier, asked for the probability of a given character."""

    def __init__(self, load: Callable[[], GlyphReader]) -> None:
        self._load = load

    @cached_property
    def _reader(self) -> GlyphReader:
        return self._load()

    @cached_property
    def _classes(self) -> dict[str, list[tuple[str, int]]]:
        classes = defaultdict(list)
        for index, character in enumerate(self._reader.alphabet):
            classes[key_of(character)].append((character, index))
        return classes

    def probabilities(self, crops: Pixels) -> Iterator[Array]:
        """Of every class, for each run of `_LOOKS` crops."""
        pending: list[Array] = []
        for (logits,) in self._reader.network.batches(standardise(crops)):
            odds = logits - logits.max(1, keepdims=True)
            np.exp(np.maximum(odds, _MIN_LOG_ODDS, out=odds), out=odds)
            for own in odds:
                pending.append(own * (1 / (len(_LOOKS) * own.sum())))
                if len(pending) == len(_LOOKS):
                    yield reduce(np.add, pending)
                    pending = []

    def forms(self, probabilities: Array, reading: str) -> dict[str, float]:
        return {form: float(probabilities[index]) for form, index in self._classes.get(key_of(reading), ())}


class PageImage:
    """Of one page."""

    def __init__(self, page: Page, reader: CharacterScorer | None = None, pixels: PixelSource | None = None) -> None:
        self._page, self._reader, self._pixels = page, reader, pixels
        self._seen: dict[Box, Array] = {}

    def look_at(self, boxes: Sequence[Box]) -> None:
        """All at once, since decoding the scan is most of the cost."""
        page = self._page
        if not (boxes and self._reader and self._pixels and page.width and page.height):
            return
        wanted = np.array(boxes, float)
        side = max(page.width, page.height) * _READ_WELL / max(np.percentile(sizes(wanted)[:, 0], 15), 1)
        if (image := self._pixels(round(side))) is None:
            return
        image = np.ascontiguousarray(np.rot90(image, -page.rotation // 90))
        scale = np.tile(np.divide(image.shape[::-1], (page.width, page.height)), 2)
        glyphs = [region.box for region in page.regions if region.kind == "glyph"]
        sample = np.array(glyphs[:: len(glyphs) // _SAMPLE + 1]) * scale
        # A rubbing is white on black.
        if np.median(ground_shares(cut_glyphs(image, sample))) < MIN_GROUND_SHARE:
            image = 255 - image
        wanted *= scale
        looks = wanted[:, None] + _LOOKS * np.tile(sizes(wanted), 2)[:, None]
        crops = cut_glyphs(image, looks.reshape(-1, 4), page.skew)
        self._seen |= zip(boxes, self._reader.probabilities(crops), strict=True)

    def support(self, glyph: Region, reading: str) -> Support:
        key = key_of(reading)
        stored = zip(glyph.alternatives, glyph.alternative_confidences, strict=False)
        forms = {form: probability for form, probability in stored if key_of(form) == key}
        if self._reader and (seen := self._seen.get(glyph.box)) is not None:
            looked = self._reader.forms(seen, reading)
            forms = looked | {form: max(stored, looked.get(form, 0)) for form, stored in forms.items()}
        return _likeliest(forms, reading)

    def emptiness(self, glyph: Region) -> float:
        """The probability that the box holds no whole character, where it was looked at."""
        return float(self._seen[glyph.box][NO_CHARACTER]) if glyph.box in self._seen else 0


def _likeliest(forms: Mapping[str, float], reading: str) -> Support:
    """Old books do print some of today's simplified forms, but the picture must leave no doubt of that."""

    def weight(form: str) -> float:
        if form == unsimplified(reading):
            return _OWN_FORM_WEIGHT * forms[form]
        return forms[form] * (1 if is_common(form) or unsimplified(form) == form else _SIMPLIFIED_WEIGHT)

    return Support(min(sum(forms.values()), 1), max(forms, key=weight)) if forms else Support()
