"""A page as it is shown to a reader: level, and in parts if it is very long."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from inkmill.page import Box
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import scaling, shifting

_LONGEST_PART = 12_000


def level_parts(
    images: Sequence[Pixels], size: tuple[int, int], skew: float, harmless_skew: float
) -> Iterator[tuple[list[Pixels], Array, float]]:
    """Each part of some versions of one image, its transform to the page of `size`, and the skew that it keeps."""
    height, width = images[0].shape
    for x0, y0, x1, y1 in _parts(images[0], (0, 0, width, height)):
        to_page = scaling(np.divide(size, (width, height))) @ shifting((x0, y0))
        parts = [image[y0:y1, x0:x1] for image in images]
        if abs(skew) < harmless_skew:
            yield parts, to_page, skew
        else:
            level = [_deskewed(part, skew) for part in parts]
            yield [image for image, _ in level], to_page @ level[0][1], 0.0


def _parts(grey: Pixels, box: Box) -> Iterator[Box]:
    """A scroll, cut where it has least ink."""
    x0, y0, x1, y1 = box
    length, tall = max(x1 - x0, y1 - y0), y1 - y0 >= x1 - x0
    if length <= _LONGEST_PART:
        yield box
        return
    part = grey[y0:y1, x0:x1]
    middle = (part if tall else part.T)[length // 3 : 2 * length // 3]
    # The widest gap, so that the cut falls between columns or lines rather than between letters.
    lightness = np.convolve(middle.mean(1, dtype=np.float32), np.hanning(101), "valid")
    cut = length // 3 + 50 + int(lightness.argmax())
    yield from _parts(grey, (x0, y0, x1, y0 + cut) if tall else (x0, y0, x0 + cut, y1))
    yield from _parts(grey, (x0, y0 + cut, x1, y1) if tall else (x0 + cut, y0, x1, y1))


def _deskewed(grey: Pixels, skew: float) -> tuple[Pixels, Array]:
    """The image with its lines level, and the transform back from it."""
    height, width = grey.shape
    sine, cosine = abs(math.sin(math.radians(skew))), math.cos(math.radians(skew))
    size = math.ceil(width * cosine + height * sine), math.ceil(height * cosine + width * sine)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), skew, 1)
    matrix[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    paper = float(np.median(grey[::16, ::16]))
    level = cv2.warpAffine(grey, matrix, size, flags=cv2.INTER_CUBIC, borderValue=(paper,))
    return level, np.vstack([cv2.invertAffineTransform(matrix), (0, 0, 1)])
