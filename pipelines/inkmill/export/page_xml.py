"""PAGE 2019-07-15."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from inkmill.export.markup import DECLARATION, ScanFrame, attributes, escaped, probability, release, xml_name
from inkmill.export.text_blocks import LITERARY_CHINESE, ExportPage, TextBlock, TextLine, blocks_of
from inkmill.page import Box

_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"
_DIRECTIONS = {"ttb": "top-to-bottom", "ltr": "left-to-right", "rtl": "right-to-left"}
_CHINESE = ' primaryLanguage="Chinese" primaryScript="Hant - Han (Traditional variant)"'
_GRAPHICS = {"logo": "logo", "signature": "signature", "seal": "stamp"}


def page_xml_page(exported: ExportPage) -> bytes:
    return "\n".join(_document(exported)).encode()


def _document(exported: ExportPage) -> Iterator[str]:
    page, frame = exported.page, ScanFrame(exported.page)
    blocks = blocks_of(page)
    yield DECLARATION
    yield (
        f'<PcGts xmlns="{_NAMESPACE}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:schemaLocation="{_NAMESPACE} {_NAMESPACE}/pagecontent.xsd">'
    )
    yield (
        f"<Metadata><Creator>inkmill {release()}</Creator><Created>{exported.created}</Created>"
        f"<LastChange>{exported.created}</LastChange></Metadata>"
    )
    width, height = frame.size
    # A heading across the top does not give the page its direction.
    writing = next((_writing(block, exported.language) for block in blocks if block.direction != "rtl"), "")
    turned = _orientation(page.rotation - page.skew)
    yield f"<Page{attributes(imageFilename=exported.image, imageWidth=width, imageHeight=height)}{turned}{writing}>"
    if blocks:
        order = (f'<RegionRefIndexed index="{at}" regionRef="b{at + 1}"/>' for at in range(len(blocks)))
        yield f'<ReadingOrder><OrderedGroup id="order">{"".join(order)}</OrderedGroup></ReadingOrder>'
    for number, block in enumerate(blocks, 1):
        yield from _region(f"b{number}", block, frame, exported)
    for number, (kind, box) in enumerate(exported.graphics, 1):
        yield _graphic(f"m{number}", kind, frame.box(box))
    yield "</Page></PcGts>\n"


def _orientation(degrees: float) -> str:
    correction = round(180 - (180 - degrees) % 360, 2)
    return f' orientation="{correction:g}"' if correction else ""


def _graphic(name: str, kind: str, box: Box) -> str:
    element, type = ("ImageRegion", None) if kind == "picture" else ("GraphicRegion", _GRAPHICS.get(kind, "other"))
    facts = attributes(id=name, type=type, custom=f"structure {{type:{xml_name(kind)};}}")
    return f"<{element}{facts}>{_coords(box)}</{element}>"


def _writing(block: TextBlock, language: str | None) -> str:
    facts = ""
    if block.direction != "ltr" or block.of_glyphs:
        order = "right-to-left" if block.direction == "ttb" else "top-to-bottom"
        facts = attributes(readingDirection=_DIRECTIONS[block.direction], textLineOrder=order)
    return facts + _CHINESE if block.language(language) == LITERARY_CHINESE else facts


def _region(name: str, block: TextBlock, frame: ScanFrame, exported: ExportPage) -> Iterator[str]:
    facts = _writing(block, exported.language)
    if block.rotation:
        facts += _orientation(exported.page.rotation + block.rotation)
    yield f'<TextRegion id="{name}" type="{"marginalia" if block.margin else "paragraph"}"{facts}>'
    yield _coords(frame.box(block.box))
    for row, line in enumerate((part for whole in block.lines for part in _with_notes_apart(whole)), 1):
        yield from _line(f"{name}l{row}", line, frame)
    text = "&#10;".join(escaped(line.text) for line in block.lines)
    yield f"<TextEquiv><Unicode>{text}</Unicode></TextEquiv></TextRegion>"


def _with_notes_apart(line: TextLine) -> list[TextLine]:
    """PAGE has no inline notes, so each row of one is a line of its own."""
    if not any(run.note_row for run in line.runs):
        return [line]
    return [line._replace(runs=[run], box=run.box, confidence=run.confidence) for run in line.runs]


def _line(name: str, line: TextLine, frame: ScanFrame) -> Iterator[str]:
    facts = attributes(
        custom="structure {type:Commentary;}" if line.runs[0].note_row else None,
        readingDirection=None if line.direction == "ltr" else _DIRECTIONS[line.direction],
        comments=line.field or None,
    )
    yield f'<TextLine id="{name}"{facts}>{_coords(frame.box(line.box))}'
    yield f'<Baseline points="{frame.baseline(line.box, line.vertical, line.rotation)}"/>'
    for number, run in enumerate(line.runs, 1):
        yield f'<Word id="{name}w{number}">{_coords(frame.box(run.box))}'
        for at, glyph in enumerate(run.glyphs, 1):
            readings = _readings(glyph.text or "", glyph.confidence, glyph.alternatives, glyph.alternative_confidences)
            yield f'<Glyph id="{name}w{number}g{at}">{_coords(frame.box(glyph.box))}{readings}</Glyph>'
        yield f"{_readings(run.text, run.confidence, run.alternatives)}</Word>"
    yield f"{_readings(line.text, line.confidence)}</TextLine>"


def _readings(text: str, confidence: float, others: Sequence[str] = (), confidences: Sequence[float] = ()) -> str:
    return "".join(
        [
            f'<TextEquiv index="{index}"'
            + (">" if score is None else f' conf="{probability(score)}">')
            + f"<Unicode>{escaped(reading)}</Unicode></TextEquiv>"
            for index, (reading, score) in enumerate(zip_longest((text, *others), (confidence, *confidences)))
            if reading
        ]
    )


def _coords(box: Box) -> str:
    x0, y0, x1, y1 = box
    return f'<Coords points="{x0},{y0} {x1},{y0} {x1},{y1} {x0},{y1}"/>'
