"""Paint, light and lens: what stands between an ink mask and a photograph of a sign."""

from collections.abc import Sequence
from itertools import permutations

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array, Pixels
from inkmill_training.synthesis.augment import log_uniform, noise
from inkmill_training.synthesis.sampling import pick

_MIN_CONTRAST = 25
_LUMA = np.array([0.3, 0.59, 0.11])
_CHANNEL_ORDERS = [np.eye(3)[list(order)] for order in permutations(range(3))]


def sign_colours(rng: Generator) -> tuple[Array, Array]:
    """Of the background and of the letters. One pair in six differs in hue rather than in lightness."""
    if rng.random() < 1 / 6:
        background, away = rng.uniform(50, 200) + rng.normal(0, 20, 3), rng.normal(0, 1, 3)
        away -= rng.uniform(0.5, 1) * (away @ _LUMA)
        background = background.clip(0, 255)
        return background, (background + away / np.linalg.norm(away) * rng.uniform(60, 150)).clip(0, 255)
    while True:
        draws = rng.random((2, 5))
        colours = (255 * draws[:, :1] + (draws[:, 1:4] - 0.5) * 420 * draws[:, 4:] ** 2).clip(0, 255)
        if abs((colours[0] - colours[1]) @ _LUMA) > _MIN_CONTRAST:
            return colours[0], colours[1]


def texture(rng: Generator, backgrounds: Sequence[Pixels], shape: tuple[int, ...], min_zoom: float = 0.15) -> Pixels:
    """A piece of some picture."""
    picture = pick(rng, backgrounds)
    zoom = min(log_uniform(rng, min_zoom, 3), len(picture) / shape[0], picture.shape[1] / shape[1])
    rows, columns = max(2, int(shape[0] * zoom)), max(2, int(shape[1] * zoom))
    top, left = rng.integers(len(picture) - rows + 1), rng.integers(picture.shape[1] - columns + 1)
    return cv2.resize(picture[top : top + rows, left : left + columns], (shape[1], shape[0]))


def flat(colour: Array, shape: tuple[int, ...]) -> Pixels:
    return cv2.resize(
        np.asarray(colour, np.uint8).reshape(1, 1, 3), (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST
    )


def painted(under: Pixels, over: Pixels, mask: Pixels) -> Pixels:
    share = mask * np.float32(1 / 255)
    return cv2.blendLinear(over, under, share, 1 - share)


def paint_text(background: Pixels, mask: Pixels, colour: Array, rng: Generator, size: float) -> Pixels:
    """Letters `size` high on a background, now and then with a shadow, an outline or a glow."""
    roll, shape = rng.random(), mask.shape
    if roll > 0.94:
        return _embossed(background, mask, colour, rng, size)
    if roll < 0.25:
        trim = pick(rng, (flat(np.zeros(3), shape), flat(255 - colour, shape), flat(rng.uniform(0, 255, 3), shape)))
        if roll < 0.11:
            shift = np.column_stack([np.eye(2), rng.normal(0, 0.06 * size, 2)])
            background = cv2.addWeighted(
                painted(background, trim, cv2.warpAffine(mask, shift, shape[::-1])), 0.7, background, 0.3, 0
            )
        elif roll < 0.21:
            reach = 1 + 2 * max(1, round(size * rng.uniform(0.03, 0.08)))
            background = painted(background, trim, cv2.dilate(mask, np.ones((reach, reach), np.uint8)))
        else:
            background = painted(background, flat(colour, shape), cv2.blur(mask, (2 + int(size / 4),) * 2))
    if rng.random() < 0.1:
        wear = 1 + rng.uniform(0.1, 0.3) * noise(rng, shape, log_uniform(rng, 1.5, size))
        mask = cv2.multiply(mask, wear.clip(0, 1), dtype=cv2.CV_8U)
    paint = flat(colour, shape)
    if rng.random() < 0.15:
        paint = cv2.add(paint, cv2.merge([noise(rng, shape, 2 * size) * 35 for _ in range(3)]), dtype=cv2.CV_8U)
    return painted(background, paint, mask)


def _embossed(background: Pixels, mask: Pixels, colour: Array, rng: Generator, size: float) -> Pixels:
    """Raised or carved letters, seen mostly by their lit and shaded edges."""
    relief, angle = cv2.GaussianBlur(mask, (0, 0), 0.4 + size / 50), rng.uniform(0, 2 * np.pi)
    slope = np.cos(angle) * cv2.Sobel(relief, cv2.CV_32F, 1, 0) + np.sin(angle) * cv2.Sobel(relief, cv2.CV_32F, 0, 1)
    faces = painted(background, flat(colour, mask.shape), cv2.convertScaleAbs(mask, alpha=rng.uniform(0, 0.6)))
    return cv2.add(faces, cv2.merge([(slope * rng.uniform(0.06, 0.16)).astype(np.float32)] * 3), dtype=cv2.CV_8U)


def recoloured(image: Pixels, rng: Generator) -> Pixels:
    """Other hues, less of them, or the negative."""
    mixing = pick(rng, _CHANNEL_ORDERS) * rng.uniform(0.7, 1.1, 3)
    mixing += pick(rng, (0, 0, rng.random())) * (_LUMA - mixing)
    offset = np.zeros(3)
    if rng.random() < 0.3:
        mixing, offset = -mixing, offset + 255
    return cv2.transform(image, np.column_stack([mixing, offset]))


def in_harsh_light(image: Pixels, rng: Generator) -> Pixels:
    """Sunlight: the shadow of something with any outline, bluer than the light, and a highlight that burns out."""
    lit = image.astype(np.float32)
    if rng.random() < 0.85:
        outline = noise(rng, image.shape, log_uniform(rng, 25, 160))
        depth = (outline - rng.choice(outline.ravel())) * log_uniform(rng, 3, 40) / (outline.std() + 1e-3)
        darkening = (rng.uniform(0.25, 0.8) + rng.uniform(0, 0.07) * np.array([1, 0, -1])).astype(np.float32)
        lit *= 1 - (depth + 0.5).clip(0, 1)[..., None] * darkening
    if rng.random() < 0.6:
        sheen = noise(rng, image.shape, log_uniform(rng, 14, 60))
        sheen = cv2.GaussianBlur(np.exp(1.5 * sheen), (0, 0), 4)
        lit += (sheen * (rng.uniform(40, 180) / sheen.max()))[..., None]
    return cv2.convertScaleAbs(lit + noise(rng, image.shape)[..., None])


def photographed(image: Pixels, rng: Generator, blur: float) -> Pixels:
    """Uneven light, glare, soft focus, shake, grain and JPEG. Details of `blur` pixels may be lost."""
    height, width = image.shape[:2]
    if rng.random() < 0.35:
        light = 1 + rng.uniform(0.03, 0.2) * noise(rng, image.shape, log_uniform(rng, 20, 120))
        image = cv2.multiply(image, cv2.merge([light] * 3), dtype=cv2.CV_8U)
    if rng.random() < 0.1:
        glare = (noise(rng, image.shape, log_uniform(rng, 25, 90)) - 0.2).clip(0) * rng.uniform(30, 90)
        image = cv2.add(image, cv2.merge([glare] * 3), dtype=cv2.CV_8U)
    if blur > 1.3 and rng.random() < 0.4:
        kernel, reach = np.zeros((9, 9), np.float32), rng.normal(0, (1, 0.5)) * blur * 0.7
        cv2.line(kernel, (4.5 - reach).astype(int).tolist(), (4.5 + reach).astype(int).tolist(), 1)
        image, blur = cv2.filter2D(image, -1, kernel / kernel.sum()), 0.8 * blur
    if blur > 1.1:
        image = cv2.GaussianBlur(image, (0, 0), blur * rng.uniform(0.3, 0.55))
        image = cv2.resize(image, None, fx=1 / blur, fy=1 / blur)
    if rng.random() < 0.7:
        grain = noise(rng, (len(image), 3 * image.shape[1])).reshape(image.shape) * log_uniform(rng, 1, 9)
        image = cv2.add(image, grain, dtype=cv2.CV_8U)
    if rng.random() < 0.5:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 95))])
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return cv2.resize(image, (width, height))


def retoned(image: Pixels, contrast: float, black: float) -> Pixels:
    return cv2.convertScaleAbs(image, alpha=contrast, beta=black)
