"""A page's text layer, held to the rendered page."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate, groupby

import cv2
import numpy as np
import pypdfium2 as pdfium

from inkmill import tesseract
from inkmill.decode.document import TextLayer
from inkmill.decode.pdf_content import PageContent, PageTransform, render
from inkmill.decode.pdf_text.characters import Glyphs
from inkmill.decode.pdf_text.fields import TypedValue, typed_values
from inkmill.decode.pdf_text.glyph_reader import FontGlyphReader
from inkmill.decode.pdf_text.segments import Segment, cleaned, columns_from_the_right, segments_of
from inkmill.decode.pdf_text.shapes import folded
from inkmill.decode.pdf_text.verification import TextCheck, verdicts
from inkmill.decode.pdf_text.visibility import PageObjects, visible_glyphs
from inkmill.lines import interleaved
from inkmill.page import Box
from inkmill.vision import orientation
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import centres, round_and_clip
from inkmill.vision.text_runs import text_runs
from inkmill.words import Line, Word, box_of, confidence_of, text_of

_CHECK_DPI = 100
_MAX_CHECK_PIXELS = 9_000_000
_MIN_CLIPPING_SHARE = 0.03
_MIN_REPLACING_CONFIDENCE = 0.6
_MIN_CONTRADICTING_CONFIDENCE = 0.88


def checked_text(
    page: pdfium.PdfPage, content: PageContent, placement: PageTransform, language: str
) -> TextLayer | None:
    """None where no text shows, or where most of it is wrong, so that the page is best read as an image."""
    scale = min(_CHECK_DPI / 72, math.sqrt(_MAX_CHECK_PIXELS / math.prod(content.size)))
    small = placement._replace(size=(max(1, round(content.size[0] * scale)), max(1, round(content.size[1] * scale))))
    to_small = np.tile(np.divide(small.size, placement.size), 2)
    values = list(typed_values(page, placement))
    typed = list(_typed_lines(page, placement, values, language))
    with closing(page.get_textpage()) as textpage:
        glyphs, objects = Glyphs(textpage, placement), PageObjects(page)
        objects.show_texts(())
        without_text = render(page, small.size)
        x, y = np.nan_to_num(centres(glyphs.boxes * to_small)).clip(0, np.subtract(small.size, 1)).astype(int).T
        # On anything but bare paper, text may differ from its ground by hue alone.
        if (without_text[y, x][glyphs.inked] < 255).any():
            without_text = render(page, small.size, colour=True)
        shown = visible_glyphs(objects, glyphs, glyphs.boxes * to_small, without_text)
        lines = list(segments_of(glyphs, shown))
        reader = FontGlyphReader(objects, glyphs, placement.size, language)
        found = verdicts(reader, lines)
        # On a scan they are more likely an earlier OCR.
        undrawn = [] if content.is_scan else glyphs.lacking_a_font()
        if np.count_nonzero(found) > (np.count_nonzero(shown) + len(undrawn)) / 2:
            return None
        if undrawn:
            shown[undrawn], found[undrawn] = True, TextCheck.UNDRAWN
            lines = list(segments_of(glyphs, shown))
        words = [line for line in _words(reader, lines, found, placement.size) if line]
    if not words and not typed:
        return None
    pictures = _print_in(without_text, content, small, [np.multiply(value.box, to_small) for value in values])
    boxes = [round_and_clip(np.divide(box, to_small), placement.size) for box in pictures]
    return TextLayer(interleaved(columns_from_the_right(words), typed), not content.is_scan, boxes)


def claimed_text(page: pdfium.PdfPage, placement: PageTransform) -> tuple[list[str], list[str]]:
    with closing(page.get_textpage()) as textpage:
        text = textpage.get_text_range().replace("\ufffe", "-\n").replace("\x02", "-\n")
    typed = [text_of(line) for value in typed_values(page, placement) for line in value.lines()]
    return [line for line in text.splitlines() if line.strip()], typed


def _words(reader: FontGlyphReader, lines: list[list[Segment]], found: Array, size: tuple[int, int]) -> Iterator[Line]:
    """Each line, with what Tesseract reads in place of each stretch of words that has a wrong glyph."""
    glyphs, segments = reader.glyphs, [segment.glyphs for line in lines for segment in line]
    if not segments:
        return
    members, starts = np.concatenate(segments), np.cumsum([0, *map(len, segments[:-1])])
    loose = glyphs.loose_boxes[members]
    hulls = np.hstack([np.minimum.reduceat(loose[:, :2], starts), np.maximum.reduceat(loose[:, 2:], starts)])
    boxes = iter(map(tuple, hulls.round().clip(0, size * 2).astype(int).tolist()))
    worst = iter(np.maximum.reduceat(found[members], starts).tolist())
    for line in lines:
        words: Line = []
        for verdict, group in groupby(line, lambda _: next(worst)):
            stretch = list(group)
            texts = (cleaned("".join([glyphs.texts[glyph] for glyph in segment.glyphs])) for segment in stretch)
            claimed = [Word(text.strip() or "\ufffd", next(boxes), 0.0 if verdict else 1.0) for text in texts]
            continues = [segment.continues_word for segment in stretch]
            is_legible = verdict in (TextCheck.DOUBTFUL, TextCheck.WRONG)
            read = reader.read([glyph for segment in stretch for glyph in segment.glyphs]) if is_legible else []
            if read and (verdict == TextCheck.WRONG or confidence_of(read) >= _MIN_REPLACING_CONFIDENCE):
                if respelt := _respelt(claimed, read):
                    claimed = respelt
                else:
                    claimed, continues = read, [continues[0], *[False] * (len(read) - 1)]
            for word, continuing in zip(claimed, continues, strict=True):
                words.append(_joined(words.pop(), word) if continuing and words else word)
        yield words


def _respelt(claimed: Line, read: Line) -> Line | None:
    """The PDF's words in Tesseract's letters, if those are as many. Tesseract parts Korean into syllables."""
    letters, confidence = "".join(word.text for word in read), confidence_of(read)
    ends = list(accumulate(len(word.text) for word in claimed))
    if ends[-1] != len(letters) or not any("가" <= letter <= "힣" for letter in letters):
        return None
    return [
        Word(letters[end - len(word.text) : end], word.box, confidence) for word, end in zip(claimed, ends, strict=True)
    ]


def _joined(first: Word, second: Word) -> Word:
    return Word(first.text + second.text, box_of([first, second]), min(first.confidence, second.confidence))


def _typed_lines(
    page: pdfium.PdfPage, placement: PageTransform, values: list[TypedValue], language: str
) -> Iterator[Line]:
    """A field's value is a claim too: what shows is its appearance, which a program may have left as it was."""
    shown = bare = None
    for value in values:
        if value.drawn_as_typed:
            yield from value.lines()
            continue
        if shown is None or bare is None:
            shown, bare = render(page, placement.size), render(page, placement.size, annotations=False)
        x0, y0, x1, y1 = value.box
        picture = cv2.bitwise_not(cv2.absdiff(shown[y0:y1, x0:x1], bare[y0:y1, x0:x1]))
        if picture.min() == 255:
            continue
        lines = tesseract.read([np.pad(picture, 8, mode="edge")], language, "block")[0]
        words = [word for line in lines for word in line]
        seen = folded("".join(word.text for word in words))
        if (
            words
            and confidence_of(words) >= _MIN_CONTRADICTING_CONFIDENCE
            and value.text.isascii()
            and seen not in folded("".join(value.text.split()))
        ):
            yield from (
                [word._replace(box=_moved(word.box, x0 - 8, y0 - 8, placement.size)) for word in line] for line in lines
            )
        else:
            yield from value.lines()


def _moved(box: Box, x: int, y: int, size: tuple[int, int]) -> Box:
    return round_and_clip(np.add(box, (x, y, x, y)), size)


def _print_in(without_text: Pixels, content: PageContent, placement: PageTransform, typed: list[Array]) -> list[Box]:
    """Where the page still shows print when its text is taken away."""
    if not (content.pictures or content.drawings or content.annotations):
        return []
    grey = cv2.cvtColor(without_text, cv2.COLOR_RGB2GRAY) if without_text.ndim == 3 else without_text.copy()
    for x0, y0, x1, y1 in (box.round().astype(int) for box in typed):
        grey[y0:y1, x0:x1] = 255
    runs: list[Box] = list(map(tuple, text_runs(grey).tolist()))
    # Scanned print may lean, or lie on its side.
    images = [placement.box(picture.rectangle) for picture in content.pictures if picture.share > _MIN_CLIPPING_SHARE]
    images = [(0, 0, *placement.size)] if content.is_scan else images
    return runs + [
        (x0, y0, x1, y1)
        for x0, y0, x1, y1 in images
        if x0 < x1 and y0 < y1 and orientation.has_lines(grey[y0:y1, x0:x1])
    ]
