"""A font for invisible text, in which each character has just the place that it has on the page.

A code stands for a character together with its advance, so that unevenly spaced characters are still one string with no
gap, which readers would take for a space. Its glyph is a box over the part of the line's thickness that it covers.
"""

from __future__ import annotations

import io
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from itertools import combinations

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from inkmill.export.pdf.objects import Object, Ref, deflated, unicode_hex

EM = 1000
DESCENT = 200
MAX_CODES = 0xFFFF
_STEPS = 8
_SHAPES = {span: number for number, span in enumerate(combinations(range(_STEPS + 1), 2), 1)}
_NAME = "InkmillInvisible"
_DESCRIPTOR, _PROGRAM = Ref("font descriptor"), Ref("font program")
_MAPPED_AT_ONCE = 100
_LONGEST_CHARACTER = 128


class Font:
    """Belongs to one page, so that pages can be made apart."""

    def __init__(self, key: Hashable) -> None:
        self.ref = Ref(key)
        self._codes: dict[tuple[str, int, int], int] = {}

    def __len__(self) -> int:
        return len(self._codes)

    def code(self, text: str, advance: float, low: float = 0, high: float = 1) -> str:
        """In hexadecimal. `advance` is in ems; `low` and `high` are shares of the line's thickness."""
        first = min(round(low * _STEPS), _STEPS - 1)
        shape = _SHAPES[first, max(round(high * _STEPS), first + 1)]
        return f"{self._codes.setdefault((text, round(advance * EM), shape), len(self._codes) + 1):04x}"

    def objects(self) -> Iterator[Object]:
        glyphs, meanings = Ref((self.ref.key, "glyphs")), Ref((self.ref.key, "meanings"))
        descendant, widths = Ref((self.ref.key, "descendant")), " ".join([str(code[1]) for code in self._codes])
        yield Object(
            self.ref,
            [
                f"<</Type/Font/Subtype/Type0/BaseFont/{_NAME}/Encoding/Identity-H",
                *("/DescendantFonts[", descendant, "]/ToUnicode", meanings, ">>"),
            ],
        )
        yield Object(
            descendant,
            [
                f"<</Type/Font/Subtype/CIDFontType2/BaseFont/{_NAME}",
                "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>",
                *("/FontDescriptor", _DESCRIPTOR, "/CIDToGIDMap", glyphs, f"/W[1[{widths}]]>>"),
            ],
        )
        yield deflated(glyphs, [], bytes(2) + b"".join([shape.to_bytes(2) for _, _, shape in self._codes]))
        yield deflated(meanings, [], unicode_map(self._mappings()))
        yield from _shared_objects()

    def _mappings(self) -> Iterator[str]:
        pairs = [f"<{code:04x}> <{unicode_hex(key[0][:_LONGEST_CHARACTER])}>" for key, code in self._codes.items()]
        for start in range(0, len(pairs), _MAPPED_AT_ONCE):
            some = pairs[start : start + _MAPPED_AT_ONCE]
            yield from (f"{len(some)} beginbfchar", *some, "endbfchar")


def unicode_map(mappings: Iterable[str], code_bytes: int = 2) -> bytes:
    """A font's /ToUnicode stream."""
    rows = (
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
        "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
        "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
        f"1 begincodespacerange <{'00' * code_bytes}> <{'ff' * code_bytes}> endcodespacerange",
        *mappings,
        "endcmap CMapName currentdict /CMap defineresource pop end end",
    )
    return "\n".join(rows).encode()


@cache
def _shared_objects() -> list[Object]:
    program, ascent = _program(), EM - DESCENT
    descriptor: list[str | Ref] = [
        f"<</Type/FontDescriptor/FontName/{_NAME}/Flags 4/FontBBox[0 {-DESCENT} {EM} {ascent}]/ItalicAngle 0",
        *(f"/Ascent {ascent}/Descent {-DESCENT}/CapHeight {ascent}/StemV 80/FontFile2", _PROGRAM, ">>"),
    ]
    return [Object(_DESCRIPTOR, descriptor), deflated(_PROGRAM, [f"/Length1 {len(program)}"], program)]


def _program() -> bytes:
    """The boxes are real outlines: PDFium finds no text in empty glyphs."""
    outlines = {".notdef": TTGlyphPen(None).glyph()}
    for span, number in _SHAPES.items():
        low, high = (step * EM // _STEPS - DESCENT for step in span)
        pen = TTGlyphPen(None)
        pen.moveTo((0, low))
        for corner in ((0, high), (EM, high), (EM, low)):
            pen.lineTo(corner)
        pen.closePath()
        outlines[f"box{number}"] = pen.glyph()
    builder = FontBuilder(EM)
    builder.updateHead(created=0, modified=0)
    builder.setupGlyphOrder(list(outlines))
    builder.setupCharacterMap({})
    builder.setupGlyf(outlines)
    builder.setupHorizontalMetrics(dict.fromkeys(outlines, (EM, 0)))
    builder.setupHorizontalHeader(ascent=EM - DESCENT, descent=-DESCENT)
    builder.setupNameTable({"familyName": _NAME, "styleName": "Regular", "psName": _NAME})
    builder.setupPost(keepGlyphNames=False)
    builder.save(file := io.BytesIO())
    return file.getvalue()
