"""From a photograph's lines, as they were read, to its page."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from inkmill.lines import rotated_lines
from inkmill.page import UNREADABLE, Page, Region
from inkmill.scene.filtering import lines_of_text
from inkmill.scene.lines import TextSpan, in_reading_order, rotated_size
from inkmill.scene.rotation import RotatedLine, in_the_way, with_rotated_lines
from inkmill.scene.stacks import as_word, stacks_of
from inkmill.vision.boxes import round_and_clip
from inkmill.words import Line, Word, regions_of, with_lines

_DIRECTIONS = {90: "btt", 180: "rtl", 270: "ttb"}
# A line that the detector is this sure of is text, however it reads.
_MIN_UNREAD_SCORE, _MIN_UNREAD_ASPECT = 0.75, 2.5
_MIN_LEGIBLE_CONFIDENCE = 0.2
_MIN_WORD_CONFIDENCE = 0.35
"""Of the words below it, fewer than one in five is right."""


def transcribe(page: Page, rotation: int, lines: Sequence[RotatedLine], trust_lone_letters: bool) -> Page:
    """Upright lines come first, and then those of each other rotation in their own order."""
    size = rotated_size((page.width or 0, page.height or 0), rotation)
    upright = [line for line in lines if line.rotation == rotation]
    chosen = lines_of_text(
        [line.span for line in upright], [line.words or [] for line in upright], size, trust_lone_letters
    )
    others = [line for line in lines if line.rotation != rotation]
    kept = with_rotated_lines([upright[index] for index in chosen], others)
    ordered = [line for line in kept if line.rotation == rotation]
    for other in (270, 90, 180):
        alike = [line for line in kept if line.rotation == (rotation + other) % 360]
        ordered += [alike[index] for index in in_reading_order([line.span for line in alike])]
    page = replace(page, width=size[0], height=size[1], rotation=rotation, text="")
    page = _with_unread_ink(with_lines(page, _regions(ordered, rotation)) if kept else page, lines, kept)
    return page if page.regions else page.blank()


def placed(line: RotatedLine, seen: TextSpan) -> Line:
    """`seen` is what the strip showed. The outer words reach the ends of the span."""
    words, span = line.words or [], line.span
    middles = seen.left + seen.length * np.array([(word.start, word.end) for word in words])
    half_pitch = span.length / (sum(len(word.text) + 1 for word in words) - 1) / 2
    ends = (middles + np.array([-half_pitch, half_pitch])).clip(span.left, span.right)
    ends[0, 0], ends[-1, 1] = span.left, span.right
    return [
        Word(word.text, round_and_clip(span.between(left, right).box(), line.size), word.confidence, word.alternatives)
        for word, (left, right) in zip(words, ends.tolist(), strict=True)
    ]


def _regions(lines: Sequence[RotatedLine], rotation: int) -> list[Region]:
    words: list[Line] = []
    details: list[dict[str, Any] | None] = []
    for line in lines:
        words += rotated_lines([placed(line, line.span.with_margins())], line.size, rotation - line.rotation)
        own = (line.rotation - rotation) % 360
        details.append({"direction": _DIRECTIONS[own], "rotation": own} if own else None)
    for top, *rest in stacks_of(words):
        words[top], details[top] = [as_word([words[index][0] for index in (top, *rest)])], {"direction": "ttb"}
        for index in rest:
            words[index] = []
    remaining = compress(details, words)
    return [
        region._replace(details=next(remaining)) if region.kind == "line" else region
        for region in regions_of([list(map(_unless_illegible, line)) for line in words if line])
    ]


def _unless_illegible(word: Word) -> Word:
    if word.confidence >= _MIN_WORD_CONFIDENCE:
        return word
    return word._replace(text=UNREADABLE, alternatives=((word.text, word.confidence), *word.alternatives))


def _with_unread_ink(page: Page, lines: Sequence[RotatedLine], kept: Sequence[RotatedLine]) -> Page:
    """Marks what is plainly text, and is illegible whichever way up."""
    explained = [line for line in kept if line.confidence >= _MIN_LEGIBLE_CONFIDENCE]
    regions = list(page.regions)
    for line in sorted(lines, key=lambda line: -line.span.score):
        span = line.span
        is_text = span.score > _MIN_UNREAD_SCORE and span.length > _MIN_UNREAD_ASPECT * span.height
        if is_text and not in_the_way(line, explained):
            explained.append(line)
            box = round_and_clip(line.box(page.rotation), (page.width or 0, page.height or 0))
            regions.append(Region(len(regions), "unread_ink", box, span.score, order=len(regions) - len(page.regions)))
    has_unread = len(regions) > len(page.regions) or UNREADABLE in (page.text or "")
    flags = (*page.flags, "unread_ink") if has_unread else page.flags
    return replace(page, regions=regions or (), flags=flags)
