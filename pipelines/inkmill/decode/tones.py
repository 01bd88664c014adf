"""Any depth, palette or transparency to 8-bit grey or RGB."""

import numpy as np
from PIL import Image

from inkmill.vision.arrays import Array, Pixels

_BAND_PIXELS = 1 << 16


def eight_bit(image: Image.Image, colour: bool, divisor: int = 1) -> Pixels:
    mode = "RGB" if colour else "L"
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(to_full_range(np.asarray(image)))
    elif image.mode == "LAB":
        image = image.convert("RGB") if colour else image.getchannel("L")
    elif image.has_transparency_data:
        image = _on_paper(image, mode)
    return _copied(image, mode, divisor)


def to_full_range(samples: Array) -> Pixels:
    """Scale so that the brightest sample is nearly white: many scanners fill only 10 to 14 of their 16 bits."""
    import cv2

    samples = samples.astype(samples.dtype.newbyteorder("="), copy=False)
    brightest = float(samples.max())
    if samples.dtype == np.uint16 and brightest >= 1 << 15:
        brightest = (1 << 16) - 1
    return cv2.convertScaleAbs(samples, alpha=255 / brightest if brightest > 0 else 0)


def from_white_is_zero(samples: Array) -> Pixels:
    """Black is the top of the fewest bits that hold the samples. Scaled to its darkest, a blank page would be noise."""
    import cv2

    samples = samples.astype(samples.dtype.newbyteorder("="), copy=False)
    darkest = float(samples.max())
    depths = (1.0,) if samples.dtype.kind == "f" else (2**12 - 1, 2**14 - 1, 2**16 - 1)
    black = next((depth for depth in depths if depth >= darkest), darkest)
    return cv2.convertScaleAbs(samples, alpha=-255 / black, beta=255)


def _on_paper(image: Image.Image, mode: str) -> Image.Image:
    image = image if image.mode in ("RGBA", "LA") else image.convert("RGBA")
    alpha, ink = image.getchannel("A"), image.convert(mode)
    if alpha.getextrema()[0] == 255:
        return ink
    if _is_white_ink(image.convert("L"), alpha):
        ink = Image.new(mode, image.size, "black")
    return Image.composite(ink, Image.new(mode, image.size, "white"), alpha)


def _is_white_ink(grey: Image.Image, alpha: Image.Image) -> bool:
    """Whether the picture is light strokes on a clear ground, which white paper would hide."""
    shown = np.asarray(grey)[np.asarray(alpha) > 127]
    return 0 < shown.size < grey.width * grey.height / 2 and bool((shown < 200).mean() < 0.001)


def _copied(image: Image.Image, mode: str, divisor: int) -> Pixels:
    """Converted and shrunk in bands that fit the cache. Done at once, each step would hold another whole page."""
    width, height = (-(-side // divisor) for side in image.size)
    pixels = np.empty((height, width, 3) if mode == "RGB" else (height, width), np.uint8)
    rows = max(1, _BAND_PIXELS // (image.width * divisor))
    for top in range(0, height, rows):
        band = image.crop((0, top * divisor, image.width, min(image.height, (top + rows) * divisor)))
        pixels[top : top + rows] = np.asarray(band.convert(mode).reduce(divisor))
    return pixels
