"""PAGE 2019-07-15."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from inkmill.export.markup import DECLARATION, ScanFrame, escaped, release, share
from inkmill.export.text_blocks import Block, ExportPage, Line, blocks_of, marks_of
from inkmill.page import Box

_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"
_VERTICAL = ' readingDirection="top-to-bottom" textLineOrder="right-to-left"'
_CHINESE = ' primaryLanguage="Chinese" primaryScript="Hant - Han (Traditional variant)"'
_GRAPHICS = {"logo": "logo", "signature": "signature", "seal": "stamp"}


def page_xml_page(folio: ExportPage) -> bytes:
    return "\n".join(_document(folio)).encode()


def _document(folio: ExportPage) -> Iterator[str]:
    page, frame = folio.page, ScanFrame(folio.page)
    blocks = blocks_of(page)
    yield DECLARATION
    yield (
        f'<PcGts xmlns="{_NAMESPACE}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:schemaLocation="{_NAMESPACE} {_NAMESPACE}/pagecontent.xsd">'
    )
    yield (
        f"<Metadata><Creator>inkmill {release()}</Creator><Created>{folio.created}</Created>"
        f"<LastChange>{folio.created}</LastChange></Metadata>"
    )
    (width, height), correction = frame.size, round(180 - (180 - page.rotation + page.skew) % 360, 2)
    turned = f' orientation="{correction:g}"' if correction else ""
    yield (
        f'<Page imageFilename="{escaped(folio.image)}" imageWidth="{width}" imageHeight="{height}"{turned}'
        f"{_writing(blocks[0]) if blocks else ''}>"
    )
    if blocks:
        order = (f'<RegionRefIndexed index="{at}" regionRef="b{at + 1}"/>' for at in range(len(blocks)))
        yield f'<ReadingOrder><OrderedGroup id="order">{"".join(order)}</OrderedGroup></ReadingOrder>'
    for number, block in enumerate(blocks, 1):
        yield from _region(f"b{number}", block, frame)
    for number, (kind, box) in enumerate(marks_of(page), 1):
        yield (
            f'<GraphicRegion id="m{number}" type="{_GRAPHICS.get(kind, "other")}" custom="structure {{type:{kind};}}">'
            f"{_coords(frame.box(box))}</GraphicRegion>"
        )
    yield "</Page></PcGts>\n"


def _writing(block: Block) -> str:
    return _VERTICAL * block.vertical + _CHINESE * block.classical


def _region(name: str, block: Block, frame: ScanFrame) -> Iterator[str]:
    yield f'<TextRegion id="{name}" type="{"marginalia" if block.margin else "paragraph"}"{_writing(block)}>'
    yield _coords(frame.box(block.box))
    for row, line in enumerate((part for whole in block.lines for part in _with_notes_apart(whole)), 1):
        yield from _line(f"{name}l{row}", line, frame)
    text = "&#10;".join(escaped(line.text) for line in block.lines)
    yield f"<TextEquiv><Unicode>{text}</Unicode></TextEquiv></TextRegion>"


def _with_notes_apart(line: Line) -> list[Line]:
    """PAGE has no inline notes, so each row of one is a line of its own."""
    if not any(run.note_row for run in line.runs):
        return [line]
    return [line._replace(runs=[run], box=run.box, confidence=run.confidence) for run in line.runs]


def _line(name: str, line: Line, frame: ScanFrame) -> Iterator[str]:
    facts = ' custom="structure {type:Commentary;}"' * bool(line.runs[0].note_row)
    facts += ' readingDirection="top-to-bottom"' * line.vertical
    facts += f' comments="{escaped(line.field)}"' if line.field else ""
    yield f'<TextLine id="{name}"{facts}>{_coords(frame.box(line.box))}'
    yield f'<Baseline points="{frame.baseline(line.box, line.vertical)}"/>'
    for number, run in enumerate(line.runs, 1):
        yield f'<Word id="{name}w{number}">{_coords(frame.box(run.box))}'
        for at, glyph in enumerate(run.glyphs, 1):
            readings = _readings(glyph.text or "", glyph.confidence, glyph.alternatives, glyph.alternative_confidences)
            yield f'<Glyph id="{name}w{number}g{at}">{_coords(frame.box(glyph.box))}{readings}</Glyph>'
        yield f"{_readings(run.text, run.confidence, run.alternatives)}</Word>"
    yield f"{_readings(line.text, line.confidence)}</TextLine>"


def _readings(text: str, confidence: float, others: Sequence[str] = (), chances: Sequence[float] = ()) -> str:
    return "".join(
        [
            f'<TextEquiv index="{index}"'
            + (">" if chance is None else f' conf="{share(chance)}">')
            + f"<Unicode>{escaped(reading)}</Unicode></TextEquiv>"
            for index, (reading, chance) in enumerate(zip_longest((text, *others), (confidence, *chances)))
            if reading
        ]
    )


def _coords(box: Box) -> str:
    x0, y0, x1, y1 = box
    return f'<Coords points="{x0},{y0} {x1},{y0} {x1},{y1} {x0},{y1}"/>'
