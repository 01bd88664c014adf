"""Signs of damage in the data of each image codec that PDF has. Each check raises `DamageError` or returns."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import pypdfium2 as pdfium
import simplejpeg
from PIL import Image

from inkmill.decode.jpeg import decode_jpeg
from inkmill.decode.pdf_structure import entry, one_page_pdf
from inkmill.vision.arrays import Pixels

Size = tuple[int, int]

_JBIG2_PAGE, _JBIG2_END_OF_FILE = 48, 51
_JBIG2_GENERIC_REGIONS = (36, 38, 39)
_JBIG2_OTHER_SEGMENTS = (0, 4, 6, 7, 16, 20, 22, 23, 40, 42, 43, 48, 49, 50, 51, 52, 53, 62)
_UNKNOWN_LENGTH = 0xFFFFFFFF
# An arithmetic coder follows each 0xFF with a byte below 0x90.
_NOT_JBIG2_CODE = re.compile(rb"\xff[\x90-\xab\xad-\xff]")
_NOT_JPX_CODE = re.compile(rb"\xff[\x90\x93-\xff]")
_JPX_PACKET_HEADER = re.compile(rb"\xff\x91\x00\x04..", re.DOTALL)
_FAX_LINE_END = "000000000001"
_MAX_LOST_FAX_LINES = 0.005
_FAX_END = re.compile("0{11}11?0{11}1")
_MAX_RECODED_DIFFERENCE = 0.01


class DamageError(Exception):
    """The message goes on from "an image of the page"."""


def _check_jpeg(data: bytes, size: Size, parameters: Any) -> None:
    data = data[max(0, data.find(b"\xff\xd8", 0, 1024)) :]
    if decode_jpeg(data, 8, False) is not None:
        return
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_factor=8, min_width=1, min_height=1)
    except ValueError as error:
        # A decoder that has lost its way finishes early. What it leaves over is then no mere padding.
        if unused := re.search(r"(\d+) extraneous bytes before marker 0xd9", str(error)):
            end = data.rfind(b"\xff\xd9")
            if len(set(data[end - int(unused[1]) : end])) > 16:
                raise DamageError("has corrupt JPEG data") from error
        if "premature end" in str(error).lower():
            raise DamageError("is truncated") from error
        try:
            with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
                image.draft(None, (1, 1))
                image.load()
        except (OSError, SyntaxError) as failure:
            raise DamageError("has corrupt JPEG data") from failure


def _check_jpx(data: bytes, size: Size, parameters: Any) -> None:
    """Each tile-part states its length, and the last is followed by the end of the code stream."""
    if (at := data.find(b"\xff\x4f\xff\x51")) < 0:
        raise DamageError("has no JPEG 2000 code stream")
    at, parts = _after_markers(data, at + 2, b"\xff\x90"), 0
    while data.startswith(b"\xff\x90", at):
        length = int.from_bytes(data[at + 6 : at + 10])
        end = at + length if length else data.rfind(b"\xff\xd9")
        if not at < end <= len(data):
            raise DamageError("is truncated")
        packets = _JPX_PACKET_HEADER.sub(b"", data[_after_markers(data, at, b"\xff\x93") + 2 : end])
        # An empty packet is one zero, and a blank tile has many.
        if (
            _NOT_JPX_CODE.search(packets)
            or bytes(max(256, len(packets) // 200)) in packets.rstrip(b"\0")
            or packets.endswith(bytes(4096))
        ):
            raise DamageError("has corrupt JPEG 2000 data")
        at, parts = end, parts + 1
    if not parts or not data.startswith(b"\xff\xd9", at):
        raise DamageError("is truncated")


def _after_markers(data: bytes, at: int, wanted: bytes) -> int:
    while not data.startswith(wanted, at):
        if not data.startswith(b"\xff", at):
            raise DamageError("has corrupt or truncated JPEG 2000 data")
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return at


def _check_jbig2(data: bytes, size: Size, parameters: Any) -> None:
    """The segments fill the data, those that they refer to are there, and their code is possible."""
    kinds: dict[int, int] = {}
    at = 0
    while data[at : at + 11].strip(b"\r\n ") and _JBIG2_END_OF_FILE not in kinds.values():
        try:
            number, kind, referred, at, length = _jbig2_header(data, at)
        except (struct.error, IndexError) as error:
            raise DamageError("is truncated") from error
        if length == _UNKNOWN_LENGTH:
            length = data.find(b"\0\0" if data[at + 17 : at + 18] == b"\1" else b"\xff\xac", at + 18) + 6 - at
        if length < 0 or at + length > len(data):
            raise DamageError("is truncated")
        if not kinds.keys() >= referred:
            raise DamageError("has lost its JBIG2 symbols")
        body, at, kinds[number] = data[at : at + length], at + length, kind
        if kind not in (*_JBIG2_GENERIC_REGIONS, *_JBIG2_OTHER_SEGMENTS) or not _is_jbig2_code(kind, body):
            raise DamageError("has corrupt JBIG2 data")
    if _JBIG2_PAGE not in kinds.values():
        raise DamageError("has no JBIG2 page")
    _bilevel_pixels(data, size, "/JBIG2Decode")


def _jbig2_header(data: bytes, at: int) -> tuple[int, int, set[int], int, int]:
    """A segment's number, its kind, the segments that it refers to, and the start and length of its body."""
    number, flags, count = struct.unpack_from(">IBB", data, at)
    count, at = count >> 5, at + 6
    if count == 7:
        count = struct.unpack_from(">I", data, at - 1)[0] & 0x1FFFFFFF
        at += 3 + (count + 8) // 8
    code = f">{count}{'B' if number <= 256 else 'H' if number <= 65536 else 'I'}"
    referred = set(struct.unpack_from(code, data, at))
    at += struct.calcsize(code) + (4 if flags & 0x40 else 1)
    return number, flags & 0x3F, referred, at + 4, struct.unpack_from(">I", data, at)[0]


def _is_jbig2_code(kind: int, body: bytes) -> bool:
    # Where a segment says whether it is coded arithmetically, and where its code has surely begun.
    flag, start = (1, 26) if kind == 0 else (18, 30) if kind in (4, 6, 7) else (17, 26)
    if kind not in (0, 4, 6, 7, *_JBIG2_GENERIC_REGIONS):
        return True
    if len(body) <= flag:
        return False
    arithmetic = not body[flag] & 1
    if not arithmetic and kind not in _JBIG2_GENERIC_REGIONS:
        return True
    return bytes(48) not in body and not (arithmetic and _NOT_JBIG2_CODE.search(body, start, len(body) - 4))


def _check_fax(data: bytes, size: Size, parameters: Any) -> None:
    """Fax code has neither lengths nor checksums, so it is tested by decoding it."""
    code, scheme = data.rstrip(b"\0\r\n"), int(entry(parameters, "/K") or 0)
    aligned = entry(parameters, "/EncodedByteAlign") is True
    # Anything may follow the closing mark.
    closing = _FAX_END.search(bits := f"{int.from_bytes(code):0{8 * len(code)}b}")
    code = code[: closing.start() // 8 + 1] if closing and scheme < 0 else code
    # Group 3 may pad a line with zeros. Group 4 never has twelve in a row.
    if not code or bytes(3 if scheme < 0 else 128) in code.lstrip(b"\0"):
        raise DamageError("has corrupt fax data")
    # Where lines have end marks, each has one.
    if scheme >= 0 and _FAX_LINE_END in bits[:32] and bits.count(_FAX_LINE_END) < (1 - _MAX_LOST_FAX_LINES) * size[1]:
        raise DamageError("has lost lines of its fax data")
    size = int(entry(parameters, "/Columns") or 1728), size[1]
    keys = f"/CCITTFaxDecode/DecodeParms<</K {scheme}/Columns {size[0]}/EncodedByteAlign {str(aligned).lower()}"
    keys += f"/EndOfLine {str(entry(parameters, '/EndOfLine') is True).lower()}>>"
    black = _bilevel_pixels(data, size, keys)
    # What follows a whole image makes no difference to it. Fax machines lose a last line or two.
    if not closing and not np.array_equal(
        black[:-2], _bilevel_pixels(code + bytes(range(1, 256)) * 8, size, keys)[:-2]
    ):
        raise DamageError("is truncated")
    if scheme < 0:
        # Group 4 has one code for an image. After a fault, the image that is decoded is not the one that was coded.
        Image.fromarray(black).save(tiff := io.BytesIO(), "TIFF", compression="group4", strip_size=1 << 30)
        with Image.open(tiff) as again:
            excess = len(code) - sum(again.tag_v2[279])  # type: ignore[attr-defined]
        allowed = 8 + _MAX_RECODED_DIFFERENCE * len(code)
        if not -allowed <= excess <= allowed + (size[1] if aligned else 0):
            raise DamageError("has corrupt fax data")


def _bilevel_pixels(data: bytes, size: Size, coding: str) -> Pixels:
    """True where PDFium decodes black."""
    facts = f"/Subtype/Image/Width {size[0]}/Height {size[1]}/ColorSpace/DeviceGray/BitsPerComponent 1"
    image = f"<<{facts}/Filter{coding}/Length {len(data)}>>stream\n".encode()
    pdf = pdfium.PdfDocument(one_page_pdf(size, "/XObject<</I 5 0 R>>", b"/I Do", image + data + b"\nendstream"))
    try:
        (picture,) = pdf[0].get_objects()
        bitmap = picture.get_bitmap()
        black: Pixels = bitmap.to_numpy().reshape(size[1], size[0], -1)[..., 0] == 0
        return black
    except pdfium.PdfiumError as error:
        raise DamageError("cannot be decoded") from error
    finally:
        pdf.close()


CODECS: dict[str, Callable[[bytes, Size, Any], None]] = {
    "/DCTDecode": _check_jpeg,
    "/JPXDecode": _check_jpx,
    "/JBIG2Decode": _check_jbig2,
    "/CCITTFaxDecode": _check_fax,
}
