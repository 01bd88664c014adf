"""hOCR 1.2, as XHTML that is also valid HTML."""

from collections.abc import Iterator

from inkmill.export.markup import CLASSICAL, DECLARATION, ScanFrame, escaped, release, share
from inkmill.export.text_blocks import Block, ExportPage, Run, blocks_of, marks_of
from inkmill.page import Box, Region

_CAPABILITIES = "ocr_page ocr_carea ocr_par ocr_line ocr_image ocrx_word ocrx_cinfo ocrp_lang ocrp_wconf"


def hocr_page(folio: ExportPage) -> bytes:
    return "".join(_document(folio)).encode()


def _document(folio: ExportPage) -> Iterator[str]:
    page, frame = folio.page, ScanFrame(folio.page)
    yield (
        f'{DECLARATION}\n<!DOCTYPE html>\n<html xmlns="http://www.w3.org/1999/xhtml">\n<head>\n'
        '<meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>\n'
        f"<title>{escaped(page.document)}</title>\n"
        f'<meta name="ocr-system" content="inkmill {release()}"/>\n'
        f'<meta name="ocr-capabilities" content="{_CAPABILITIES}"/>\n</head>\n<body>\n'
    )
    printed = f"; lpageno {_quoted(folio.label)}" if folio.label else ""
    title = f"image {_quoted(folio.image)}; {_bbox((0, 0, *frame.size))}; ppageno {folio.position - 1}{printed}"
    yield f'<div class="ocr_page" id="page" title="{title}">\n'
    for number, block in enumerate(blocks_of(page), 1):
        yield from _block(f"b{number}", block, frame, page.rotation)
    for number, (kind, box) in enumerate(marks_of(page), 1):
        yield f'<div class="ocr_image" id="m{number}" data-role="{kind}" title="{_bbox(frame.box(box))}"></div>\n'
    yield "</div>\n</body>\n</html>\n"


def _block(name: str, block: Block, frame: ScanFrame, rotation: int) -> Iterator[str]:
    facts = ' style="writing-mode: vertical-rl"' * block.vertical + f' lang="{CLASSICAL}"' * block.classical
    facts += ' data-role="margin"' * block.margin
    box, turned = _bbox(frame.box(block.box)), f"; textangle {rotation}" if rotation else ""
    yield f'<div class="ocr_carea" id="{name}" title="{box}"{facts}><p class="ocr_par" title="{box}">\n'
    for row, line in enumerate(block.lines, 1):
        field = f' data-field="{escaped(line.field)}"' if line.field else ""
        yield f'<span class="ocr_line" id="{name}l{row}" title="{_bbox(frame.box(line.box))}{turned}"{field}>'
        yield from (_word(run, frame) + " " * run.spaced for run in line.runs)
        yield "</span><br/>\n"
    yield "</p></div>\n"


def _word(run: Run, frame: ScanFrame) -> str:
    title = f"{_bbox(frame.box(run.box))}; x_wconf {round(100 * float(share(run.confidence)))}"
    note = ' data-role="note"' if run.note_row else ""
    content = "".join([_character(glyph, frame) for glyph in run.glyphs]) or escaped(run.text)
    return f'<span class="ocrx_word" title="{title}"{note}>{content}</span>'


def _character(glyph: Region, frame: ScanFrame) -> str:
    x0, y0, x1, y1 = frame.box(glyph.box)
    title = f"x_bboxes {x0} {y0} {x1} {y1}; x_confs {100 * float(share(glyph.confidence)):.2f}"
    others = f' data-alternatives="{" ".join(map(escaped, glyph.alternatives))}"' if glyph.alternatives else ""
    return f'<span class="ocrx_cinfo" title="{title}"{others}>{escaped(glyph.text or "")}</span>'


def _bbox(box: Box) -> str:
    return "bbox {} {} {} {}".format(*box)


def _quoted(text: str) -> str:
    return escaped('"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"')
