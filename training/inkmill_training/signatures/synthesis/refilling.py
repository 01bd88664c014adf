"""Real pages with their places blanked, signed or filled in anew."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.signatures.crops import cut
from inkmill.signatures.places.phrases import Phrase, rule_mask
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import areas, centres, intersections, pad_box, sizes
from inkmill.vision.imaging import components
from inkmill_training.signatures.dataset import SignatureDataset
from inkmill_training.signatures.place_dataset import PlacePage
from inkmill_training.signatures.synthesis import lettering
from inkmill_training.signatures.synthesis.canvas import PageCanvas
from inkmill_training.signatures.synthesis.fillings import Filler, random_content
from inkmill_training.synthesis.sampling import pick

_MAX_INK_GREY = 225
_MAX_LETTER_HEIGHT = 21
_MAX_EMPTY_HEIGHT = 60
_REACH = 45
"""How far a flourish may leave its place."""


@dataclass(frozen=True)
class Blank:
    """The surroundings of a place without its mark."""

    area: Array
    erased: Array
    """Which pixels of `area` belong to the mark."""
    base: float
    """The row that one writes on."""


def blank_of(image: Pixels, box: Array) -> Blank:
    area = pad_box(box, _REACH, _REACH).round().clip(0, image.shape[::-1] * 2).astype(int)
    picture, inner = cut(image, area), box - np.tile(area[:2], 2)
    # A pen's straight strokes are shorter than the rule under them.
    rules = cv2.morphologyEx(rule_mask(picture), cv2.MORPH_OPEN, np.ones((1, int(0.45 * sizes(box)[0]) | 1), np.uint8))
    lengths = rules.sum(1, dtype=int)[: int(inner[3]) + 8]
    lengths[: int(centres(inner)[1])] = 0
    base = int(lengths.argmax()) + 1 if lengths.any() else inner[3] - 4
    rules[max(int(inner[1]) + 8, 0) : max(int(base) - 10, 0)] = 0
    labels, stats = components(((picture < _MAX_INK_GREY) & (rules == 0)).view(np.uint8))
    blots = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
    inside = intersections(blots, np.array([[*inner[:3], base]]))[:, 0] / areas(blots).clip(1)
    tall = stats[:, 3] > _MAX_LETTER_HEIGHT
    is_mark = (inside > 0.8) | (tall & (intersections(blots, inner[None])[:, 0] > 0.15 * areas(blots)))
    is_mark[0] = False
    # The rule has cut the descenders off.
    is_mark[labels[cv2.dilate(is_mark[labels].view(np.uint8), np.ones((13, 5), np.uint8)).view(bool)]] = True
    is_mark[0] = False
    erased = cv2.dilate(is_mark[labels].view(np.uint8), np.ones((5, 5), np.uint8)).view(bool) & (rules == 0)
    return Blank(area, erased, float(base + area[1]))


def refilled(page: PlacePage, blanks: list[Blank], dataset: SignatureDataset, rng: Generator) -> PlacePage:
    """About half of the places get another content."""
    canvas, boxes, contents, phrases = PageCanvas(page.image.copy()), page.boxes.copy(), [*page.contents], page.phrases
    changed = np.flatnonzero(rng.random(len(boxes)) < rng.uniform(0.3, 1)).tolist()
    for index in changed:
        if contents[index] != "empty":
            cut(canvas.image, blanks[index].area)[blanks[index].erased] = 255
            phrases = _without_words_in(phrases, np.array([*boxes[index, :3], blanks[index].base]))
    filler = Filler(canvas, dataset, rng, pick(rng, lettering.PRINT[:2]), rng.uniform(15, 20))
    for index in changed:
        contents[index] = random_content(rng)
        box = boxes[index]
        box[1] = (
            max(box[1], blanks[index].base - _MAX_EMPTY_HEIGHT) if page.contents[index] == "handwriting" else box[1]
        )
        ink = filler.fill(contents[index], box[0], box[2], blanks[index].base)
        if ink is not None and contents[index] != "seal":
            flourish = 0.12 * sizes(ink)[1]
            box[1:] = min(box[1], ink[1] + flourish), max(box[2], ink[2]), max(box[3], ink[3] - 2 * flourish)
    return PlacePage(canvas.image, boxes, contents, phrases + [Phrase.of(line) for line in canvas.lines])


def _without_words_in(phrases: list[Phrase], box: Array) -> list[Phrase]:
    x0, y0, x1, y1 = (2 * box).tolist()
    kept = []
    for phrase in phrases:
        words = [
            word
            for word in phrase.words
            if not (x0 < word.box[0] + word.box[2] < x1 and y0 < word.box[1] + word.box[3] < y1)
        ]
        if words:
            kept.append(phrase._replace(words=words))
    return kept
