"""JPEG 2000, decoded only as far as the resolution that is needed."""

import math
from functools import lru_cache

from PIL import Image

from inkmill.decode.raster import RasterDocument, RasterScan
from inkmill.decode.tones import eight_bit
from inkmill.vision.arrays import Pixels


class Jpeg2000Scan(RasterScan):
    def _decode(self, reduction: float, colour: bool) -> Pixels:
        return eight_bit(self._loaded(int(math.log2(reduction))), colour)

    # A pipeline may ask twice, and decoding costs more than reading. One image in all is kept.
    @lru_cache(1)  # noqa: B019
    def _loaded(self, wanted: int) -> Image.Image:
        # A file may hold fewer levels than are asked for. It says so at once, from its header.
        for levels in range(wanted, 0, -1):
            try:
                return self._reduced(levels)
            except OSError:
                continue
        image = self.document.image()
        image.load()
        return image

    def _reduced(self, levels: int) -> Image.Image:
        """Pillow's own `reduce` rounds the size to nearest where OpenJPEG rounds up, and so fails on most sizes."""
        image = self.document.image()
        image._size = math.ceil(image.width / 2**levels), math.ceil(image.height / 2**levels)
        (tile,) = image.tile
        assert isinstance(tile.args, tuple)
        codec, _, *rest = tile.args
        image.tile = [tile._replace(extents=(0, 0, *image.size), args=(codec, levels, *rest))]
        image.load()
        return image


class Jpeg2000Document(RasterDocument):
    format, plugin = "JPEG 2000", "Jpeg2K"
    scan_class = Jpeg2000Scan
