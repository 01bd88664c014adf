"""Whole synthetic pages, some from fonts and some from real characters."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.random import Generator

from inkmill.books.alphabet import FOREIGN, HANGUL, KANA, LATIN, PUNCTUATION
from inkmill.books.roles import HORIZONTAL, IN_MARGIN, INVERTED, LAYOUT_MAPS, WRITING
from inkmill.vision.arrays import Pixels
from inkmill_training.books.dataset import BookDataset
from inkmill_training.books.pages import UNKNOWN, BookPage
from inkmill_training.books.synthesis.canvas import Canvas
from inkmill_training.books.synthesis.leaves import LEAF_KINDS, set_leaf
from inkmill_training.books.synthesis.printing import print_cleanly, print_leaf
from inkmill_training.books.synthesis.typefaces import Typeface
from inkmill_training.synthesis.sampling import pick

_PRINTED_KINDS = ("punctuated", "horizontal", "latin")
_FOREIGN_PAGE_SHARE = 0.04


def weighted_text(rng: Generator, characters: Sequence[str], weights: Iterable[float]) -> Iterator[str]:
    bounds = np.cumsum(list(weights))
    while True:
        yield from (characters[index] for index in np.searchsorted(bounds, rng.random(4096) * bounds[-1]))


class PageGenerator:
    def __init__(
        self,
        dataset: BookDataset,
        rng: Generator,
        flatness: float,
        real_share: float,
        kinds: Mapping[str, int] = LEAF_KINDS,
    ) -> None:
        """Characters are drawn by corpus count to the power `flatness`: lower gives rare ones more turns."""
        self.rng, self.real_share = rng, real_share
        self.numeral_page_share = self.clean_share = 0.0
        self.fonts, self.real_faces, self.kinds = dataset.fonts, dataset.real_faces, kinds
        # A detector is to learn these only where they belong, and a classifier all of them.
        left_out = FOREIGN + PUNCTUATION + LATIN if flatness > 0.7 else ""
        characters = [character for character in dataset.alphabet[1:] if character not in left_out]
        self.text = weighted_text(rng, characters, ((dataset.counts[c] + 1) ** flatness for c in characters))
        self.real_texts = [
            weighted_text(rng, list(face.masks), (len(masks) ** 0.6 for masks in face.masks.values()))
            for face in self.real_faces
        ]

    def page(self, shape: tuple[int, int], size: float, clutter: float, kind: str | None = None) -> BookPage:
        """`shape` is the leaf's; a scanner's bed may be added around it."""
        rng = self.rng
        kind = kind or pick(rng, [kind for kind, share in self.kinds.items() for _ in range(share)])
        faces, text = self._faces(kind), self.text
        if self.real_faces and kind not in _PRINTED_KINDS and rng.random() < self.real_share:
            weights = np.array([face.weight for face in self.real_faces])
            index = rng.choice(len(weights), p=weights / weights.sum())
            faces, text = [self.real_faces[index], *faces], self.real_texts[index]
        elif rng.random() < _FOREIGN_PAGE_SHARE:
            script, share = pick(rng, (KANA, KANA, HANGUL)), rng.uniform(0.2, 0.8)
            text = (script if rng.random() < share else character for character in self.text)
        if self.numeral_page_share > rng.random():
            # Tax rolls and dates: only the spacing tells 三 from 一 and 二.
            text = (pick(rng, "一一二二三三十十百千八六") if rng.random() < 0.4 else character for character in text)
        setter = set_leaf(rng, kind, faces, text, size, shape)
        image = (
            print_cleanly(setter)
            if self.clean_share and rng.random() < self.clean_share
            else print_leaf(setter, clutter)
        )
        return _annotated(image, setter.canvas, kind)

    def _faces(self, kind: str) -> list[Typeface]:
        """In the order in which they are asked for a character."""
        weights = np.array([face.weight for face in self.fonts])
        if kind == "manuscript" or kind in _PRINTED_KINDS:
            weights *= [1 if face.handwritten == (kind == "manuscript") else 0.1 for face in self.fonts]
        return [self.fonts[index] for index in np.argsort(self.rng.exponential(size=len(weights)) / weights)]


def _annotated(image: Pixels, canvas: Canvas, kind: str) -> BookPage:
    glyphs = canvas.glyphs
    attributes = np.full((len(glyphs), len(LAYOUT_MAPS)), UNKNOWN)
    flags = [(glyph.in_margin, glyph.horizontal, glyph.inverted, True) for glyph in glyphs]
    attributes[:, [IN_MARGIN, HORIZONTAL, INVERTED, WRITING]] = np.reshape(flags, (-1, 4))
    return BookPage(
        image,
        canvas.boxes,
        np.array([glyph.kind for glyph in glyphs], int),
        characters=[glyph.text for glyph in glyphs],
        edition=kind,
        attributes=attributes,
        axes=np.array([glyph.axis for glyph in glyphs]),
        sides=np.array([glyph.side for glyph in glyphs], int),
        areas=np.array([area for _, area in canvas.areas], float).reshape(-1, 4),
        area_maps=np.array([number for number, _ in canvas.areas], int),
    )
