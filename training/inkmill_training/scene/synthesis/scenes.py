"""Synthetic photographs: signs, and things like text that are not, strewn over real pictures."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import corners, intersections, pad_box, scaling, shifting, transform_box, transform_points
from inkmill.vision.imaging import resized
from inkmill_training.scene.dataset import Photo, WordCrop
from inkmill_training.scene.synthesis import camera
from inkmill_training.scene.synthesis.patterns import emblem, repeating
from inkmill_training.scene.synthesis.phrases import PhraseGenerator
from inkmill_training.scene.synthesis.typesetting import random_renderer
from inkmill_training.scene.synthesis.words import random_tracking
from inkmill_training.synthesis.augment import log_uniform
from inkmill_training.synthesis.sampling import pick

_SHAPE = (384, 512)
_TYPE_HEIGHT = 30


def warped_view(
    photo: Photo, rng: Generator, centre: Array, scale: float, shape: tuple[int, int], strength: float = 1
) -> Photo:
    """A view about `centre`, a little rotated, sheared and stretched."""
    distortion = np.eye(3)
    distortion[:2, :2] += strength * rng.normal(0, [[0.1, 0.06], [pick(rng, (0.02, 0.06, 0.15)), 0.05]])
    view = shifting(np.divide(shape[::-1], 2)) @ distortion @ scaling(scale) @ shifting(-centre)
    shrink = 2.0 ** min(np.ceil(np.log2(scale) - 0.2), 0)
    image = resized(photo.image, shrink) if shrink < 1 else photo.image
    warp = shifting(-0.5) @ view @ scaling(1 / shrink) @ shifting(0.5)
    pixels = cv2.warpAffine(image, warp[:2], shape[::-1], borderValue=rng.uniform(0, 255, 3).tolist())
    ignored = np.reshape([transform_box(box, view) for box in photo.ignored], (-1, 4))
    return Photo(pixels, transform_points(photo.quads, view), ignored)


def bounding_boxes(quads: Array) -> Boxes:
    return np.hstack([quads.min(1), quads.max(1)])


class SceneGenerator:
    def __init__(
        self,
        photos: Sequence[Photo],
        backgrounds: Sequence[Pixels],
        words: Sequence[WordCrop],
        phrases: PhraseGenerator,
    ) -> None:
        self.photos, self.backgrounds, self.words, self.phrases = photos, backgrounds, words, phrases

    def photo(self, rng: Generator) -> Photo:
        photo = self._background(rng)
        taken = np.vstack([bounding_boxes(photo.quads), photo.ignored])
        for _ in range(9):
            roll = rng.random()
            make = self._pattern if roll < 0.22 else self._real_word if roll < 0.37 and self.words else self._sign
            canvas, boxes, height = make(rng)
            view = _random_placement(canvas, log_uniform(rng, 9, 100) / height, rng)
            box = transform_box(np.array([0, 0, *canvas.shape[1::-1]]), view)
            x0, y0, x1, y1 = box.round().clip(0, _SHAPE[::-1] * 2).astype(int).tolist()
            if min(x1 - x0, y1 - y0) < 8 or intersections(box[None], taken).any():
                continue
            quads = np.reshape([transform_points(corners(each), view) for each in boxes], (-1, 4, 2))
            under = photo.image[y0:y1, x0:x1]
            laid = _warped(canvas, shifting((-x0, -y0)) @ view, under.shape)
            under[:] = (
                camera.painted(under, laid[..., :3].copy(), laid[..., 3])
                if laid.ndim == 3
                else self._paint(under, laid, view, rng)
            )
            photo, taken = replace(photo, quads=np.vstack([photo.quads, quads])), np.vstack([taken, box])
        return photo

    def _background(self, rng: Generator) -> Photo:
        if self.photos and rng.random() < 0.45:
            photo = pick(rng, self.photos)
            centre = rng.uniform(0.3, 0.7, 2) * photo.image.shape[1::-1]
            return warped_view(photo, rng, centre, log_uniform(rng, 0.9, 2), _SHAPE)
        image = camera.recoloured(camera.texture(rng, self.backgrounds, _SHAPE, min_zoom=0.5), rng)
        return Photo(image, np.zeros((0, 4, 2)), np.zeros((0, 4)))

    def _paint(self, under: Pixels, mask: Pixels, view: Array, rng: Generator) -> Pixels:
        """The mask on a board, or straight on the picture where that is calm enough."""
        background, colour = camera.sign_colours(rng)
        mean, deviation = (values.ravel() for values in cv2.meanStdDev(under))
        if deviation.mean() < 38 and rng.random() < 0.55:
            away = (1 if mean.mean() < 128 else -1) * (30 + 1.5 * deviation.mean() + rng.uniform(0, 110))
            board, colour = under, (mean + away + rng.normal(0, 22, 3)).clip(0, 255)
        else:
            busy = np.abs(background - colour).mean() / 255 * rng.uniform(0, 0.7)
            board = cv2.addWeighted(camera.flat(background, under.shape), 1 - busy, under, busy, 0)
            if rng.random() < 0.3:
                cv2.rectangle(
                    board, (1, 1), np.subtract(under.shape[1::-1], 2).tolist(), colour.tolist(), pick(rng, (1, 2, 3))
                )
        return camera.paint_text(board, mask, colour, rng, max(4, _TYPE_HEIGHT * abs(view[1, 1])))

    def _sign(self, rng: Generator) -> tuple[Pixels, Boxes, float]:
        """A mask of one or more lines, their boxes, and the height of a line."""
        renderer, tracking, count = random_renderer(rng), random_tracking(rng), pick(rng, (1, 1, 1, 2, 2, 3, 4, 6))
        margin, leading, centring = int(rng.integers(6, 30)), int(rng.integers(2, 22)), pick(rng, (0, 0.5))
        shortest = pick(rng, (1, 1, 3, 4, 4, 6, 10, 16))
        longest = 2 * shortest + 2 if count > 1 else 2 * shortest
        lines = [renderer.render(self.phrases.line(rng, shortest, longest), tracking) for _ in range(count)]
        inks = [line.mask[line.box[1] : line.box[3], line.box[0] : line.box[2]] for line in lines]
        inks = [resized(ink, log_uniform(rng, 0.55, 1.5)) if rng.random() < 0.2 else ink for ink in inks]
        width, y, boxes = max(ink.shape[1] for ink in inks), margin, []
        mask = np.zeros((sum(len(ink) + leading for ink in inks) - leading + 2 * margin, width + 2 * margin), np.uint8)
        for ink in inks:
            x = margin + int(centring * (width - ink.shape[1]))
            mask[y : y + len(ink), x : x + ink.shape[1]] = ink
            boxes.append(pad_box([x, y, x + ink.shape[1], y + len(ink)], 1, 1))
            y += len(ink) + leading
        if rng.random() < 0.15:
            mask = cv2.dilate(mask, np.ones((3, 3), np.uint8))
        return mask, np.array(boxes), _TYPE_HEIGHT

    def _real_word(self, rng: Generator) -> tuple[Pixels, Boxes, float]:
        """A crop on a board of its own background, with an alpha channel."""
        word = pick(rng, self.words).image
        (height, width), margin = word.shape[:2], int(rng.integers(6, 30))
        background = np.median(np.vstack([word[0], word[-1], word[:, 0], word[:, -1]]), axis=0)
        spread = cv2.copyMakeBorder(
            word, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=background.tolist()
        )
        inside = cv2.blur(np.pad(np.full((height - 2, width - 2), 255, np.uint8), margin + 1), (3, 3))
        board = camera.painted(camera.flat(background, spread.shape), spread, inside)
        box = pad_box([margin, margin, margin + width, margin + height], -0.03 * height, -0.05 * height)
        return cv2.cvtColor(board, cv2.COLOR_RGB2RGBA), box[None], height

    def _pattern(self, rng: Generator) -> tuple[Pixels, Boxes, float]:
        mask = pick(rng, (repeating, repeating, emblem))(rng)
        return mask, np.zeros((0, 4)), min(len(mask), 40)


def _random_placement(canvas: Pixels, scale: float, rng: Generator) -> Array:
    distortion = np.eye(3)
    distortion[:2, :2] += rng.normal(0, [[0.15, 0.08], [pick(rng, (0.01, 0.05, 0.14)), 0]]).clip(-0.4, 0.4)
    distortion[2, 0] = rng.normal(0, 0.12) / canvas.shape[1]
    middle = rng.uniform(0.1, 0.9, 2) * _SHAPE[::-1]
    return shifting(middle) @ scaling(scale) @ distortion @ shifting(np.divide(canvas.shape[1::-1], -2))


def _warped(canvas: Pixels, view: Array, shape: tuple[int, ...]) -> Pixels:
    scale = abs(view[1, 1])
    if scale < 0.7:
        canvas = cv2.GaussianBlur(canvas, (0, 0), 0.35 / max(scale, 0.2))
    warped = cv2.warpPerspective(canvas, shifting(-0.5) @ view @ shifting(0.5), shape[1::-1])
    # Enlarged type gets its sharp edges back.
    return cv2.addWeighted(warped, scale, warped, 0, 110 * (1 - scale)) if scale > 1.3 and canvas.ndim == 2 else warped
