"""ALTO 4.3, which is also valid as 4.4."""

from collections.abc import Iterator
from itertools import zip_longest

from inkmill.export.markup import CLASSICAL, DECLARATION, ScanFrame, escaped, release, share
from inkmill.export.text_blocks import Block, ExportPage, Run, blocks_of, marks_of
from inkmill.page import Box, Region

_NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"
_LONGEST_VARIANT = 3


def alto_page(folio: ExportPage) -> bytes:
    return "\n".join(_document(folio)).encode()


def _document(folio: ExportPage) -> Iterator[str]:
    page, frame = folio.page, ScanFrame(folio.page)
    blocks, marks = blocks_of(page), list(marks_of(page))
    fields = dict.fromkeys(line.field for block in blocks for line in block.lines if line.field)
    field_tags = {name: f"field{number}" for number, name in enumerate(fields, 1)}
    yield DECLARATION
    yield (
        f'<alto xmlns="{_NAMESPACE}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:schemaLocation="{_NAMESPACE} http://www.loc.gov/standards/alto/v4/alto-4-3.xsd">'
    )
    yield (
        "<Description><MeasurementUnit>pixel</MeasurementUnit>"
        f"<sourceImageInformation><fileName>{escaped(folio.image)}</fileName>"
        f"<documentIdentifier>{escaped(page.document)}</documentIdentifier></sourceImageInformation>"
        f'<Processing ID="recognition"><processingDateTime>{folio.created}</processingDateTime><processingSoftware>'
        f"<softwareName>inkmill</softwareName><softwareVersion>{release()}</softwareVersion>"
        "</processingSoftware></Processing></Description>"
    )
    yield "<Tags>"
    yield from (f'<LayoutTag ID="{kind}" LABEL="{kind}"/>' for kind in ("margin", *sorted(dict(marks))))
    yield '<StructureTag ID="note" LABEL="note"/>'
    yield from (f'<OtherTag ID="{tag}" TYPE="field" LABEL="{escaped(name)}"/>' for name, tag in field_tags.items())
    yield "</Tags>"
    if blocks:
        order = (f'<ElementRef ID="order{number}" REF="b{number}"/>' for number in range(1, len(blocks) + 1))
        yield f'<ReadingOrder><OrderedGroup ID="order">{"".join(order)}</OrderedGroup></ReadingOrder>'
    width, height = frame.size
    printed = f' PRINTED_IMG_NR="{escaped(folio.label)}"' if folio.label else ""
    confidence = "" if page.confidence is None else f' PC="{share(page.confidence)}"'
    yield (
        f'<Layout><Page ID="page" PHYSICAL_IMG_NR="{folio.position}"{printed} '
        f'WIDTH="{width}" HEIGHT="{height}"{confidence}>'
    )
    yield f"<PrintSpace {_place((0, 0, width, height))}>"
    for number, block in enumerate(blocks, 1):
        yield from _block(f"b{number}", block, frame, page.rotation, field_tags)
    for number, (kind, box) in enumerate(marks, 1):
        yield f'<GraphicalElement ID="m{number}" TAGREFS="{kind}" {_place(frame.box(box))}/>'
    yield "</PrintSpace></Page></Layout></alto>\n"


def _block(name: str, block: Block, frame: ScanFrame, rotation: int, field_tags: dict[str, str]) -> Iterator[str]:
    direction = ' BASEDIRECTION="ttb"' * block.vertical
    facts = ' TAGREFS="margin"' * block.margin + f' LANG="{CLASSICAL}"' * block.classical
    turned = f' ROTATION="{rotation}"' if rotation else ""
    yield f'<TextBlock ID="{name}" {_place(frame.box(block.box))}{direction}{facts}{turned}>'
    for row, line in enumerate(block.lines, 1):
        tag = f' TAGREFS="{field_tags[line.field]}"' if line.field else ""
        x0, y0, x1, y1 = box = frame.box(line.box)
        yield (
            f'<TextLine ID="{name}l{row}" {_place(box)} BASELINE="{frame.baseline(line.box, line.vertical)}"'
            f'{direction}{tag}><Shape><Polygon POINTS="{x0},{y0} {x1},{y0} {x1},{y1} {x0},{y1}"/></Shape>'
        )
        for number, run in enumerate(line.runs, 1):
            yield from _string(f"{name}l{row}s{number}", run, frame)
        yield "</TextLine>"
    yield "</TextBlock>"


def _string(name: str, run: Run, frame: ScanFrame) -> Iterator[str]:
    note = ' TAGREFS="note"' if run.note_row else ""
    yield (
        f'<String ID="{name}" CONTENT="{escaped(run.text)}" {_place(frame.box(run.box))} '
        f'WC="{share(run.confidence)}"{note}>'
    )
    yield from (f"<ALTERNATIVE>{escaped(other)}</ALTERNATIVE>" for other in run.alternatives)
    yield from (_glyph(glyph, frame) for glyph in run.glyphs)
    yield "</String><SP/>" if run.spaced else "</String>"


def _glyph(glyph: Region, frame: ScanFrame) -> str:
    """A glyph holds one code point. Those of a longer character each get the box of the whole."""
    variants = "".join(
        [
            f'<Variant CONTENT="{escaped(other)}"' + ("/>" if chance is None else f' VC="{share(chance)}"/>')
            for other, chance in zip_longest(glyph.alternatives, glyph.alternative_confidences)
            if other and len(other) <= _LONGEST_VARIANT
        ]
    )
    facts, text = f'{_place(frame.box(glyph.box))} GC="{share(glyph.confidence)}"', glyph.text or ""
    first = f'<Glyph CONTENT="{escaped(text[0])}" {facts}>{variants}</Glyph>'
    return first + "".join([f'<Glyph CONTENT="{escaped(part)}" {facts}/>' for part in text[1:]])


def _place(box: Box) -> str:
    x0, y0, x1, y1 = box
    return f'HPOS="{x0}" VPOS="{y0}" WIDTH="{x1 - x0}" HEIGHT="{y1 - y0}"'
