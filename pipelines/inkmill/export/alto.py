"""ALTO 4.3, which is also valid as 4.4."""

from collections.abc import Iterator
from itertools import zip_longest

from inkmill.export.markup import DECLARATION, ScanFrame, attributes, escaped, probability, release, xml_name
from inkmill.export.text_blocks import ExportPage, TextBlock, TextRun, blocks_of
from inkmill.page import Box, Region

_NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"
_MAX_VARIANT_LENGTH = 3


def alto_page(exported: ExportPage) -> bytes:
    return "\n".join(_document(exported)).encode()


def _document(exported: ExportPage) -> Iterator[str]:
    page, frame = exported.page, ScanFrame(exported.page)
    blocks, graphics = blocks_of(page), exported.graphics
    fields = dict.fromkeys(line.field for block in blocks for line in block.lines if line.field)
    field_tags = {name: f"field{number}" for number, name in enumerate(fields, 1)}
    yield DECLARATION
    yield (
        f'<alto xmlns="{_NAMESPACE}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:schemaLocation="{_NAMESPACE} http://www.loc.gov/standards/alto/v4/alto-4-3.xsd">'
    )
    yield (
        "<Description><MeasurementUnit>pixel</MeasurementUnit>"
        f"<sourceImageInformation><fileName>{escaped(exported.image)}</fileName>"
        f"<documentIdentifier>{escaped(page.document)}</documentIdentifier></sourceImageInformation>"
        f'<Processing ID="recognition"><processingDateTime>{exported.created}</processingDateTime><processingSoftware>'
        f"<softwareName>inkmill</softwareName><softwareVersion>{release()}</softwareVersion>"
        "</processingSoftware></Processing></Description>"
    )
    yield "<Tags>"
    kinds = dict.fromkeys(["margin", *sorted(xml_name(graphic.kind) for graphic in graphics)])
    yield from (f'<LayoutTag ID="{kind}" LABEL="{kind}"/>' for kind in kinds)
    yield '<StructureTag ID="note" LABEL="note"/>'
    yield from (f'<OtherTag ID="{tag}" TYPE="field" LABEL="{escaped(name)}"/>' for name, tag in field_tags.items())
    yield "</Tags>"
    if blocks:
        order = (f'<ElementRef ID="order{number}" REF="b{number}"/>' for number in range(1, len(blocks) + 1))
        yield f'<ReadingOrder><OrderedGroup ID="order">{"".join(order)}</OrderedGroup></ReadingOrder>'
    width, height = frame.size
    printed = attributes(PRINTED_IMG_NR=exported.printed_number)
    confidence = "" if page.confidence is None else f' PC="{probability(page.confidence)}"'
    yield (
        f'<Layout><Page ID="page" PHYSICAL_IMG_NR="{exported.position}"{printed} '
        f'WIDTH="{width}" HEIGHT="{height}"{confidence}>'
    )
    yield f"<PrintSpace {_place((0, 0, width, height))}>"
    for number, block in enumerate(blocks, 1):
        yield from _block(f"b{number}", block, frame, exported, field_tags)
    for number, (kind, box) in enumerate(graphics, 1):
        yield f'<GraphicalElement ID="m{number}" TAGREFS="{xml_name(kind)}" {_place(frame.box(box))}/>'
    yield "</PrintSpace></Page></Layout></alto>\n"


def _block(
    name: str, block: TextBlock, frame: ScanFrame, exported: ExportPage, field_tags: dict[str, str]
) -> Iterator[str]:
    direction = attributes(BASEDIRECTION=block.direction if block.direction != "ltr" or block.of_glyphs else None)
    facts = attributes(
        TAGREFS="margin" if block.margin else None,
        LANG=block.language(exported.language),
        ROTATION=(exported.page.rotation + block.rotation) % 360 or None,
    )
    yield f'<TextBlock ID="{name}" {_place(frame.box(block.box))}{direction}{facts}>'
    for row, line in enumerate(block.lines, 1):
        tag = f' TAGREFS="{field_tags[line.field]}"' if line.field else ""
        x0, y0, x1, y1 = box = frame.box(line.box)
        baseline = frame.baseline(line.box, line.vertical, line.rotation)
        yield (
            f'<TextLine ID="{name}l{row}" {_place(box)} BASELINE="{baseline}"'
            f'{direction}{tag}><Shape><Polygon POINTS="{x0},{y0} {x1},{y0} {x1},{y1} {x0},{y1}"/></Shape>'
        )
        for number, run in enumerate(line.runs, 1):
            yield from _string(f"{name}l{row}s{number}", run, frame)
        yield "</TextLine>"
    yield "</TextBlock>"


def _string(name: str, run: TextRun, frame: ScanFrame) -> Iterator[str]:
    note = ' TAGREFS="note"' if run.note_row else ""
    yield (
        f'<String ID="{name}" CONTENT="{escaped(run.text)}" {_place(frame.box(run.box))} '
        f'WC="{probability(run.confidence)}"{note}>'
    )
    yield from (f"<ALTERNATIVE>{escaped(other)}</ALTERNATIVE>" for other in run.alternatives)
    yield from (_glyph(glyph, frame) for glyph in run.glyphs)
    yield "</String><SP/>" if run.spaced else "</String>"


def _glyph(glyph: Region, frame: ScanFrame) -> str:
    """A glyph holds one code point. Those of a longer character each get the box of the whole."""
    variants = "".join(
        [
            f'<Variant CONTENT="{escaped(other)}"'
            + ("/>" if confidence is None else f' VC="{probability(confidence)}"/>')
            for other, confidence in zip_longest(glyph.alternatives, glyph.alternative_confidences)
            if other and len(other) <= _MAX_VARIANT_LENGTH
        ]
    )
    facts, text = f'{_place(frame.box(glyph.box))} GC="{probability(glyph.confidence)}"', glyph.text or ""
    first = f'<Glyph CONTENT="{escaped(text[0])}" {facts}>{variants}</Glyph>'
    return first + "".join([f'<Glyph CONTENT="{escaped(part)}" {facts}/>' for part in text[1:]])


def _place(box: Box) -> str:
    x0, y0, x1, y1 = box
    return f'HPOS="{x0}" VPOS="{y0}" WIDTH="{x1 - x0}" HEIGHT="{y1 - y0}"'
