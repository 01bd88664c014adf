"""Once the boxes are read: what kind of character each holds, if any."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from inkmill.books.alphabet import Script
from inkmill.books.latin import LatinRun
from inkmill.books.recognition import GlyphReader, Readings
from inkmill.books.roles import MARGIN, OUTSIDE, PICTURE, PUNCTUATION_MARK, SEAL, WRITING, is_punctuation, is_word
from inkmill.books.state import BookState, ReadingOrder
from inkmill.nets.detection import Detections
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import areas, intersections, sizes

# How common each script is in the classifier's training, and on a page of which nothing is known yet.
_TRAINED_SHARES = np.array([1, 1, 0.003, 0.006, 0.02])
_USUAL_SHARES = np.array([1, 1, 0.001, 0.0002, 0.0005])
_PRIOR_CHARACTERS = 100
_MIN_SCORE, _MIN_SCORE_WITHIN_LINE, _MIN_MARK_SCORE = 0.66, 0.42, 0.52
_MIN_WORN_SCORE = 0.55
_MIN_OVERLAPPING_MARK_SCORE = 0.35
_MAX_PART_SCORE, _MIN_WHOLE_SCORE = 0.55, 0.6
_MIN_CIRCLE_SCORE = 0.55
_MAX_STRAY_RUN = 8
_MIN_MARK_SHARE = 0.03
_SIMPLE = "一二三丨丶丿十丁卜亠冖八人入口乙冂厂丫丌川山工土上下日曰目田"


def weigh_scripts(readings: Readings, state: BookState, reader: GlyphReader) -> Readings:
    """A crop does not show its size, so only the detector tells 。 from ○. And カ is likely only among other kana."""
    candidates, is_mark = reader.scripts[readings.classes], state.characters.class_shares[:, PUNCTUATION_MARK, None]
    probabilities = readings.probabilities * (np.where(candidates == Script.PUNCTUATION, is_mark, 1 - is_mark) + 0.03)
    clear = (readings.probabilities[:, 0] > 0.8) & (state.characters.scores > 0.5) & ~is_word(state.characters)
    # A few are as likely to be misreadings.
    counts = (np.bincount(candidates[clear, 0], minlength=len(Script)) - 1 - 0.02 * clear.sum()).clip(0)
    shares = (counts + _PRIOR_CHARACTERS * _USUAL_SHARES) / (clear.sum() + _PRIOR_CHARACTERS)
    shares[[Script.HAN, Script.PUNCTUATION]] = 1
    probabilities *= (shares / _TRAINED_SHARES).clip(max=2)[candidates]
    # In a crop, a single quotation mark is a comma, and commas are far commoner.
    probabilities[np.isin(readings.classes, reader.classes_of("‘’"))] *= 0.02
    total = probabilities.sum(1) + (1 - readings.probabilities.sum(1)) * 1.03
    ranks = np.argsort(-probabilities, axis=1, kind="stable")
    return replace(
        readings,
        classes=np.take_along_axis(readings.classes, ranks, 1),
        probabilities=np.take_along_axis(probabilities, ranks, 1) / total.clip(1e-9)[:, None],
    )


def are_characters(
    readings: Readings, latin: Mapping[int, LatinRun], state: BookState, order: ReadingOrder, reader: GlyphReader
) -> Array:
    """For each place in `order`. A weak box must read as a character, unless it fills a place in a line."""
    evidence = readings.probabilities[:, 0] - readings.no_character
    evidence[list(latin)] = [1.5 * run.confidence - 0.5 for run in latin.values()]
    outvoted = _outvoted(state.characters, evidence * reader.is_han[readings.classes[:, 0]], latin)[order.indices]
    found, attributes = state.characters.take(order.indices), state.attributes[order.indices]
    readings, evidence = readings.take(order.indices), evidence[order.indices]
    scores = found.scores + 0.4 * evidence - 0.4 * (0.5 - attributes[:, WRITING]).clip(0)
    scores -= 0.3 * attributes[:, [PICTURE, SEAL]].max(1) * (1 - evidence.clip(0))
    company = np.bincount(order.lines, scores > _MIN_SCORE)[order.lines]
    scores -= 0.15 * (company <= 1)
    possible = (attributes[:, OUTSIDE] < 0.5) & ~outvoted
    is_mark = (reader.scripts[readings.classes[:, 0]] == Script.PUNCTUATION) & ~is_word(found)
    boxed_as_mark = is_punctuation(found)
    sure = ((scores > _MIN_SCORE) | (found.scores > 0.7)) & possible & ~is_mark & (~boxed_as_mark | (evidence > 0.9))
    fills_place = _within_lines(sure, order.lines) & (scores > _MIN_SCORE_WITHIN_LINE)
    fills_place |= (
        (company >= 3)
        & (attributes[:, WRITING] > 0.7)
        & ((scores > _MIN_SCORE_WITHIN_LINE) | (found.scores > _MIN_WORN_SCORE))
    )
    # Rules and specks read clearly too, but only as characters of very few strokes.
    is_complex = reader.is_han[readings.classes[:, 0]] & ~np.isin(readings.classes[:, 0], reader.classes_of(_SIMPLE))
    fills_place |= (company >= 3) & (evidence > 0.95) & is_complex
    kept = sure | (fills_place & possible & ~is_mark & ~boxed_as_mark)
    is_whole = found.scores > _MIN_WHOLE_SCORE
    kept &= ~_are_parts(found, kept & (found.scores < _MAX_PART_SCORE) & ~is_complex, kept & is_whole)
    kept[kept] = (
        ~_in_stray_runs(found.take(kept), order.take(kept), evidence[kept]) | (is_word(found) & (evidence > 0.3))[kept]
    )
    # Marks are small, and their boxes score lower.
    marks = is_mark & possible & (found.scores + 0.4 * evidence > _MIN_MARK_SCORE)
    marks &= np.bincount(order.lines, kept)[order.lines] > 0
    # A character's own dot reads as 、 too.
    marks &= ~_are_parts(found, marks & (found.scores < _MIN_OVERLAPPING_MARK_SCORE), kept)
    texts = [reader.alphabet[index] for index in readings.classes[marks, 0].tolist()]
    return kept | marks if _is_punctuated(texts, found.scores[marks], kept.sum()) else kept


def _are_parts(found: Detections, weak: Array, wholes: Array) -> Array:
    """The `weak` boxes that lie mostly on `wholes`, as does one about the lower strokes of 三."""
    are_parts, boxes = weak.copy(), found.boxes[weak]
    are_parts[weak] = intersections(boxes, found.boxes[wholes]).sum(1) >= 0.5 * areas(boxes)
    return are_parts


def _in_stray_runs(found: Detections, order: ReadingOrder, evidence: Array) -> Array:
    """Detached runs that read far worse than their page: scraps of a seal, an ornament or the next leaf."""
    in_text = order.roles != MARGIN
    if not in_text.any():
        return in_text
    boxes, strengths = found.boxes, ((found.scores - 0.25) / 0.5).clip(0, 1) * (0.45 + 0.55 * evidence.clip(-0.4))
    # The left row of a note starts above the end of the right one, which is no gap.
    lowest = np.maximum.accumulate(boxes[:, 3] + order.lines * 1e7) - order.lines * 1e7
    apart = (np.diff(order.lines) != 0) | (boxes[1:, 1] - lowest[:-1] > 0.6 * np.median(sizes(boxes)[:, 0]))
    runs = np.append(0, np.cumsum(apart))
    counts = np.bincount(runs)[runs]
    means, usual = np.bincount(runs, strengths)[runs] / counts, strengths[in_text].mean()
    outermost = np.isin(order.lines, order.lines[in_text][[0, -1]])
    return in_text & np.where(
        counts <= _MAX_STRAY_RUN, means < max(0.38, 0.6 * usual), outermost & (means < 0.5 * usual)
    )


def _outvoted(found: Detections, han: Array, latin: Mapping[int, LatinRun]) -> Array:
    """Where Latin and single characters claim one place, those that read worse. `han` is how well each does."""
    outvoted, singles = np.zeros(len(found), bool), ~is_word(found)
    for index, run in latin.items():
        shared = intersections(found.boxes, found.boxes[[index]])[:, 0]
        under = singles & (shared > 0.6 * areas(found.boxes))
        if (shared * han.clip(0) ** 2)[under].sum() > 0.5 * run.confidence * areas(found.boxes[index]):
            outvoted[index] = True
        else:
            outvoted |= under
    return outvoted


def _within_lines(sure: Array, lines: Array) -> Array:
    """Whether each place has a sure one before it and after it in its line."""
    before = np.maximum.accumulate(np.where(sure, lines, -1))
    after = np.minimum.accumulate(np.where(sure, lines, np.inf)[::-1])[::-1]
    return before == after


def _is_punctuated(marks: list[str], scores: Array, characters: int) -> bool:
    """A printer punctuates throughout. Circles alone may be a reader's, unless the detector is sure of them."""
    needed = max(_MIN_MARK_SHARE * characters, 2)
    if sum(mark not in "、·" for mark in marks) < needed or not characters:
        return False
    return sum(mark not in "。、·" for mark in marks) >= 0.15 * len(marks) or bool(
        np.median(scores) > _MIN_CIRCLE_SCORE
    )
