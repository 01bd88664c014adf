"""Whether a page still looks as it did in each revision of its PDF that was signed."""

import io
from collections.abc import Iterator

import cv2
import pikepdf

from inkmill.decode.pdf import PdfDocument, PdfScan
from inkmill.decode.pdf_content import render
from inkmill.decode.pdf_structure import FileView, inherited, members
from inkmill.errors import PageError
from inkmill.signatures.pdf_fields import Rectangle, rectangle_of, signature_fields
from inkmill.vision.arrays import Pixels

_SIDE = 900
_MIN_GREY_CHANGE, _MIN_CHANGED_PIXELS = 24, 2
_MAX_COVERED_INK = 0.03
_MAX_REVISIONS = 40


def change_after_signing(scan: PdfScan) -> str | None:
    """What differs from the first signed revision that differs, if any does. The digests must be intact."""
    document = scan.document
    signed = sorted({field.signed_bytes for field in signature_fields(document) if field.signed_bytes})
    earlier = [length for length in signed if length < document.file_size]
    if not earlier:
        return None
    if len(earlier) > _MAX_REVISIONS:
        return f"it has more than {_MAX_REVISIONS} signed revisions, too many to compare"
    width, height = (max(1, round(side * _SIDE / max(scan.size))) for side in scan.size)
    with document.page(scan.index) as page:
        now = render(page, (width, height))
    for length in earlier:
        try:
            with document.reading():
                revision = PdfDocument(io.BufferedReader(FileView(document.file, length)))
        except PageError:
            return "the revision that was signed cannot be opened"
        with document.reading(), revision:
            if len(revision) != len(document):
                return f"it had {len(revision)} pages when it was signed, and has {len(document)}"
            with revision.page(scan.index) as page:
                then = render(page, (width, height))
            changed = cv2.absdiff(now, then) > _MIN_GREY_CHANGE
            if changed.any() and length < signed[-1]:
                for area in _left_to_later_signers(scan, revision, length, then):
                    changed[area] = False
        if changed.sum() >= _MIN_CHANGED_PIXELS:
            return f"page {scan.index + 1} looks different from the revision that was signed"
    return None


def _left_to_later_signers(
    scan: PdfScan, revision: PdfDocument, length: int, then: Pixels
) -> Iterator[tuple[slice, slice]]:
    """Fields that were empty, and later signatures that cover no print."""

    def area(rectangle: Rectangle) -> tuple[slice, slice]:
        x0, y0, x1, y1 = (round(edge * len(then) / scan.size[1]) for edge in scan.box(rectangle))
        return slice(max(y0 - 2, 0), y1 + 2), slice(max(x0 - 2, 0), x1 + 2)

    for widget in members(revision.page_object(scan.index).get("/Annots")):
        is_field = isinstance(widget, pikepdf.Dictionary) and widget.get("/Subtype") == "/Widget"
        if is_field and inherited(widget, "/V") in (None, "", "/Off") and (rectangle := rectangle_of(widget)):
            yield area(rectangle)
    for field in signature_fields(scan.document):
        if field.page == scan.index and field.signed_bytes > length and field.rectangle:
            ink = then[area(field.rectangle)] < 128
            # The rule that it is signed on is no print.
            if ink.size and ink[ink.mean(1) < 0.5].sum() < _MAX_COVERED_INK * ink.size:
                yield area(field.rectangle)
