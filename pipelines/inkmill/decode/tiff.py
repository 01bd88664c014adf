"""TIFF: many pages, each perhaps with reduced copies."""

from __future__ import annotations

import warnings
from itertools import count
from typing import NamedTuple

from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from inkmill.decode.document import MAX_PAGES, MAX_PIXELS, Document, Layout, Scan
from inkmill.decode.raster import decoded, square_layout
from inkmill.vision.arrays import Pixels

_REDUCED, _MASK = 1, 4
_INCHES_A_UNIT = {2: 1.0, 3: 2.54}

# Pillow's limit cannot be set for one image, and lies below the scrolls that libraries hold.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Frame(NamedTuple):
    number: int
    width: int
    height: int


class TiffScan(Scan):
    document: TiffDocument

    def __init__(self, document: TiffDocument, frames: list[Frame]) -> None:
        super().__init__(document)
        self._frames = frames

    def image(self) -> TiffImagePlugin.TiffImageFile:
        """The page at full size, unloaded, and valid until another page is used."""
        return self.document.frame(self._frames[0])

    def _layout(self) -> Layout:
        image = self.image()
        tags = image.tag_v2
        unit = _INCHES_A_UNIT.get(tags.get(Tag.ResolutionUnit, 2), 1.0)
        dpi = float(tags.get(Tag.XResolution, 0)) * unit, float(tags.get(Tag.YResolution, 0)) * unit
        # Pillow has applied the orientation to the size, and will apply it to the pixels.
        return square_layout(image.size, dpi[::-1] if tags.get(Tag.Orientation) in (5, 6, 7, 8) else dpi)

    def _decode(self, reduction: float, colour: bool) -> Pixels:
        full = self._frames[0]
        copies = [frame for frame in self._frames if _is_copy(frame, full) and frame.width * reduction >= full.width]
        smallest = min(copies, key=lambda frame: frame.width)
        try:
            return decoded(self.document.frame(smallest), colour, reduction * smallest.width / full.width)
        finally:
            self.document.forget_pixels()


class TiffDocument(Document):
    format = "TIFF"

    def frame(self, frame: Frame) -> TiffImagePlugin.TiffImageFile:
        if not frame.width:
            raise self.truncated()
        if self._image.tell() == frame.number:
            # Loading uses up the frame's tiles and its orientation; only a seek would read them again.
            self._image._seek(frame.number)
        self._image.seek(frame.number)
        tags = self._image.tag_v2
        starts = tags.get(Tag.TileOffsets) or tags.get(Tag.StripOffsets) or ()
        lengths = tags.get(Tag.TileByteCounts) or tags.get(Tag.StripByteCounts) or ()
        if any(start + length > self.file_size for start, length in zip(starts, lengths, strict=False)):
            raise self.truncated()
        return self._image

    def forget_pixels(self) -> None:
        self._image._im = None

    def _open(self) -> int:
        self._frames: list[list[Frame]] = []
        self._only_preview = False
        with warnings.catch_warnings():
            # Pillow only warns of a directory that is cut short, and takes it for the last.
            warnings.filterwarnings("error", "Corrupt EXIF data|.*Truncated File Read")
            try:
                self._image = TiffImagePlugin.TiffImageFile(self.file)
            except UserWarning as warning:
                raise self.truncated() from warning
            for number in count():
                if number > 2 * MAX_PAGES or not self._add(number):
                    break
        return len(self._frames)

    def _add(self, number: int) -> bool:
        """File a frame as a page or as a reduced copy of the page before. False when no more can follow."""
        try:
            self._image.seek(number)
        except EOFError:
            return False
        except (UserWarning, TypeError, ValueError, OSError):
            self._frames.append([Frame(number, 0, 0)])
            return False
        except (SyntaxError, KeyError):
            pass  # A kind of pixel that Pillow lacks. That page fails when it is read, and the others do not.
        tags = self._image.tag_v2
        frame, kind = Frame(number, tags[Tag.ImageWidth], tags[Tag.ImageLength]), tags.get(Tag.NewSubfileType, 0)
        if kind & _MASK:
            return True
        before = self._frames[-1] if self._frames else None
        # Older pyramid writers set no flag, but their levels are tiled and each is half of the last.
        halved = before and Tag.TileWidth in tags and abs(2 * frame.width - before[-1].width) <= 1
        flagged = kind & _REDUCED or tags.get(Tag.SubfileType) == 2
        if before and frame.width < before[0].width and (flagged or (halved and _is_copy(frame, before[0]))):
            before.append(frame)
        elif before and self._only_preview and not flagged:
            before.insert(0, frame)
        else:
            self._frames.append([frame])
        self._only_preview = number == 0 and bool(kind & _REDUCED)
        return True

    def _scan(self, index: int) -> Scan:
        return TiffScan(self, self._frames[index])


def _is_copy(frame: Frame, full: Frame) -> bool:
    return abs(frame.width * full.height - frame.height * full.width) <= 2 * max(full.width, full.height)
