"""The picture that shows why a place was judged as it was."""

import cv2
import numpy as np

from inkmill.signatures.crops import cut
from inkmill.vision.arrays import Array, Pixels

_MAX_SIDE = 640
_HEAT = np.array([0, 120, 255], np.float32)
_FRAME = (200, 110, 0)


def evidence_picture(image: Pixels, view: Array, zone: Array, attention: Array) -> bytes:
    """A JPEG of `view` with `zone` framed, and under it the same with the attention that `zone` received."""
    view = view.clip(0).round()
    plain = cv2.cvtColor(cut(image, view), cv2.COLOR_GRAY2BGR)
    heated, box = plain.copy(), (zone.clip(0) - np.tile(view[:2], 2)).round().astype(int)
    part = cut(heated, box)
    # An even spread stays faint, so that an empty place does not seem to hold something.
    weights = np.exp(attention - attention.max())
    weights /= max(weights.max(), 6 * weights.mean())
    opacity = 0.6 * cv2.resize(weights, part.shape[1::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1)[..., None]
    part[:] = part * (1 - opacity + opacity * _HEAT / 255)
    cv2.rectangle(plain, box[:2].tolist(), box[2:].tolist(), _FRAME)
    plain[-2:] = 128
    picture = np.vstack([plain, heated])
    if (scale := _MAX_SIDE / max(plain.shape)) < 1:
        size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 72])[1].tobytes()
