"""TEI P5: a volume's text, line by line, tied to zones on its facsimile."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from inkmill.export.collation import collation_of
from inkmill.export.markup import (
    CSS_DIRECTIONS,
    DECLARATION,
    ScanFrame,
    attributes,
    escaped,
    probability,
    release,
    xml_name,
)
from inkmill.export.spacing import Blanks, blanks_of
from inkmill.export.text_blocks import ExportPage, TextBlock, TextLine, blocks_of
from inkmill.page import UNREADABLE, Box
from inkmill.words import enclosing

_MIN_CLEAR_CONFIDENCE = 0.8


class TeiPage(NamedTuple):
    surface: str
    text: str
    witnesses: Sequence[str]
    """The names of the other texts whose readings it gives."""


def tei_page(exported: ExportPage, image_url: str) -> TeiPage:
    return _PageEncoder(exported).encode(image_url)


def tei_volume(title: str, pages: Iterable[TeiPage]) -> Iterator[str]:
    """`pages` is read three times, so that no volume is ever in memory."""
    witnesses = sorted({name for page in pages for name in page.witnesses})
    yield f'{DECLARATION}\n<TEI xmlns="http://www.tei-c.org/ns/1.0">\n'
    yield from _header(escaped(title), witnesses)
    yield "<facsimile>\n"
    yield from (page.surface for page in pages)
    yield '</facsimile>\n<text><body><div type="volume">\n'
    yield from (page.text for page in pages)
    yield "</div></body></text>\n</TEI>\n"


def _header(title: str, witnesses: Sequence[str]) -> Iterator[str]:
    yield (
        f"<teiHeader>\n<fileDesc>\n<titleStmt><title>{title}</title></titleStmt>\n"
        "<publicationStmt><p>Transcribed from scans by optical character recognition.</p></publicationStmt>\n"
        f'<sourceDesc><listWit>\n<witness xml:id="scan">{title}</witness>\n'
    )
    yield from (f'<witness xml:id="{_witness_id(name)}">{escaped(name)}</witness>\n' for name in witnesses)
    version = ".".join(release().split(".")[:3]).partition("+")[0]
    yield (
        "</listWit></sourceDesc>\n</fileDesc>\n<encodingDesc>\n"
        f'<appInfo><application ident="inkmill" version="{version}"><label>inkmill</label></application></appInfo>\n'
        "<editorialDecl><p>Characters stand as printed, and none is normalised. One that was read with a confidence "
        f"below {_MIN_CLEAR_CONFIDENCE} is marked as unclear.</p></editorialDecl>\n"
        '<variantEncoding method="parallel-segmentation" location="internal"/>\n</encodingDesc>\n</teiHeader>\n'
    )


def _witness_id(name: str) -> str:
    """The same in every volume, and valid as an XML name whatever the text is called."""
    return f"text-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


class _PageEncoder:
    def __init__(self, exported: ExportPage) -> None:
        self._exported, self._frame, self._id = exported, ScanFrame(exported.page), f"p{exported.position}"
        self._zones: list[str] = []
        self._witnesses: set[str] = set()

    def encode(self, image_url: str) -> TeiPage:
        page, number = self._exported.page, self._exported.printed_number or self._exported.position
        text = [f"<pb{attributes(n=number, facs=f'#{self._id}')}/>\n"]
        bounds = size = ""
        if page.status == "failed":
            text.append(f'<gap reason="failed" quantity="1" unit="page"><desc>{escaped(page.error or "")}</desc></gap>')
        else:
            width, height = self._frame.size
            bounds, size = _bounds((0, 0, width, height)), attributes(width=f"{width}px", height=f"{height}px")
            text += self._content()
        graphic = f'<graphic url="{escaped(image_url)}"{size}/>'
        surface = f'<surface xml:id="{self._id}"{attributes(n=number)}{bounds}>{graphic}\n{"".join(self._zones)}'
        return TeiPage(f"{surface}</surface>\n", "".join(text), sorted(self._witnesses))

    def _content(self) -> Iterator[str]:
        page = self._exported.page
        blocks = blocks_of(page)
        blanks = iter(blanks_of([line for block in blocks for line in block.lines], page.skew))
        for block in blocks:
            yield from self._block(block, blanks)
        for kind, box in self._exported.graphics:
            if kind == "unread_ink":
                yield f'<gap reason="unread" facs="{self._zone(kind, box)}"/>\n'
            else:
                yield f"<figure{attributes(type=xml_name(kind), facs=self._zone(kind, box))}/>\n"

    def _block(self, block: TextBlock, blanks: Iterator[Blanks]) -> Iterator[str]:
        field = block.lines[0].field
        element = "fw" if block.margin else "ab"
        facts = {
            "xml:lang": block.language(self._exported.language),
            "place": "margin" if block.margin else None,
            "type": "field" if field else None,
            "n": field,
            "style": CSS_DIRECTIONS.get(block.direction),
            "facs": self._zone("margin" if block.margin else "block", block.box),
        }
        yield f"<{element}{attributes(**facts)}>"
        for line in block.lines:
            # `break="no"` tells a reader that the line end before it is no space between words.
            joined = "no" if block.of_glyphs and facts["xml:lang"] else None
            yield f"\n<lb{attributes(**{'facs': self._zone('line', line.box), 'break': joined})}/>"
            yield from self._line(line, next(blanks))
        yield f"\n</{element}>\n"

    def _line(self, line: TextLine, blanks: Blanks) -> Iterator[str]:
        for in_note, group in groupby(range(len(line.runs)), lambda at: bool(line.runs[at].note_row)):
            numbers = list(group)
            yield _space(blanks.pop((numbers[0], 0), 0))
            if in_note:
                zone = self._zone("note", enclosing(line.runs[number].box for number in numbers))
                yield f'<note place="inline" facs="{zone}">'
            for number in numbers:
                if number > numbers[0] and line.runs[number].note_row != line.runs[number - 1].note_row:
                    yield f'<milestone unit="row" n="{line.runs[number].note_row}"/>'
                yield from self._run(line, number, blanks)
            if in_note:
                yield "</note>"

    def _run(self, line: TextLine, number: int, blanks: Blanks) -> Iterator[str]:
        run = line.runs[number]
        if not run.glyphs:
            yield _space(blanks.get((number, 0), 0)) + self._reading(run.text, run.confidence, run.box, "word")
        for index, glyph in enumerate(run.glyphs):
            yield _space(blanks.get((number, index), 0))
            reading = self._reading(glyph.text or "", glyph.confidence, glyph.box, "glyph")
            collation = collation_of(glyph)
            if collation.reading is not None:
                reading = self._variant(reading, collation.reading, collation.text, glyph.box)
            yield reading
            if collation.added:
                yield self._variant("", collation.added, collation.text, glyph.box)
        if run.spaced:
            yield " "

    def _reading(self, text: str, confidence: float, box: Box, kind: str) -> str:
        if text == UNREADABLE:
            return f'<gap reason="illegible" quantity="1" unit="char" facs="{self._zone(kind, box)}"/>'
        if round(confidence, 4) < _MIN_CLEAR_CONFIDENCE:
            return f'<unclear cert="{probability(confidence)}" facs="{self._zone(kind, box)}">{escaped(text)}</unclear>'
        return escaped(text)

    def _variant(self, lemma: str, reading: str, witness: str, box: Box) -> str:
        self._witnesses.add(witness)
        return (
            f'<app facs="{self._zone("variant", box)}"><lem wit="#scan">{lemma}</lem>'
            f'<rdg wit="#{_witness_id(witness)}">{escaped(reading)}</rdg></app>'
        )

    def _zone(self, kind: str, box: Box) -> str:
        """Adds a zone to the surface, and returns the pointer to it."""
        name = f"{self._id}-z{len(self._zones) + 1}"
        self._zones.append(f'<zone xml:id="{name}"{attributes(type=xml_name(kind))}{_bounds(self._frame.box(box))}/>\n')
        return f"#{name}"


def _space(places: int) -> str:
    return f'<space quantity="{places}" unit="char"/>' if places else ""


def _bounds(box: Box) -> str:
    return ' ulx="{}" uly="{}" lrx="{}" lry="{}"'.format(*box)
