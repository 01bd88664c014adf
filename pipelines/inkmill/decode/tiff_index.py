"""Where the pages of a TIFF lie. Pillow would parse every tag of every earlier page on the way to one."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from PIL.ExifTags import Base as Tag

from inkmill.decode.document import MAX_PAGES

_MAX_FRAMES = 10 * MAX_PAGES
_MAX_TAGS = 4096
_REDUCED, _MASK = 1, 4
_INTEGER_FORMATS = {1: "B", 3: "H", 4: "I", 8: "H", 9: "I", 16: "Q"}


class Frame(NamedTuple):
    """One image file directory. It has no size if the file is cut short there."""

    offset: int
    width: int = 0
    height: int = 0

    def is_copy_of(self, full: Frame) -> bool:
        return abs(self.width * full.height - self.height * full.width) <= 2 * max(full.width, full.height)


class Field(NamedTuple):
    """A tag that holds integers, as far as they fit into its entry."""

    value: int
    position: int
    size: int


class Directories:
    """Reads the directories of a TIFF or BigTIFF file."""

    def __init__(self, file: IO[bytes], file_size: int) -> None:
        self._file, self._file_size = file, file_size
        file.seek(0)
        header = file.read(16)
        self._order, big = "<" if header.startswith(b"II") else ">", b"+" in header[2:4]
        count, pointer = ("Q", "Q") if big else ("H", "I")
        self._count, self.pointer = struct.Struct(self._order + count), struct.Struct(self._order + pointer)
        self._entry = struct.Struct(f"{self._order}HH{pointer}{self.pointer.size}s")
        self.first_pointer_at = self.pointer.size
        (self._first,) = self.pointer.unpack_from(header, self.first_pointer_at)

    def read(self, offset: int) -> tuple[dict[int, Field], int]:
        """The fields, and the position of the pointer to the next directory. Raises `struct.error` past the end."""
        self._file.seek(min(offset, self._file_size))
        (count,) = self._count.unpack(self._file.read(self._count.size))
        position, fields = offset + self._count.size, {}
        for tag, kind, _, data in self._entry.iter_unpack(self._file.read(min(count, _MAX_TAGS) * self._entry.size)):
            position += self._entry.size
            if (form := _INTEGER_FORMATS.get(kind)) and (size := struct.calcsize(form)) <= len(data):
                fields[tag] = Field(struct.unpack_from(self._order + form, data)[0], position - len(data), size)
        return fields, position

    def encoded(self, field: Field, value: int) -> bytes:
        return value.to_bytes(field.size, "little" if self._order == "<" else "big")

    def pages(self) -> list[list[Frame]]:
        """Each page's frames: the full size first, and then its reduced copies. It stops just past the limit."""
        pages: list[list[Frame]] = []
        only_preview = False
        for number, (frame, fields) in enumerate(self._frames()):
            if len(pages) > MAX_PAGES:
                break
            kind = _value(fields, Tag.NewSubfileType)
            if kind & _MASK:
                continue
            before = pages[-1] if pages and frame.width else None
            # Older pyramid writers set no flag, but their levels are tiled and each is half of the last.
            halved = before and Tag.TileWidth in fields and abs(2 * frame.width - before[-1].width) <= 1
            flagged = kind & _REDUCED or _value(fields, Tag.SubfileType) == 2
            if before and frame.width < before[0].width and (flagged or (halved and frame.is_copy_of(before[0]))):
                before.append(frame)
            elif before and only_preview and not flagged:
                before.insert(0, frame)
            else:
                pages.append([frame])
            only_preview = number == 0 and bool(kind & _REDUCED)
        return pages

    def _frames(self) -> Iterator[tuple[Frame, dict[int, Field]]]:
        offset, seen = self._first, {0}
        while offset not in seen:
            if len(seen) > _MAX_FRAMES:
                raise ValueError(f"it has more than {_MAX_FRAMES:,} images, which is the limit")
            seen.add(offset)
            try:
                fields, _ = self.read(offset)
                frame = Frame(offset, fields[Tag.ImageWidth].value, fields[Tag.ImageLength].value)
                (offset,) = self.pointer.unpack(self._file.read(self.pointer.size))
            except (struct.error, KeyError):
                yield Frame(offset), {}
                return
            yield frame, fields


def _value(fields: dict[int, Field], tag: int) -> int:
    return fields[tag].value if tag in fields else 0
