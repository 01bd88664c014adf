"""The searchable copy of a PDF is the PDF itself, with text added to its pages."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pikepdf
from pikepdf import Array, Dictionary, Name, Stream

from inkmill import tesseract
from inkmill.decode.pdf import PdfScan
from inkmill.decode.pdf_content import PageTransform
from inkmill.decode.pdf_structure import entry, inherited, members
from inkmill.errors import SetupError
from inkmill.export.pdf.font import unicode_map
from inkmill.export.pdf.objects import Object, numbers
from inkmill.export.pdf.pages import text_page
from inkmill.export.text_blocks import TextLine, lines_of
from inkmill.lines import rotated_lines
from inkmill.page import Page
from inkmill.words import regions_of

_MAX_NESTING = 15
_REPLACEMENT_TEXT = re.compile(rb"/ActualText\b")


class Original(NamedTuple):
    """Says that the next page of a volume only holds the text for this page of a PDF."""

    source: Hashable
    page_index: int
    rotation: int = 0
    """By which the page is to be shown."""
    matrix: tuple[float, ...] = ()
    """From the page of text onto this one."""
    mute: bool = False
    """The page's own text is wrong, or is repeated in the new."""
    shows_text: bool = False
    failure: str | None = None
    """Why the page has no text."""


def text_for_original(source: Hashable, key: Hashable, page: Page, scan: PdfScan) -> Iterator[Original | Object]:
    content = scan.content
    points = content.size[::-1] if page.rotation % 180 else content.size
    rotation = (content.rotation + page.rotation) % 360
    # The page of text has its origin at the bottom.
    upwards = np.array([[1, 0, 0], [0, -1, points[1]], [0, 0, 1]])
    matrix = np.linalg.inv(PageTransform(content.bounds, rotation, points).transform) @ upwards  # type: ignore[arg-type]
    lines, mute = _text_to_add(page, scan)
    yield Original(source, scan.index, rotation, tuple(matrix[:2].T.ravel().tolist()), mute, content.shown_texts > 0)
    yield from text_page(key, page, lines, points)


def _text_to_add(page: Page, scan: PdfScan) -> tuple[list[TextLine], bool]:
    """The lines that the page lacks, and whether its own text has to go. If so, it lacks them all."""
    claimed, typed = (list(map(_letters, lines)) for lines in scan.claimed_text())
    lines = lines_of(page)
    is_whole = page.status == "blank" or any(region.kind == "line" for region in page.regions)
    is_unchecked = bool(claimed and scan.content.shown_texts) and "text" not in (page.details or {})
    if is_unchecked and not _can_check_text():
        is_whole = False
    elif is_unchecked and (layer := scan.text_layer()):
        # Only `print` has the page's own text among its results.
        shown = lines_of(replace(page, regions=regions_of(rotated_lines(layer.lines, scan.size, page.rotation))))
        known = "".join(_letters(line.text) for line in shown)
        lines = shown + [line for line in lines if _letters(line.text) not in known and not _lies_on(line, shown)]
        is_whole = is_whole or not layer.pictures
    # A field keeps its own text.
    lines = _without(lines, typed)
    if not is_whole or not Counter(claimed) - Counter(_letters(line.text) for line in lines):
        return _without(lines, claimed), False
    # Readers break lines in different places.
    if "".join(claimed) == "".join(_letters(line.text) for line in lines):
        return [], False
    return lines, True


def _can_check_text() -> bool:
    """A machine that only reads books need not have Tesseract."""
    try:
        tesseract.require()
    except SetupError:
        return False
    return True


def _letters(text: str) -> str:
    return "".join(text.split())


def _lies_on(line: TextLine, others: list[TextLine]) -> bool:
    x, y = (line.box[0] + line.box[2]) / 2, (line.box[1] + line.box[3]) / 2
    return any(
        x0 <= x <= x1 and y0 <= y <= y1 for other in others for x0, y0, x1, y1 in (run.box for run in other.runs)
    )


def _without(lines: list[TextLine], texts: list[str]) -> list[TextLine]:
    """Each of `texts` cancels one line."""
    left, kept = Counter(texts), []
    for line in lines:
        left[text := _letters(line.text)] -= 1
        if left[text] < 0:
            kept.append(line)
    return kept


class PdfEditor:
    """Changes the pages of one open PDF, in memory."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self.pdf = pdf
        self._muted: dict[tuple[tuple[int, int], bool], Any] = {}
        self._blank_maps: dict[int, Stream] = {}
        _unsign(pdf)

    def apply(self, original: Original, text: pikepdf.Page) -> None:
        page = self.pdf.pages[original.page_index]
        if original.failure:
            self._note(page, f"This page could not be read. {original.failure}")
            return
        page.obj.Rotate = original.rotation
        resources, contents = _copy(inherited(page.obj, "/Resources")), members(page.obj.get("/Contents"))
        if original.mute:
            resources = self._muted_resources(resources, original.shows_text, 0)
            contents = [self._without_replacement_text(stream) for stream in contents]
        if len(text.obj.Resources.Font):
            resources.XObject = forms = _copy(resources.get("/XObject"))
            name = next(name for number in range(len(forms) + 1) if (name := f"/Text{number}") not in forms)
            forms[name] = self.pdf.copy_foreign(text.as_form_xobject())
            # First, since the page's own drawing need not leave the graphics state as it found it.
            contents.insert(0, Stream(self.pdf, f"q {numbers(original.matrix)} cm {name} Do Q\n".encode()))
        page.obj.Resources, page.obj.Contents = resources, Array(contents)

    def _note(self, page: pikepdf.Page, text: str) -> None:
        left, _, _, top = map(float, page.cropbox)
        note = Dictionary(Type=Name.Annot, Subtype=Name.Text, Contents=text, Rect=[left, top - 24, left + 24, top])
        page.obj.Annots = Array([*members(page.obj.get("/Annots")), self.pdf.make_indirect(note)])

    def _muted_resources(self, resources: Any, shown: bool, depth: int) -> Dictionary:
        """A copy in which every glyph of every font stands for a space. The page looks as it did."""
        resources = _copy(resources)
        for kind in ("/Font", "/XObject"):
            if isinstance(listed := resources.get(kind), Dictionary):
                resources[kind] = Dictionary(
                    {
                        name: self._muted_resource(each, shown, depth)
                        for name, each in listed.items()
                        if each is not None
                    }
                )
        return resources

    def _muted_resource(self, resource: Any, shown: bool, depth: int) -> Any:
        is_form = isinstance(resource, Stream) and resource.get("/Subtype") == "/Form" and depth < _MAX_NESTING
        if not is_form and (not isinstance(resource, Dictionary) or (shown and _is_drawn_by_its_map(resource))):
            return resource
        if resource.is_indirect and (resource.objgen, shown) in self._muted:
            return self._muted[resource.objgen, shown]
        muted = (
            self._without_replacement_text(resource, always_copy=True)
            if is_form
            else self.pdf.make_indirect(_copy(resource))
        )
        self._muted[resource.objgen, shown] = muted
        if not is_form:
            muted.ToUnicode = self._blank_map(2 if resource.get("/Subtype") == "/Type0" else 1)
        elif "/Resources" in resource:
            muted.Resources = self._muted_resources(resource.Resources, shown, depth + 1)
        return muted

    def _without_replacement_text(self, stream: Stream, always_copy: bool = False) -> Stream:
        """Marked content may name its own text, past the fonts' maps."""
        content, found = _REPLACEMENT_TEXT.subn(
            b"/FormerText", stream.read_bytes(pikepdf.StreamDecodeLevel.specialized)
        )
        if not found and not always_copy:
            return stream
        keys = {
            key: value
            for key, value in stream.items()
            if key not in ("/Length", "/Filter", "/DecodeParms") and value is not None
        }
        return Stream(self.pdf, content, Dictionary(keys))

    def _blank_map(self, code_bytes: int) -> Stream:
        if code_bytes not in self._blank_maps:
            prefixes = [""] if code_bytes == 1 else [f"{high:02x}" for high in range(256)]
            ranges = [f"1 beginbfrange\n<{high}00> <{high}ff> [{'<0020> ' * 256}]\nendbfrange" for high in prefixes]
            self._blank_maps[code_bytes] = Stream(self.pdf, unicode_map(ranges, code_bytes))
        return self._blank_maps[code_bytes]


def _unsign(pdf: pikepdf.Pdf) -> None:
    """Any change breaks a signature, and readers would call the copy forged. Its appearance stays, as a stamp."""
    fields = [field for field in pdf.acroform.fields if inherited(field.obj, "/FT") == "/Sig"]
    if any(entry(inherited(field.obj, "/V"), "/ByteRange") is not None for field in fields):
        widgets = [widget.obj for field in fields for widget in pdf.acroform.get_annotations_for_field(field)]
        pdf.acroform.disable_digital_signatures()
        for widget in widgets:
            if "/AP" in widget:
                widget.Subtype = Name.Stamp


def _is_drawn_by_its_map(font: Dictionary) -> bool:
    """For a font that is not embedded and has no standard codes, readers find the glyphs through their characters."""
    return any(
        entry(descendant, "/CIDSystemInfo", "/Ordering") == "Identity"
        and all(entry(descendant, "/FontDescriptor", key) is None for key in ("/FontFile2", "/FontFile3"))
        for descendant in members(font.get("/DescendantFonts"))
    )


def _copy(dictionary: Any) -> Dictionary:
    """Other pages may share it."""
    pairs = dictionary.items() if isinstance(dictionary, Dictionary) else ()
    return Dictionary({key: value for key, value in pairs if value is not None})
