"""The pictures that show why a place or a contract was judged as it was."""

import cv2
import numpy as np

from inkmill.decode import Scan
from inkmill.signatures.crops import cut
from inkmill.signatures.preprocess import PreprocessedPage
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import scaling

PAGE_PICTURE = "page.jpg"
_MAX_SIDE = 900
_COLOUR_SIDE = 1100
_MIN_TINT = 24
_HEAT = np.array([0, 120, 255], np.float32)
_FRAME = (200, 110, 0)


def colour_of(scan: Scan, preprocessed: PreprocessedPage) -> bytes | None:
    """A JPEG of the scan in the frame of the preprocessed page but smaller, or None for a grey one."""
    if scan.is_grey:
        return None
    pixels = scan.pixels(_COLOUR_SIDE, colour=True)
    sample = pixels[::3, ::3]
    if max(cv2.absdiff(sample[..., 1], sample[..., other]).max() for other in (0, 2)) < _MIN_TINT:
        return None
    scale = _COLOUR_SIDE / max(preprocessed.image.shape)
    transform = scaling(scale) @ preprocessed.from_scan @ scaling(np.divide(scan.size, pixels.shape[1::-1]))
    size = [max(1, round(side * scale)) for side in preprocessed.image.shape[::-1]]
    warped = cv2.warpPerspective(pixels, transform, size, borderValue=(255, 255, 255))
    return cv2.imencode(".jpg", cv2.cvtColor(warped, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def shown_page(image: Pixels, colour: bytes | None) -> Pixels:
    """Grey or in BGR, at the size of `image`."""
    if colour is None:
        return image
    decoded = cv2.imdecode(np.frombuffer(colour, np.uint8), cv2.IMREAD_COLOR)
    assert decoded is not None
    return cv2.resize(decoded, image.shape[::-1])


def page_picture(image: Pixels, colour: bytes | None) -> bytes:
    return colour or _jpeg(image)


def block_picture(shown: Pixels, view: Array, place: Array) -> bytes:
    picture, box = _part(shown, view, place)
    cv2.rectangle(picture, box[:2].tolist(), box[2:].tolist(), _FRAME, 2)
    return _jpeg(picture)


def attention_picture(shown: Pixels, view: Array, place: Array, attention: Array) -> bytes:
    picture, box = _part(shown, view, place)
    part = cut(picture, box)
    # An even spread stays faint, so that an empty place does not seem to hold something.
    weights = np.exp(attention - attention.max())
    weights /= max(weights.max(), 6 * weights.mean())
    opacity = 0.6 * cv2.resize(weights, part.shape[1::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1)[..., None]
    part[:] = part * (1 - opacity + opacity * _HEAT / 255)
    return _jpeg(picture)


def _part(shown: Pixels, view: Array, place: Array) -> tuple[Pixels, Array]:
    view = view.clip(0).round()
    part = cut(shown, view).copy() if shown.ndim == 3 else cv2.cvtColor(cut(shown, view), cv2.COLOR_GRAY2BGR)
    return part, (place.clip(0) - np.tile(view[:2], 2)).round().astype(int)


def _jpeg(picture: Pixels) -> bytes:
    if (step := -(-max(picture.shape) // _MAX_SIDE)) > 1 and min(picture.shape[:2]) >= step:
        picture = cv2.resize(picture, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()
