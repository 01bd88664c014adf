"""Whether all that a PDF page draws is there. PDFium draws what it can of a damaged stream, and says nothing."""

from __future__ import annotations

import re
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import pikepdf
from pikepdf import Array, Dictionary, Name, Stream

from inkmill.decode.document import check_size
from inkmill.decode.pdf_codecs import CODECS, DamageError
from inkmill.decode.pdf_structure import entry, inherited, members
from inkmill.errors import PageError

MAX_STREAM_BYTES = 512 << 20
MAX_IMAGE_BYTES = 4 << 30
"""An image's are only counted, not kept."""
_DRAWN = re.compile(rb"(/[^\s/\[\]<>()%]*)\s+Do\b")
# NUL is white space to a reader, and some copiers pad a finished drawing with it. An inline image may hold any bytes.
_OVERWRITTEN = re.compile(rb"(?<!\0)(?<!Q\s)(?<!Q\s\s)(?<!Q)\0{32}")
_INLINE_IMAGE = re.compile(rb"\bBI\s*/.{1,4000}?\bID\s", re.DOTALL)
_ABBREVIATIONS = {"/Fl": "/FlateDecode", "/DCT": "/DCTDecode", "/CCF": "/CCITTFaxDecode"}
_COMPONENTS = {"/DeviceRGB": 3, "/CalRGB": 3, "/Lab": 3, "/DeviceCMYK": 4}
_DEVICE_SPACES = ("/DeviceGray", "/DeviceRGB", "/DeviceCMYK", "/G", "/RGB", "/CMYK")
_PROGRAMS = ("/FontFile", "/FontFile2", "/FontFile3")
_FLUSHED = b"\0\0\xff\xff"
_HIDDEN_FLAGS = 2 | 32
_CHUNK = 1 << 14


class PageParts:
    """The images that a page draws. Finding them raises `PageError` if its content is damaged or one is missing."""

    def __init__(self, page: Any) -> None:
        self.images: list[Stream] = []
        self._fonts: list[Stream] = []
        self._seen: set[tuple[int, int]] = set()
        if not isinstance(page, Dictionary):
            raise _damaged("the page", "is missing")
        contents = [None] if _is_lost(page, "/Contents") else members(page.get("/Contents"))
        resources = inherited(page, "/Resources")
        self._visit(page, contents, resources)
        for annotation in members(page.get("/Annots")):
            appearance = entry(annotation, "/AP", "/N")
            if isinstance(appearance, Stream) and not int(annotation.get("/F", 0)) & _HIDDEN_FLAGS:
                self._visit_form(appearance, resources)

    def check(self, sound: set[tuple[int, int]]) -> None:
        """Raises `PageError` for a damaged image or font. `sound` gathers those that have passed."""
        masks = [image.get(key) for image in self.images for key in ("/Mask", "/SMask")]
        images = [*self.images, *(mask for mask in masks if isinstance(mask, Stream))]
        for what, streams, check in (("an image", images, _check_image), ("a font", self._fonts, decoded)):
            for stream in streams:
                try:
                    if stream.objgen not in sound:
                        check(stream)
                except DamageError as error:
                    raise _damaged(f"{what} of the page", str(error)) from error
                sound.add(stream.objgen)

    def _visit(self, owner: Any, streams: list[Any], resources: Any) -> None:
        if not all(isinstance(stream, Stream) for stream in streams):
            raise _damaged("the page's content", "is missing")
        try:
            content = b"\n".join(map(decoded, streams))
        except DamageError as error:
            raise _damaged("the page's content", str(error)) from error
        if b"ID" in content and (begun := len(_INLINE_IMAGE.findall(content))):
            _check_inline_images(owner, begun)
        elif bytes(32) in content and _OVERWRITTEN.search(content):
            raise _damaged("the page's content", "has been overwritten with zeros")
        if content.rfind(b"BT") > content.rfind(b"ET") and _parsed(owner)[1]:
            raise _damaged("the page's content", "is truncated")
        if not content.isascii() and not all(map(filters_of, streams)) and _is_garbled(owner):
            raise _damaged("the page's content", "is corrupt")
        for name in sorted(set(_DRAWN.findall(content))) if b"Do" in content else ():
            key = pikepdf.Object.parse(name)
            drawn = entry(resources, "/XObject", key)  # type: ignore[arg-type]
            if not isinstance(drawn, Stream):
                # The name may only stand in a string or a comment.
                if any(key in each.operands for each in _parsed(owner, "Do")[0]):
                    raise _damaged("an image of the page", "is missing")
            elif drawn.get("/Subtype") == "/Form":
                self._visit_form(drawn, resources)
            elif drawn.get("/Subtype") not in ("/Image", "/PS") or not _has_colours(drawn, resources):
                raise _damaged("an image of the page", "has lost its type or its colours")
            elif self._is_new(drawn):
                self.images.append(drawn)
        for pattern in _used(resources, "/Pattern", content):
            if isinstance(pattern, Stream):
                self._visit_form(pattern, resources)
        for font in _used(resources, "/Font", content):
            self._visit_font(font)

    def _visit_font(self, font: Any) -> None:
        """In place of a lost font readers take another, in which a subset's codes are other glyphs or none."""
        for part in [font, *members(entry(font, "/DescendantFonts"))]:
            descriptor = entry(part, "/FontDescriptor")
            keys = [(part, "/FontDescriptor"), (part, "/DescendantFonts"), *((descriptor, key) for key in _PROGRAMS)]
            if part is None or any(isinstance(owner, Dictionary) and _is_lost(owner, key) for owner, key in keys):
                raise _damaged("a font of the page", "is missing")
            programs = [entry(descriptor, key) for key in _PROGRAMS]
            if isinstance(drawings := entry(part, "/CharProcs"), Dictionary):
                programs += drawings.values()
            self._fonts += [program for program in programs if isinstance(program, Stream)]

    def _visit_form(self, form: Stream, outer_resources: Any) -> None:
        if self._is_new(form):
            self._visit(form, [form], _resources(form, outer_resources))

    def _is_new(self, stream: Stream) -> bool:
        new = stream.objgen not in self._seen
        self._seen.add(stream.objgen)
        return new


def _is_garbled(owner: Any) -> bool:
    """Content that is not compressed has no checksum, but no operator has a byte beyond ASCII."""
    return any(not step.operator.unparse().isascii() for step in _parsed(owner)[0])


def _parsed(owner: Any, operators: str = "") -> tuple[list[Any], bool]:
    """The instructions of a page or form, and whether the last breaks off."""
    with warnings.catch_warnings(record=True, action="always") as complaints:
        return list(pikepdf.parse_content_stream(owner, operators)), bool(complaints)


def _check_inline_images(owner: Any, begun: int) -> None:
    """They lie within the content, and one that has lost its end takes the rest of the page with it."""
    steps, is_cut = _parsed(owner, "BI ID EI")
    images = [step.iimage for step in steps if isinstance(step, pikepdf.ContentStreamInlineImage)]
    if is_cut and len(images) < begun:
        raise _damaged("an image of the page", "is truncated")
    with pikepdf.new() as scratch:
        try:
            for image in images:
                _check_image(Stream(scratch, image.read_raw_bytes(), image.obj))
        except DamageError as error:
            raise _damaged("an image of the page", str(error)) from error


def _resources(form: Stream, outer: Any) -> Dictionary:
    """Readers look in the page's resources for each kind that a form lacks."""
    kinds = ("/XObject", "/Pattern", "/Font", "/ColorSpace")
    found = ((kind, entry(each, kind)) for each in (outer, form.get("/Resources")) for kind in kinds)
    return Dictionary({kind: listed for kind, listed in found if listed is not None})


def _used(resources: Any, kind: str, content: bytes) -> Iterator[Any]:
    """All the pages of a book may share one list of resources."""
    listed = entry(resources, kind)
    for name, resource in listed.items() if isinstance(listed, Dictionary) else ():
        if re.search(re.escape(str(name).encode(errors="surrogateescape")) + rb"\s", content):
            yield resource


def _damaged(what: str, how: str) -> PageError:
    return PageError(f"The PDF file is damaged: {what} {how}.")


def image_size(image: Stream) -> tuple[int, int]:
    return int(entry(image, "/Width") or 1), int(entry(image, "/Height") or 1)


def filters_of(stream: Stream) -> list[str]:
    return [_ABBREVIATIONS.get(str(name), str(name)) for name in members(stream.get("/Filter"))]


def decoded(stream: Stream) -> bytes:
    """The data, up to an image codec if there is one. Raises `DamageError` where a reader would make do with a part."""
    return b"".join(_chunks(stream, MAX_STREAM_BYTES, predicted=True))


def _chunks(stream: Stream, limit: int, predicted: bool) -> Iterator[bytes]:
    """Without `predicted`, rows stay as Flate's predictor left them, which is enough to count them."""
    try:
        data = stream.read_raw_bytes()
        # Where qpdf cannot find a stream's end, it gives nothing.
        if not data and entry(stream, "/Length") not in (None, 0, 1, 2):
            raise DamageError("has lost its end")
        filters = filters_of(stream)
        for step, (name, parameters) in enumerate(zip(filters, _parameters(stream), strict=False), 1):
            if name in CODECS or not data:
                break
            if name == "/FlateDecode":
                is_last = step == len(filters)
                if is_last and not (predicted and entry(parameters, "/Predictor") not in (None, 1)):
                    yield from _inflated(data, limit)
                    return
                # qpdf, too, forgives a cut or a wrong checksum.
                sum(map(len, _inflated(data, MAX_STREAM_BYTES)))
            if name != "/Crypt":
                data = _unfiltered(data, name, parameters)
    except (pikepdf.PdfError, pikepdf.DataDecodingError, zlib.error, RuntimeError) as error:
        raise DamageError("cannot be decoded") from error
    yield data


def _parameters(stream: Stream) -> list[Any]:
    given = members(stream.get("/DecodeParms"))
    return [*given, *[None] * len(members(stream.get("/Filter")))]


def _unfiltered(data: bytes, name: str, parameters: Any) -> bytes:
    with pikepdf.new() as scratch:
        numbers = parameters.items() if isinstance(parameters, Dictionary) else ()
        own = Dictionary({key: value for key, value in numbers if isinstance(value, int)})
        stream = Stream(scratch, data, Filter=Name(name), DecodeParms=own if len(own) else Array())
        return stream.read_bytes(pikepdf.StreamDecodeLevel.specialized)


def _inflated(data: bytes, limit: int) -> Iterator[bytes]:
    """Some writers leave out the checksum or the last block. One that is there has to be right."""
    zlib.decompressobj().decompress(data[:2])
    inflater, checksum, size, at = zlib.decompressobj(-zlib.MAX_WBITS), 1, 0, 2
    while at < len(data) and not inflater.eof:
        chunk = inflater.decompress(data[at : at + _CHUNK])
        checksum, size, at = zlib.adler32(chunk, checksum), size + len(chunk), at + _CHUNK
        if size > limit:
            raise PageError(f"A stream of the PDF expands to more than {limit >> 20:,} MB, the limit.")
        yield chunk
    if not inflater.eof and not data.rstrip(b"\r\n").endswith(_FLUSHED) and data.strip():
        raise DamageError("is truncated")
    stated = (inflater.unused_data + data[at : at + 4])[:4]
    if len(stated) == 4 and int.from_bytes(stated) not in (0, checksum):
        raise DamageError("fails its checksum")


def _check_image(image: Stream) -> None:
    width, height = image_size(image)
    check_size(width, height)
    filters = filters_of(image)
    if any(_is_lost(image.stream_dict, key) for key in ("/Mask", "/SMask", "/ColorSpace")):
        raise DamageError("has lost its mask or its colours")
    if filters and filters[-1] in CODECS:
        parameters = _parameters(image)[len(filters) - 1]
        shared = entry(parameters, "/JBIG2Globals")
        data = (decoded(shared) if isinstance(shared, Stream) else b"") + decoded(image)
        CODECS[filters[-1]](data, (width, height), parameters)
        return
    if (depth := image.get("/BitsPerComponent", 1)) not in (1, 2, 4, 8, 16) and not image.get("/ImageMask"):
        raise DamageError("has an impossible depth")
    bits = int(depth or 1) * _components(image.get("/ColorSpace"))
    if sum(map(len, _chunks(image, MAX_IMAGE_BYTES, predicted=False))) < (height - 1) * -(-width * bits // 8) + 1:
        raise DamageError("is truncated")


def _has_colours(image: Stream, resources: Any) -> bool:
    """Readers leave out an image whose colour space is unknown, or has lost its profile or its palette."""
    space = None if image.get("/ImageMask") else image.get("/ColorSpace")
    if isinstance(space, Name):
        return str(space) in _DEVICE_SPACES or entry(resources, "/ColorSpace", str(space)) is not None
    # A palette names its own colour space.
    spaces = [space, *members(space)[1:2]] if members(space)[:1] == ["/Indexed"] else [space]
    return all(part is not None for each in spaces for part in members(each))


def _is_lost(dictionary: Any, key: str) -> bool:
    """A reference to a lost object counts as an absent key, but is still listed."""
    return key not in dictionary and any(name == key for name, _ in dictionary.items())


def _components(space: Any) -> int:
    family, *details = members(space) or [None]
    if family == "/ICCBased" and details:
        return int(entry(details[0], "/N") or 1)
    return _COMPONENTS.get(str(family), 1)
