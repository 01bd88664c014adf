"""From candidates to lines: those that Tesseract believes, those like them, and their grouping by colour."""

import cv2
import numpy as np

from inkmill.scene.lines import Span, enclosing, members_of_lines
from inkmill.scene.mser.candidates import Candidates
from inkmill.scene.mser.scoring import tesseract_scores
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import sizes

_BELIEVED, _BELIEVED_ALONE = 0.7, 0.75
_MOST_SCORED = 240
# For a vertical overlap of at least the first, histograms may be as far apart as the second, and colours as the third.
_ALLOWANCES = np.array([(0.5, 0.35, 35), (0.6, 0.45, 45), (0.7, 0.55, 55), (0.9, 0.62, 65)])
_WIDEST_GAP = 1.3
_SAMPLE = (12, 12)
_LEVELS = 4


def lines_of(candidates: Candidates, image: Pixels, language: str) -> list[Span]:
    if not len(candidates.boxes):
        return []
    samples = np.array([_sample(image, box) for box in candidates.boxes.astype(int).tolist()])
    links = _links(candidates, samples)
    # Tesseract's time goes first to the candidates that are large or have a neighbour.
    promise = candidates.likeness * (1 + np.minimum(links.sum(1), 2)) * sizes(candidates.boxes)[:, 1] ** 0.5
    scored = np.argsort(-promise, kind="stable")[:_MOST_SCORED]
    groups, lines = _groups(links), []
    scored = scored[np.lexsort((candidates.boxes[scored, 0], groups[scored]))]
    scores = np.zeros(len(samples))
    scores[scored] = tesseract_scores(Candidates(*(column[scored] for column in candidates)), language)
    # Foliage passes these tests too, so they leave more to the reading than the network's scores do.
    beliefs = 0.25 + 0.24 * scores + 0.3 * candidates.likeness.clip(max=0.85)

    def span_of(members: Array) -> Span:
        return enclosing(candidates.boxes[members], float(beliefs[members].mean()))

    for is_light in (False, True):
        believed = np.unique(groups[(scores > _BELIEVED) & (candidates.is_light == is_light)])
        runs = [np.flatnonzero(groups == group) for group in believed]
        runs = [run for run in runs if len(run) > 1 or scores[run[0]] > _BELIEVED_ALONE]
        # A shadow or a word gap breaks a line into runs, and a letter's parts nest a run inside it.
        for line in members_of_lines(list(map(span_of, runs))):
            lines.append(span_of(np.concatenate([runs[index] for index in line])))
    return lines


def _sample(image: Pixels, box: list[int]) -> Array:
    x0, y0, x1, y1 = box
    margin = 1 + (y1 - y0) // 10
    patch = image[max(y0 - margin, 0) : y1 + margin, max(x0 - margin, 0) : x1 + margin]
    return cv2.resize(patch, _SAMPLE, interpolation=cv2.INTER_NEAREST).reshape(-1, 3).astype(np.float32)


def _links(candidates: Candidates, samples: Array) -> Array:
    """Which candidates are neighbours in a line: level, near, of like histograms and of like text and ground colours.

    A chain of links wins back the letters that Tesseract doubts.
    """
    boxes = candidates.boxes.astype(np.float32)
    (x0, y0, x1, y1), heights = boxes.T, sizes(boxes)[:, 1]
    higher, gaps = np.maximum(heights[:, None], heights), x0 - x1[:, None]
    overlap = (np.minimum(y1[:, None], y1) - np.maximum(y0[:, None], y0)) / higher
    near = (gaps < _WIDEST_GAP * higher) & (gaps > -0.4 * np.minimum((x1 - x0)[:, None], x1 - x0))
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
    nearness = 1 - np.abs(samples[..., None] * (2 * _LEVELS - 1) / 255 - np.arange(2 * _LEVELS, dtype=np.float32))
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
