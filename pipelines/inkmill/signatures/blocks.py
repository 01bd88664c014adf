"""The signature block about a place: the rows of print over it, level with it and under it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from inkmill.signatures.places.phrases import Phrase
from inkmill.signatures.rows import rows_of
from inkmill.signatures.vocabulary import (
    LABELS,
    OFFICE,
    ON_BEHALF,
    ORGANISATION,
    ROLES,
    SIDE,
    either,
    tidy,
    words,
)
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import centres, hull, pad_box

# In pixels of the preprocessed page.
_MAX_HEADING_DISTANCE = 480
MAX_ROLE_DISTANCE = 170
_LABEL_WIDTH, _MAX_LABEL_DISTANCE = 110, 330
MAX_LINE_GAP, _MAX_FIELD_GAP = 34, 90
_MAX_CAPTION_HEIGHT, _MAX_LEADING = 45, 16
_MIN_VIEW = (60, 80)
"""About the place, for the rows that could not be read."""
_MAX_ROWS_UNDER = 7
_MIN_LEGIBLE_CONFIDENCE = 0.6
_SENTENCE = either(words("shall hereby hereto \\w*hereof must is are has have was will agrees? sont est wird"))
_SMALL_PRINT = either(r"docusign|digitally|^signed by:$|\b[0-9A-F]{12,}|\b(?=[A-Z]*\d)[0-9A-Z]{13,16}\.|\bpage \d")


class Row(NamedTuple):
    text: str
    box: Array
    legible: bool
    phrases: list[Phrase]

    @property
    def label(self) -> str | None:
        """The kind of field that it opens with."""
        return next((kind for kind, label in LABELS.items() if label.match(self.text.lstrip("( "))), None)

    @property
    def is_prose(self) -> bool:
        found = max((phrase.text for phrase in self.phrases), key=len).split()
        plain = sum(word.islower() for word in found)
        if "behalf" in self.text.casefold() or ON_BEHALF.match(self.text) or ROLES["approval"].search(self.text):
            return len(found) > 20 or bool(_SENTENCE.search(self.text))
        if re.match(r"(?!an? )[a-z]+ .*\.$", self.text):
            return True
        return len(found) > 13 or plain > 6 or (len(found) > 4 and bool(_SENTENCE.search(self.text)))


@dataclass
class Block:
    place: Array
    ceiling: float
    """The top of the next place down."""
    caption: list[Row] = field(default_factory=list)
    """What stands level with the place."""
    over: list[Row] = field(default_factory=list)
    """Nearest first."""
    under: list[Row] = field(default_factory=list)
    party: str | None = None
    party_rule: str | None = None
    """The name of the rule that gave the party."""
    role: str = "party"
    is_headed: bool = False
    """Its party is named over the place or level with it."""
    headed_by: "Block | None" = None

    @property
    def box(self) -> Array:
        return hull(np.array([self.place, *(row.box for row in (*self.caption, *self.over, *self.under))]))

    @property
    def view(self) -> Array:
        """What its evidence shows: the block up to the line that names its party, which may be another block's."""
        near = [row for row in self.over if self.place[1] - row.box[3] < MAX_ROLE_DISTANCE or is_heading(row.text)]
        boxes = [pad_box(self.place, *_MIN_VIEW), *(row.box for row in (*self.caption, *near, *self.under))]
        return hull(np.array([*boxes, *([self.headed_by.view] if self.headed_by else [])]))

    def caption_text(self) -> str | None:
        """The label before the place, or else the line under it."""
        before = [phrase.text for row in self.caption for phrase in row.phrases if phrase.box[0] < self.place[0]]
        return next(iter([*before, *(row.text for row in self.under if row.legible)]), None)


def block_about(
    place: Array, places: Boxes, phrases: Sequence[Phrase], earlier: Sequence[Block]
) -> tuple[Block, list[Row]]:
    """The block without its rows under the place, and the rows that may be those. `earlier` are the blocks over it."""
    floor = max((block.box[3] for block in earlier), default=0)
    ceiling = min((other[1] for other in places if is_over(place, other)), default=np.inf)
    rows = [(row, centres(row.box)[1]) for row in _column(place, places, phrases)]
    # A tall signature reaches into its heading, and its rule is near its foot.
    top, bottom = max(place[1], place[3] - _MAX_CAPTION_HEIGHT), place[3] - 4
    caption = [row for row, y in rows if top <= y <= bottom]
    over = list(_over(place, [row for row, y in rows if floor < y < top]))
    return Block(place, ceiling, caption, over), [row for row, y in rows if bottom < y < ceiling]


def is_over(upper: Array, lower: Array) -> bool:
    shared = min(upper[2], lower[2]) - max(upper[0], lower[0])
    narrower = min(upper[2] - upper[0], lower[2] - lower[0])
    return bool(shared > 0.3 * narrower and centres(upper)[1] < lower[1])


def _column(place: Array, places: Boxes, phrases: Sequence[Phrase]) -> list[Row]:
    """The rows of what stands over, under and to the left of the place, and not nearer to a place beside it."""
    beside = places[(places[:, 2] < centres(place)[0]) | (places[:, 0] > centres(place)[0])]
    own = []
    for phrase in (each for each in phrases if re.search(r"\w", each.text) and not _SMALL_PRINT.search(each.text)):
        x0, _, x1, _ = phrase.box
        distance = max(place[0] - x1, x0 - place[2])
        is_label = x1 < place[2] and (phrase.text.endswith((":", "：")) or place[1] < centres(phrase.box)[1] < place[3])
        near = beside[np.abs(centres(beside)[:, 1] - centres(phrase.box)[1]) < _MAX_HEADING_DISTANCE]
        # A label stands before its place, so it is not the one's on its left.
        rival = np.maximum(near[:, 0] - x1, 3 * (x0 - near[:, 2])).min(initial=np.inf)
        reach = _MAX_LABEL_DISTANCE if is_label else _LABEL_WIDTH if x1 < place[2] else 0
        spans = -distance > 0.4 * min(x1 - x0, place[2] - place[0])
        if spans or distance < min(reach, rival):
            own.append(phrase)
    return [
        Row(
            tidy(" ".join(phrase.text for phrase in row)),
            hull(np.array([phrase.box for phrase in row])),
            min(phrase.confidence for phrase in row) >= _MIN_LEGIBLE_CONFIDENCE,
            row,
        )
        for row in rows_of(own)
    ]


def _over(place: Array, rows: list[Row]) -> Iterator[Row]:
    for row in reversed(rows):
        if row.is_prose or place[1] - row.box[3] > _MAX_HEADING_DISTANCE:
            return
        yield row


def rows_under(block: Block, rows: list[Row]) -> Iterator[Row]:
    """Those that are the block's own, and do not head the next."""
    bottom, ceiling = block.place[3], block.ceiling
    for number, row in enumerate(rows[:_MAX_ROWS_UNDER]):
        gap = row.box[1] - bottom
        names_role = any(role.search(row.text) for role in ROLES.values())
        may_pass_on = block.party or (gap > _MAX_LEADING and ceiling - row.box[3] < _MAX_FIELD_GAP)
        heads_next = (names_role or bool(may_pass_on and is_heading(row.text))) and not row.label
        heads_next = heads_next or bool(may_pass_on and ON_BEHALF.search(row.text))
        is_own_field = bool(re.search(r": ?\w", row.text)) and SIDE.match(row.text) and gap < MAX_LINE_GAP
        if heads_next and not is_own_field and (row.text.endswith(":") or gap > _MAX_LEADING or number > 1):
            return
        is_capitals = number > 1 and gap > _MAX_LEADING and row.text.isupper() and not row.label
        if is_capitals and ceiling - row.box[3] < _MAX_FIELD_GAP:
            return
        if not (row.legible or row.label) and gap > MAX_LINE_GAP:
            continue
        if row.is_prose or gap > (_MAX_FIELD_GAP if row.label else MAX_LINE_GAP):
            return
        yield row
        bottom = row.box[3]


def is_heading(text: str) -> bool:
    is_side = SIDE.search(text) and len(text.split()) < 4
    return bool(ON_BEHALF.search(text) or ((ORGANISATION.search(text) or is_side) and not OFFICE.search(text)))
