"""Printed page numbers, and the pages that they show to be missing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from inkmill.signatures.places.phrases import Phrase
from inkmill.signatures.rows import rows_of

_MARGIN_SHARE = 0.15
_MIN_CONFIDENCE = 0.85
_PAGE = r"(?:page|pg\.?|p\.|seite|p[aá]gina|pág\.|стр\.?|страница|第)"
_OF_TOTAL = re.compile(
    rf"(?:(?<![a-z]){_PAGE}:? ?|^)(\d{{1,4}}) ?(?:of|sur|von|de|из|/|[页頁]\W*共) ?(\d{{1,4}})(?: ?[页頁]| pages)?"
    r"(?=$| ?[|)\]]| [-–]| {2})",
    re.IGNORECASE,
)
_BARE = re.compile(rf"[-– ]*(?:{_PAGE} ?)?(\d{{1,3}})(?: ?[页頁]| \| ?p ?a ?g ?e)?[-– ]*", re.IGNORECASE)


class Gap(NamedTuple):
    beside: int
    """The index of a page next to it."""
    first: int
    last: int
    total: int

    def described(self) -> str:
        total = f" of {self.total}" if self.total else ""
        if self.first == self.last:
            return f"Page {self.first}{total} is missing"
        return f"Pages {self.first} to {self.last}{total} are missing"


def page_numbers_in(phrases: Sequence[Phrase], height: int) -> list[list[int]]:
    """Each legible number in the page's margins with the total that it gives, or with 0."""
    found = set()
    in_margin = (each for each in phrases if min(each.box[1], height - each.box[3]) < _MARGIN_SHARE * height)
    rows = rows_of(each for each in in_margin if each.confidence >= _MIN_CONFIDENCE)
    for row in rows:
        for text in {" ".join(phrase.text for phrase in row), *(phrase.text for phrase in row)}:
            found |= {(int(number), int(total)) for number, total in _OF_TOTAL.findall(text)}
    found = {(number, total) for number, total in found if 0 < number <= total}
    if not found:
        foot = [phrase for row in rows[-2:] for phrase in row if phrase.box[1] > height / 2]
        bare = [int(number[1]) for phrase in foot if (number := _BARE.fullmatch(phrase.text))]
        found = {(bare[0], 0)} if len(bare) == 1 else set()
    return [list(pair) for pair in sorted(found)]


def gaps_in(numbers: Sequence[Sequence[Sequence[int]]], opening: int | None) -> Iterator[Gap]:
    """`numbers` are those of each page of a contract, and `opening` is the index of the page that names its parties."""
    series: dict[int, dict[int, int]] = defaultdict(dict)
    for index, on_page in enumerate(numbers):
        for number, total in on_page:
            series[total][index] = number
    yield from _jumps(series.pop(0, {}))
    for total, read in series.items():
        # A page whose number is illegible may stand for any, but not one that is numbered as part of something else.
        others = {index for each in series.values() if len(each) > 1 and not each.keys() & read for index in each}
        marks = list(read.items())
        first, number = marks[0]
        # A contract that opens on `Page 41 of 200` was taken whole from a bundle.
        if opening is None or number - (first - opening) <= 1:
            marks = [(-1, 0), *marks, (len(numbers), total + 1)]
        for (start, before), (stop, after) in pairwise(marks):
            absent = sorted(set(range(before + 1, after)) - set(read.values()))
            if len(absent) > len(set(range(start + 1, stop)) - others):
                yield Gap(max(start, 0), absent[0], absent[-1], total)


def _jumps(read: dict[int, int]) -> Iterator[Gap]:
    """Without a total, a number is believed only as part of a run, and if the count does not fall back after it."""
    marks = [(index, number - index) for index, number in read.items()]
    for at, ((start, before), (stop, after)) in enumerate(pairwise(marks)):
        earlier, later = ([offset for _, offset in each] for each in (marks[:at], marks[at + 2 :]))
        in_run = earlier[-1:] == [before] or later[:1] == [after]
        absent = sorted(set(range(start + before + 1, stop + after)) - set(read.values()))
        if after > before and in_run and before not in later and after not in earlier and len(absent) >= stop - start:
            yield Gap(start, absent[0], absent[-1], 0)
