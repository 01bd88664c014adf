"""From candidates to lines: those that Tesseract takes for letters, those like them, and their grouping by colour."""

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.scene.lines import TextSpan, fitted_span, members_of_lines
from inkmill.scene.mser.candidates import MASK_SIDE, MserCandidates
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import sizes

_MIN_LETTER_SCORE, _MIN_LONE_LETTER_SCORE = 0.7, 0.75
_MAX_SCORED = 240
# For a vertical overlap of at least the first, histograms may be as far apart as the second, and colours as the third.
_ALLOWANCES = np.array([(0.5, 0.35, 35), (0.6, 0.45, 45), (0.7, 0.55, 55), (0.9, 0.62, 65)])
_MAX_GAP = 1.3
_SAMPLE = (12, 12)
_HISTOGRAM_LEVELS = 4
_GAP, _MARGIN = 9, 6
_ROW_LENGTH = 60
# Tesseract gives even a blot a confidence near this.
_BASELINE = 0.9


def lines_of(candidates: MserCandidates, image: Pixels, language: str) -> list[TextSpan]:
    if not len(candidates.boxes):
        return []
    samples = np.array([_sample(image, box) for box in candidates.boxes.astype(int).tolist()])
    links = _links(candidates, samples)
    # Tesseract's time goes first to the candidates that are large or have a neighbour.
    promise = candidates.likeness * (1 + np.minimum(links.sum(1), 2)) * sizes(candidates.boxes)[:, 1] ** 0.5
    scored = np.argsort(-promise, kind="stable")[:_MAX_SCORED]
    groups, lines = _groups(links), []
    scored = scored[np.lexsort((candidates.boxes[scored, 0], groups[scored]))]
    scores = np.zeros(len(samples))
    scores[scored] = _tesseract_scores(MserCandidates(*(column[scored] for column in candidates)), language)
    # Foliage passes these tests too, so they leave more to the reading than the network's scores do.
    letter_scores = 0.25 + 0.24 * scores + 0.3 * candidates.likeness.clip(max=0.85)

    def span_of(members: Array) -> TextSpan:
        return fitted_span(candidates.boxes[members], float(letter_scores[members].mean()))

    for is_light in (False, True):
        accepted = np.unique(groups[(scores > _MIN_LETTER_SCORE) & (candidates.is_light == is_light)])
        runs = [np.flatnonzero(groups == group) for group in accepted]
        runs = [run for run in runs if len(run) > 1 or scores[run[0]] > _MIN_LONE_LETTER_SCORE]
        # A shadow or a word gap breaks a line into runs, and a letter's parts nest a run inside it.
        for line in members_of_lines(list(map(span_of, runs))):
            lines.append(span_of(np.concatenate([runs[index] for index in line])))
    return lines


def _tesseract_scores(candidates: MserCandidates, language: str) -> Array:
    """Tesseract's confidence that each is a letter, from 0 to 1. It is shown many to a call, in a row like a line's."""
    extents = sizes(candidates.boxes)
    widths = (MASK_SIDE * extents[:, 0] / extents[:, 1]).round().clip(2).astype(int)
    scores = np.zeros(len(widths))
    for first in range(0, len(widths), _ROW_LENGTH):
        row = slice(first, first + _ROW_LENGTH)
        ends = np.cumsum(widths[row] + _GAP)
        canvas = np.full((MASK_SIDE + 2 * _MARGIN, ends[-1] + _GAP), 255, np.uint8)
        for mask, width, end in zip(candidates.masks[row], widths[row].tolist(), ends.tolist(), strict=True):
            canvas[_MARGIN:-_MARGIN, end - width : end] = 255 - cv2.resize(mask, (width, MASK_SIDE))
        for letter in tesseract.read_letters(canvas, language):
            index = first + min(
                int(np.searchsorted(ends + _GAP / 2, (letter.box[0] + letter.box[2]) / 2)), len(ends) - 1
            )
            if letter.text.isalnum():
                scores[index] = max(scores[index], (letter.confidence - _BASELINE) / (1 - _BASELINE))
    return scores


def _sample(image: Pixels, box: list[int]) -> Array:
    x0, y0, x1, y1 = box
    margin = 1 + (y1 - y0) // 10
    patch = image[max(y0 - margin, 0) : y1 + margin, max(x0 - margin, 0) : x1 + margin]
    return cv2.resize(patch, _SAMPLE, interpolation=cv2.INTER_NEAREST).reshape(-1, 3).astype(np.float32)


def _links(candidates: MserCandidates, samples: Array) -> Array:
    """Which candidates are neighbours in a line: aligned, near, of like histograms and of like text and ground colours.

    A chain of links wins back the letters that Tesseract doubts.
    """
    boxes = candidates.boxes.astype(np.float32)
    (x0, y0, x1, y1), heights = boxes.T, sizes(boxes)[:, 1]
    higher, gaps = np.maximum(heights[:, None], heights), x0 - x1[:, None]
    overlap = (np.minimum(y1[:, None], y1) - np.maximum(y0[:, None], y0)) / higher
    near = (gaps < _MAX_GAP * higher) & (gaps > -0.4 * np.minimum((x1 - x0)[:, None], x1 - x0))
    first, second = np.nonzero(
        near & (overlap >= _ALLOWANCES[0, 0]) & (candidates.is_light[:, None] == candidates.is_light)
    )
    allowed = _ALLOWANCES[np.searchsorted(_ALLOWANCES[:, 0], overlap[first, second], "right") - 1]
    roots, colours = np.sqrt(_histograms(samples)), _two_means(samples)
    bhattacharyya = np.sqrt((1 - (roots[first] * roots[second]).sum(1)).clip(0))
    apart = np.linalg.norm(colours[first] - colours[second], axis=2).max(1, initial=0)
    alike = np.flatnonzero((bhattacharyya < allowed[:, 1]) & (apart < allowed[:, 2]))
    # Each keeps only its best neighbour on either side, or one stray region would tie two lines together.
    costs = np.full(near.shape, np.inf, np.float32)
    pairs = first[alike], second[alike]
    costs[pairs] = gaps[pairs].clip(0) / higher[pairs] + 1 - overlap[pairs] + apart[alike] / 200
    links = np.isfinite(costs) & (costs == costs.min(1, keepdims=True)) & (costs <= costs.min(0) + 0.15)
    return links | links.T


def _histograms(samples: Array) -> Array:
    """Of each channel, softly binned so that a colour near the edge of a bin is near its neighbour too."""
    nearness = 1 - np.abs(
        samples[..., None] * (2 * _HISTOGRAM_LEVELS - 1) / 255 - np.arange(2 * _HISTOGRAM_LEVELS, dtype=np.float32)
    )
    return nearness.clip(0).mean(1).reshape(len(samples), -1) / 3


def _two_means(samples: Array) -> Array:
    """The darker and the lighter colour of each sample, by 2-means."""
    grey = samples.sum(2)
    is_light = grey > grey.mean(1, keepdims=True)
    for _ in range(3):
        members = np.stack([~is_light, is_light], 1).astype(np.float32)
        means = members @ samples / members.sum(2, keepdims=True).clip(1)
        is_light = ((samples - means.mean(1, keepdims=True)) * (means[:, 1:] - means[:, :1])).sum(2) > 0
    return means


def _groups(links: Array) -> Array:
    """A number for each candidate, shared by all that links join it to."""
    first, second = np.nonzero(links)
    groups = np.arange(len(links))
    while (groups[first] > groups[second]).any():
        np.minimum.at(groups, first, groups[second])
    return groups
