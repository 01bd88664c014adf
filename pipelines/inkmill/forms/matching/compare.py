"""Comparing what identifies a form, its logo or its printed heading, with the same place on a page."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from inkmill.forms.matching.logos import PAIR_SIDE, standardised
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import areas, around, centres, onto, pad_box, scaling, shifting, sizes
from inkmill.vision.imaging import View, correlations, fine_detail

Matcher = Callable[[Array], list[Array]]
KEY_LENGTH = 8 * 6 * 6
_SEARCH_SIDE = 28
_FIT_SIDE = 56
_SEARCH_SCALES = 1.09 ** np.arange(-4, 5)
_MIN_CORRELATION = 0.25
_MAX_PIECE_ASPECT = 3.2
_LINE_HEIGHT = 14
_MAX_LOGIT, _MIN_LOGIT = 6.0, 0.8
_GOOD_CORRELATION = 0.7


class MarkMatch(NamedTuple):
    """A sample's mark on a page."""

    logit: float
    correlation: float
    transform: Array
    """From the sample's frame to the page's."""

    @property
    def margin(self) -> float:
        """Above zero if it is the same mark. A poor correlation counts against; siblings have a good one too."""
        return self.logit - _MIN_LOGIT + 6 * min(self.correlation - _GOOD_CORRELATION, 0)


def logo_key(view: View, box: Array) -> Array:
    """A unit vector by which like logos are looked up: edge directions on a coarse grid."""
    picture = cv2.GaussianBlur(view.cut(pad_box(box, *sizes(box) * 0.06), 48 / 1.12 / sizes(box)), (0, 0), 1)
    strength, angle = cv2.cartToPolar(cv2.Sobel(picture, cv2.CV_32F, 1, 0), cv2.Sobel(picture, cv2.CV_32F, 0, 1))
    directions = np.cos(angle[..., None] - np.arange(8, dtype=np.float32) * np.float32(np.pi / 4)).clip(0) ** 4
    edges = cv2.GaussianBlur(directions * strength[..., None], (0, 0), 3)
    key = np.sqrt(edges[4::8, 4::8])
    key = (key - 0.5 * key.mean(2, keepdims=True) - 0.5 * key.mean()).ravel()
    return key / (np.linalg.norm(key) + 1e-6)


def match_logo(sample: View, box: Array, page: View, guess: Array, matcher: Matcher) -> MarkMatch:
    """Look for the logo about where `guess` lays it, at other sizes too, and judge what is there."""
    window = pad_box(box, *sizes(box) * 0.05)
    correlation, transform = _search(sample, window, page, guess)
    if correlation < _MIN_CORRELATION:
        return MarkMatch(-2 * _MAX_LOGIT, correlation, transform)
    return _judge(sample, window, page, _fit(sample, window, page, transform) or (correlation, transform), matcher)


def lost_its_greys(sample: View, box: Array, page: View) -> bool:
    """Whether the logo has grey or coloured areas where the page has only black and white, as after a fax."""
    scale = 96 / np.sqrt(areas(box))
    before, after = (cv2.inRange(view.cut(box, scale), (60,), (225,)) for view in (sample, page))
    before, after = (cv2.erode(greys, np.ones((3, 3), np.uint8)).mean() / 255 for greys in (before, after))
    return bool(before > 0.05 and after < 0.5 * before)


def match_bilevel_logo(sample: View, box: Array, page: View, guess: Array, matcher: Matcher) -> MarkMatch:
    """Compare the page with the closest of the ways in which a scanner makes the logo black and white."""
    grey, window = cv2.GaussianBlur(sample.image, (0, 0), 0.8), pad_box(box, *sizes(box) * 0.05)
    copies = [cv2.threshold(grey, threshold, 255, cv2.THRESH_BINARY)[1] for threshold in range(50, 240, 25)]
    # Scanners that threshold against the neighbourhood leave only the outlines of solid shapes.
    copies += [
        cv2.adaptiveThreshold(grey, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, side, 12) for side in (11, 41)
    ]
    views = [View(copy, sample.transform) for copy in copies]
    scale = _FIT_SIDE / math.sqrt(areas(box))
    found = [slide(view, window, page.through(guess), scale, (4 / scale, 4 / scale)) for view in views]
    best = int(np.argmax([score for score, _ in found]))
    placed = found[best][0], guess @ shifting(found[best][1])
    return _judge(views[best], window, page, _fit(views[best], window, page, placed[1]) or placed, matcher)


def match_heading(sample: View, lines: Array, page: View, guess: Array, matcher: Matcher) -> MarkMatch:
    """Judge a heading by its first line, the name. The other lines can vouch for a name that has faded."""
    logits, correlation = _compare_lines(sample, lines, page, guess, matcher)
    support = max(0.0, _combined_logit(np.concatenate(logits[1:]))) / 2 if logits[1:] else 0.0
    return MarkMatch(_combined_logit(logits[0]) + support, correlation, guess)


def same_print(sample: View, lines: Array, page: View, guess: Array, matcher: Matcher) -> bool:
    """Whether every piece of every line is on the page."""
    return bool(np.concatenate(_compare_lines(sample, lines, page, guess, matcher)[0]).min() > 0)


def _compare_lines(sample: View, lines: Array, page: View, guess: Array, matcher: Matcher) -> tuple[list[Array], float]:
    """The logits of each line's pieces, and their mean correlation."""
    pairs, ends, scores = [], [], []
    for line in lines:
        height = sizes(line)[1]
        scale, window = _LINE_HEIGHT / height, pad_box(line, 0.1 * height, 0.2 * height)
        _, shift = slide(sample, window, page.through(guess), scale, (height, 0.7 * height))
        found = page.through(guess @ shifting(shift))
        for piece in _pieces(window):
            score, shift = slide(sample, piece, found, 1.5 * scale, (0.35 * height, 0.2 * height))
            pairs.append(_pair(sample, piece, found, piece + np.tile(shift, 2)))
            scores.append(score)
        ends.append(len(pairs))
        if np.mean(scores) < _MIN_CORRELATION:
            return [np.array([-2 * _MAX_LOGIT])], float(np.mean(scores))
    return np.split(matcher(np.stack(pairs))[0][:, 0], ends[:-1]), float(np.mean(scores))


def _judge(sample: View, window: Array, page: View, placed: tuple[float, Array], matcher: Matcher) -> MarkMatch:
    pairs = [_pair(sample, piece, page.through(placed[1]), piece) for piece in _pieces(window)]
    return MarkMatch(_combined_logit(matcher(np.stack(pairs))[0]), *placed)


def slide(sample: View, box: Array, page: View, scale: float, reach: Sequence[float]) -> tuple[float, Array]:
    """The best correlation of the sample's `box` with the page, within `reach` across and down, and its shift."""
    scores, shifts = slide_all(sample, box, page, scale, reach)
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    return float(scores[row, column]), np.array([shifts[0][column], shifts[1][row]])


def slide_all(
    sample: View, box: Array, page: View, scale: float, reach: Sequence[float]
) -> tuple[Array, tuple[Array, Array]]:
    """The correlation at every shift, and the shifts of its columns and rows."""
    box = around(centres(box), np.maximum(np.round(sizes(box) * scale), 2) / scale)
    across, down = np.ceil(np.multiply(reach, scale))
    template = fine_detail(sample.cut(box, scale), 0.9)
    scores = correlations(fine_detail(page.cut(pad_box(box, across / scale, down / scale), scale), 0.9), template)
    return scores, (np.arange(-across, across + 1) / scale, np.arange(-down, down + 1) / scale)


def _search(sample: View, box: Array, page: View, guess: Array) -> tuple[float, Array]:
    scale = _SEARCH_SIDE / np.sqrt(areas(box))
    area = pad_box(box, *(sizes(box) * 0.25 + 0.3 * _SEARCH_SIDE / scale))
    picture, logo = page.through(guess).cut(area, scale), sample.cut(box, 2 * scale)
    detail, best = fine_detail(picture, 0.8), (-1.0, guess)
    for factor in _SEARCH_SCALES:
        size = np.maximum(np.round(sizes(box) * scale * factor), 2).astype(int)
        template = fine_detail(cv2.resize(logo, size.tolist(), interpolation=cv2.INTER_AREA), 0.8)
        _, score, _, corner = cv2.minMaxLoc(correlations(detail, template))
        if score > best[0]:
            to_area = onto(np.array([0.0, 0, *picture.shape[::-1]]), area)
            best = score, guess @ to_area @ onto(box, np.concatenate([corner, corner + size]))
    return best


def _fit(sample: View, box: Array, page: View, transform: Array) -> tuple[float, Array] | None:
    """The transform refined to a fraction of a pixel, unless that fails or bends the logo."""
    scale = _FIT_SIDE / math.sqrt(areas(box))
    box = around(centres(box), np.maximum(np.round(sizes(box) * scale), 4) / scale)
    area, start = pad_box(box, 8 / scale, 8 / scale), shifting((8, 8))[:2].astype(np.float32)
    template, picture = (fine_detail(view.cut(area, scale), 1.2) for view in (sample, page.through(transform)))
    logo = template[8:-8, 8:-8]
    with suppress(cv2.error):
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)
        score, warp = cv2.findTransformECC(
            logo, picture, start, cv2.MOTION_AFFINE, stop, np.ones(picture.shape, np.uint8), 1
        )
        if np.abs(warp[:, :2] - np.eye(2)).max() < 0.2:
            in_pixels = shifting(area[:2]) @ scaling(1 / scale) @ np.vstack([warp, [0, 0, 1]])
            return score, transform @ in_pixels @ scaling(scale) @ shifting(-box[:2])
    return None


def _pieces(box: Array) -> list[Array]:
    """A long mark in parts, so that the matcher sees each letter."""
    width, height = sizes(box)
    edges = np.linspace(box[0], box[2], int(np.ceil(width / height / _MAX_PIECE_ASPECT)) + 1)
    return [np.array([left, box[1], right, box[3]]) for left, right in pairwise(edges)]


def _pair(sample: View, box: Array, page: View, found: Array) -> Array:
    sides = [view.cut(place, PAIR_SIDE / sizes(place)) for view, place in ((sample, box), (page, found))]
    return np.concatenate([standardised(side) for side in sides])[None]


def _combined_logit(logits: Array) -> float:
    """One logit for the pieces of a mark. A piece that clearly differs counts more than one that clearly agrees."""
    bounded = logits.clip(-2 * _MAX_LOGIT, _MAX_LOGIT)
    return float(np.sort(bounded.ravel())[: (len(bounded) + 1) // 2].mean())
