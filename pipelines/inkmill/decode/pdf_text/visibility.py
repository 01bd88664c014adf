"""Which glyphs show. White, transparent, clipped, covered and switched-off text all change nothing when it is drawn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from inkmill.decode.pdf_content import PageTransform, objects_of, render
from inkmill.decode.pdf_text.characters import Glyphs, address, set_active
from inkmill.decode.pdf_text.fields import typed_values
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, centres, sizes
from inkmill.vision.imaging import channel_maximum

_MAX_LAYERS = 4
_MIN_CHANGE = 2.0
"""Grey levels, on average over the middle of a glyph's box."""
_MIN_INK_CHANGE, _MIN_CHANGED_INK = 8, 0.75
"""Grey levels, and the share of a glyph's own ink that has to change by as much."""
_MAX_OVERPRINT_SHIFT = 0.11
"""Of the font's size."""
_ROW = 16
_INSET = 0.15
_MAX_SNAP = 1
"""Pixels by which PDFium may move a small glyph."""


class PageObjects:
    """Switches a loaded page's objects on and off. The document is not changed."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        self.page = page
        self.texts: dict[int, Any] = {}
        self.others: list[int] = []
        for handle, kind, _ in objects_of(page):
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                self.texts[address(handle)] = handle
            else:
                self.others.append(address(handle))

    def show_texts(self, shown: Iterable[int]) -> None:
        shown = set(shown)
        for text in self.texts:
            set_active(text, text in shown)

    def hide_all(self) -> None:
        for each in (*self.texts, *self.others):
            set_active(each, False)

    def draw_alone(self, texts: set[int], matrix: Sequence[float], size: tuple[int, int]) -> Pixels:
        """After `hide_all`, these texts in black on white. `matrix` goes from points of the upright page to pixels."""
        for text in texts:
            set_active(text, True)
            raw.FPDFPageObj_SetFillColor(self.texts[text], 0, 0, 0, 255)
            raw.FPDFPageObj_SetStrokeColor(self.texts[text], 0, 0, 0, 255)
        pixels = np.full(size[::-1], 255, np.uint8)
        bitmap = raw.FPDFBitmap_CreateEx(*size, raw.FPDFBitmap_Gray, pixels.ctypes.data, size[0])
        raw.FPDF_RenderPageBitmapWithMatrix(bitmap, self.page.raw, raw.FS_MATRIX(*matrix), raw.FS_RECTF(0, 0, *size), 0)
        raw.FPDFBitmap_Destroy(bitmap)
        for text in texts:
            set_active(text, False)
        return pixels


def background(page: pdfium.PdfPage, placement: PageTransform, colour: bool) -> Pixels:
    """The page without its text, and without what is typed into its fields."""
    PageObjects(page).show_texts(())
    pixels = render(page, placement.size, colour)
    if boxes := [value.box for value in typed_values(page, placement)]:
        bare = render(page, placement.size, colour, annotations=False)
        for x0, y0, x1, y1 in boxes:
            pixels[y0:y1, x0:x1] = bare[y0:y1, x0:x1]
    return pixels


def visible_glyphs(objects: PageObjects, glyphs: Glyphs, boxes: Boxes, without_text: Pixels) -> Array:
    """Whether each glyph changes the page. `boxes` are in pixels of `without_text`, the page drawn with no text.

    The page may be left with its objects hidden.
    """
    height, width = without_text.shape[:2]
    # Neighbours bleed into the edges of a letter's box. Punctuation is so small that it may be drawn beside its own.
    inset = np.minimum(_INSET * sizes(boxes), (1, np.inf))
    inset[[not text.isalnum() for text in glyphs.texts]] = -1
    middles = np.hstack([np.floor(boxes[:, :2] + inset), np.ceil(boxes[:, 2:] - inset)])
    wholes = np.hstack([np.floor(boxes[:, :2] - _MAX_SNAP), np.ceil(boxes[:, 2:] + _MAX_SNAP)])
    middles, wholes = (np.nan_to_num(each).clip(0, (width, height) * 2).astype(np.intp) for each in (middles, wholes))
    visible, is_drawn = np.zeros(len(glyphs), bool), glyphs.inked & np.isin(glyphs.objects, list(objects.texts))
    changed_at_edges: list[tuple[Array, Pixels]] = []
    layers = _layers(glyphs, np.nan_to_num(boxes), (height, width))
    for layer in layers:
        # PDFium lists only one of two texts that it takes for overprinting. The other may be the one that shows.
        objects.show_texts(objects.texts.keys() - set().union(*(other for other in layers if other is not layer)))
        change = cv2.absdiff(render(objects.page, (width, height), without_text.ndim == 3), without_text)
        if change.ndim == 3:
            change = channel_maximum(change)
        sums, in_layer = cv2.integral(change), is_drawn & np.isin(glyphs.objects, list(layer))
        visible |= in_layer & (_sums(sums, middles) > _MIN_CHANGE * areas(middles))
        if (undecided := np.flatnonzero(in_layer & ~visible & (_sums(sums, wholes) > 0))).size:
            changed_at_edges.append((undecided, change))
    # That may be a neighbour's ink, or the glyph may be hollow, as is 二, or so thin that it is drawn beside its box.
    for undecided, change in changed_at_edges:
        objects.hide_all()
        matrix = width / objects.page.get_width(), 0, 0, height / objects.page.get_height(), 0, 0
        ink = 255 - objects.draw_alone(set(glyphs.objects[undecided].tolist()), matrix, (width, height))
        own, changed = (
            _sums(cv2.integral(each), wholes[undecided]) for each in (ink, ink * (change > _MIN_INK_CHANGE))
        )
        visible[undecided] = changed > _MIN_CHANGED_INK * own
    return _without_overprinting(glyphs, visible) if len(layers) > 1 else visible


def _sums(integral: Array, boxes: Array) -> Array:
    x0, y0, x1, y1 = boxes.T
    sums: Array = integral[y1, x1] - integral[y0, x1] - integral[y1, x0] + integral[y0, x0]
    return sums


def _without_overprinting(glyphs: Glyphs, visible: Array) -> Array:
    """Bold and shadows are often the same text drawn again, a little to the side."""
    chosen = np.flatnonzero(visible)
    reaches = _MAX_OVERPRINT_SHIFT * sizes(glyphs.loose_boxes[chosen]).max(1, initial=1)
    first: dict[tuple[str, int], list[tuple[float, float]]] = defaultdict(list)
    for glyph, (x, y), reach in zip(
        chosen.tolist(), centres(glyphs.boxes[chosen]).tolist(), reaches.tolist(), strict=True
    ):
        text, row = glyphs.texts[glyph], int(y // _ROW)
        near = (place for step in (-1, 0, 1) for place in first.get((text, row + step), ()))
        if any(abs(x - other_x) < reach and abs(y - other_y) < reach for other_x, other_y in near):
            visible[glyph] = False
        else:
            first[text, row].append((x, y))
    return visible


def _layers(glyphs: Glyphs, boxes: Boxes, shape: tuple[int, int]) -> list[set[int]]:
    """The text objects in groups within which none lies on another, so that none is credited with another's ink."""
    objects, owners = np.unique(glyphs.objects[glyphs.inked], return_inverse=True)
    starts, ends = np.full((len(objects), 2), np.inf), np.full((len(objects), 2), -np.inf)
    np.minimum.at(starts, owners, boxes[glyphs.inked, :2])
    np.maximum.at(ends, owners, boxes[glyphs.inked, 2:])
    inset = 0.25 * (ends - starts).min(1, keepdims=True)
    cores = np.hstack([starts + inset, ends - inset]).round().clip(0, max(shape)).astype(int)
    layers: list[tuple[set[int], Array]] = []
    # In reading order, since addresses differ from run to run.
    for at in owners[np.sort(np.unique(owners, return_index=True)[1])].tolist():
        x0, y0, x1, y1 = cores[at].tolist()
        free = next((layer for layer in layers if not layer[1][y0:y1, x0:x1].any()), None)
        if free is None and len(layers) < _MAX_LAYERS:
            layers.append((set(), np.zeros(shape, bool)))
        members, taken = free or layers[-1]
        members.add(int(objects[at]))
        taken[y0:y1, x0:x1] = True
    return [members for members, _ in layers]
