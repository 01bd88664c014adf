"""hOCR 1.2, as XHTML that is also valid HTML."""

from collections.abc import Iterator

from inkmill.export.markup import CSS_DIRECTIONS, DECLARATION, ScanFrame, attributes, escaped, probability, release
from inkmill.export.text_blocks import ExportPage, TextBlock, TextRun, blocks_of
from inkmill.page import Box, Region

_CAPABILITIES = "ocr_page ocr_carea ocr_par ocr_line ocr_image ocrx_word ocrx_cinfo ocrp_lang ocrp_wconf"


def hocr_page(exported: ExportPage) -> bytes:
    return "".join(_document(exported)).encode()


def _document(exported: ExportPage) -> Iterator[str]:
    page, frame = exported.page, ScanFrame(exported.page)
    yield (
        f'{DECLARATION}\n<!DOCTYPE html>\n<html xmlns="http://www.w3.org/1999/xhtml">\n<head>\n'
        '<meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>\n'
        f"<title>{escaped(page.document)}</title>\n"
        f'<meta name="ocr-system" content="inkmill {release()}"/>\n'
        f'<meta name="ocr-capabilities" content="{_CAPABILITIES}"/>\n</head>\n<body>\n'
    )
    printed = f"; lpageno {_quoted(exported.printed_number)}" if exported.printed_number else ""
    title = f"image {_quoted(exported.image)}; {_bbox((0, 0, *frame.size))}; ppageno {exported.position - 1}{printed}"
    yield f'<div class="ocr_page" id="page" title="{title}">\n'
    for number, block in enumerate(blocks_of(page), 1):
        yield from _block(f"b{number}", block, frame, exported)
    for number, (kind, box) in enumerate(exported.graphics, 1):
        facts = f'id="m{number}" data-role="{escaped(kind)}" title="{_bbox(frame.box(box))}"'
        yield f'<div class="ocr_image" {facts}></div>\n'
    yield "</div>\n</body>\n</html>\n"


def _block(name: str, block: TextBlock, frame: ScanFrame, exported: ExportPage) -> Iterator[str]:
    rotation = (exported.page.rotation + block.rotation) % 360
    facts = attributes(
        dir="rtl" if block.direction == "rtl" else None,
        style=CSS_DIRECTIONS.get(block.direction),
        lang=block.language(exported.language),
    )
    if block.margin:
        facts += ' data-role="margin"'
    box, turned = _bbox(frame.box(block.box)), f"; textangle {rotation}" if rotation else ""
    yield f'<div class="ocr_carea" id="{name}" title="{box}"{facts}><p class="ocr_par" title="{box}">\n'
    for row, line in enumerate(block.lines, 1):
        field = f' data-field="{escaped(line.field)}"' if line.field else ""
        yield f'<span class="ocr_line" id="{name}l{row}" title="{_bbox(frame.box(line.box))}{turned}"{field}>'
        yield from (_word(run, frame) for run in line.runs)
        yield "</span><br/>\n"
    yield "</p></div>\n"


def _word(run: TextRun, frame: ScanFrame) -> str:
    title = f"{_bbox(frame.box(run.box))}; x_wconf {round(100 * float(probability(run.confidence)))}"
    note = ' data-role="note"' if run.note_row else ""
    content = "".join([_character(glyph, frame) for glyph in run.glyphs]) or escaped(run.text)
    space = " " if run.spaced else ""
    return f'<span class="ocrx_word" title="{title}"{note}>{content}</span>{space}'


def _character(glyph: Region, frame: ScanFrame) -> str:
    x0, y0, x1, y1 = frame.box(glyph.box)
    title = f"x_bboxes {x0} {y0} {x1} {y1}; x_confs {100 * float(probability(glyph.confidence)):.2f}"
    others = f' data-alternatives="{" ".join(map(escaped, glyph.alternatives))}"' if glyph.alternatives else ""
    return f'<span class="ocrx_cinfo" title="{title}"{others}>{escaped(glyph.text or "")}</span>'


def _bbox(box: Box) -> str:
    return "bbox {} {} {} {}".format(*box)


def _quoted(text: str) -> str:
    return escaped('"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"')
