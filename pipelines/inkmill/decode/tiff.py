"""TIFF: many pages, each perhaps with reduced copies. A page costs the same wherever in the file it lies."""

from __future__ import annotations

import io
import mmap
import os
import warnings
from collections.abc import Hashable
from typing import IO, cast

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2, TiffImageFile

from inkmill.decode.document import MAX_PIXELS, Document, Layout, Scan
from inkmill.decode.raster import decoded, is_grey, square_layout
from inkmill.decode.tiff_index import Directories, Frame
from inkmill.decode.tones import from_white_is_zero
from inkmill.files.reader import SeekableReader
from inkmill.vision.arrays import Pixels

_UNITS_PER_INCH = {2: 1.0, 3: 2.54}
_WHITE_IS_ZERO, _BLACK_IS_ZERO = 0, 1
_OLD_JPEG = 6
_COPY_BYTES = 16 << 20
_MIN_CACHED_PAGES = 64
_CACHED_INDEXES = 4
_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if os.uname().sysname == "Linux" else 0)

_indexes: dict[Hashable, list[list[Frame]]] = {}
"""Of long files, which a job opens again for each shard."""

# Pillow's limit cannot be set for one image, and lies below the scrolls that libraries hold.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class TiffScan(Scan):
    document: TiffDocument

    def __init__(self, document: TiffDocument, frames: list[Frame]) -> None:
        super().__init__(document)
        self._frames = frames

    def image(self) -> TiffImageFile:
        """The page at full size, unloaded."""
        return _FrameFile(self.document, self._frames[0]).image()

    @property
    def is_grey(self) -> bool:
        with self.document.reading():
            return is_grey(self.image())

    def _layout(self) -> Layout:
        image = self.image()
        tags = image.tag_v2
        unit = _UNITS_PER_INCH.get(tags.get(Tag.ResolutionUnit, 2), 1.0)
        dpi = float(tags.get(Tag.XResolution, 0)) * unit, float(tags.get(Tag.YResolution, 0)) * unit
        # Pillow has applied the orientation to the size, and will apply it to the pixels.
        return square_layout(image.size, dpi[::-1] if tags.get(Tag.Orientation) in (5, 6, 7, 8) else dpi)

    def _decode(self, reduction: float, colour: bool) -> Pixels:
        full = self._frames[0]
        copies = [frame for frame in self._frames if frame.is_copy_of(full) and frame.width * reduction >= full.width]
        smallest = min(copies, key=lambda frame: frame.width)
        file = _FrameFile(self.document, smallest)
        image = Image.fromarray(from_white_is_zero(np.asarray(file.image()))) if file.negative else file.image()
        return decoded(image, colour, reduction * smallest.width / full.width)


class TiffDocument(Document):
    format = "TIFF"

    def _open(self) -> int:
        self.directories = Directories(self.file, self.file_size)
        self._frames = self._index()
        if self._frames and not self._frames[0][0].width:
            raise self.truncated()
        return len(self._frames)

    def _index(self) -> list[list[Frame]]:
        identity = _identity(self.file)
        if not (pages := _indexes.get(identity)):
            pages = self.directories.pages()
            # A walk that ended early may have met an outage, not the end of the file.
            if identity and len(pages) > _MIN_CACHED_PAGES and pages[-1][0].width:
                if len(_indexes) >= _CACHED_INDEXES:
                    _indexes.clear()
                _indexes[identity] = pages
        return pages

    def _scan(self, index: int) -> Scan:
        return TiffScan(self, self._frames[index])


class _FrameFile(SeekableReader):
    """The document's file as if it held only one frame. It shares that file's position."""

    def __init__(self, document: TiffDocument, frame: Frame) -> None:
        if not frame.width:
            raise document.truncated()
        self._document, self._file, directories = document, document.file, document.directories
        fields, next_pointer_at = directories.read(frame.offset)
        self._patches = {
            directories.first_pointer_at: directories.pointer.pack(frame.offset),
            next_pointer_at: directories.pointer.pack(0),
        }
        self._extents_read: set[tuple[int, int]] = set()
        self._pixel_extents: list[tuple[int, int]] = []
        photometric, bits = fields.get(Tag.PhotometricInterpretation), fields.get(Tag.BitsPerSample)
        self.negative = bool(photometric and photometric.value == _WHITE_IS_ZERO and bits and bits.value > 8)
        """Deep samples in which white is zero. Pillow leaves some kinds of those as they are, and refuses the rest."""
        if self.negative and photometric:
            self._patches[photometric.position] = directories.encoded(photometric, _BLACK_IS_ZERO)

    def image(self) -> TiffImageFile:
        self.seek(0)
        with warnings.catch_warnings():
            # Pillow only warns of a directory that is cut short.
            warnings.filterwarnings("error", "Corrupt EXIF data|.*Truncated File Read")
            try:
                image = TiffImageFile(cast(IO[bytes], self))
            except UserWarning as warning:
                raise self._document.truncated() from warning
        extents, size = _pixel_extents(image.tag_v2), self._document.file_size
        if any(start + length > size for start, length in extents):
            raise self._document.truncated()
        # libtiff finds the data of these by its own means.
        self._pixel_extents = [(0, size)] if not extents or image.tag_v2.get(Tag.Compression) == _OLD_JPEG else extents
        return image

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        start = self._file.tell()
        data = self._file.read(size)
        self._extents_read.add((start, len(data)))
        for position, patch in self._patches.items():
            first, stop = max(position, start), min(position + len(patch), start + len(data))
            if first < stop:
                data = data[: first - start] + patch[first - position : stop - position] + data[stop - start :]
        return data

    def getvalue(self) -> mmap.mmap:
        """Pillow hands libtiff the whole file. Only this frame's parts are filled in, and the rest takes no memory."""
        whole = mmap.mmap(-1, self._document.file_size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
        for start, stop in _merged([*self._extents_read, *self._pixel_extents]):
            for position in range(start, stop, _COPY_BYTES):
                self.seek(position)
                data = self.read(min(_COPY_BYTES, stop - position))
                whole[position : position + len(data)] = data
        return whole


def _pixel_extents(tags: ImageFileDirectory_v2) -> list[tuple[int, int]]:
    starts = tags.get(Tag.TileOffsets) or tags.get(Tag.StripOffsets) or ()
    lengths = tags.get(Tag.TileByteCounts) or tags.get(Tag.StripByteCounts) or ()
    return list(zip(starts, lengths, strict=False)) if any(lengths) else []


def _merged(extents: list[tuple[int, int]]) -> list[list[int]]:
    """Starts and lengths as starts and stops. Neighbours are joined, since each read may be a request."""
    ranges: list[list[int]] = []
    for start, length in sorted(extents):
        if ranges and start <= ranges[-1][1] + mmap.PAGESIZE:
            ranges[-1][1] = max(ranges[-1][1], start + length)
        else:
            ranges.append([start, start + length])
    return ranges


def _identity(file: IO[bytes]) -> Hashable:
    """A value that changes with the file's content, or None where there is no cheap one."""
    if identity := getattr(file, "identity", None):
        return cast(Hashable, identity())
    try:
        status = os.fstat(file.fileno())
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
