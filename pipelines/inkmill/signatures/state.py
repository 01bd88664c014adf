"""What the stages of the signatures pipeline hand on. With `--crops` it is just the classifier's square."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from inkmill.nets.detection import Detections
from inkmill.signatures.crops import cut, squared
from inkmill.signatures.ocr import OwnText
from inkmill.signatures.places.page_lines import PageLines
from inkmill.signatures.places.slots import Shape, Slot
from inkmill.vision.arrays import Array, Boxes, Pixels

_MARK_SLACK = np.array([-0.12, -0.2, 0.12, 0.2])
# In ems over and under a slot: enough for its heading and its caption.
_ROWS_KEPT = (12, 4)
_HEADING_SHARE = 0.17
_MAX_INK_GREY = 225


@dataclass(frozen=True)
class DetectedPage:
    """Boxes are pixels of the preprocessed page, `image`."""

    rows: Pixels
    kept: Array
    """Which rows of the page `rows` holds."""
    to_page: Array
    layout: PageLines
    marks: Detections
    slots: list[Slot]
    own_text: OwnText | None
    fields: list[dict[str, Any]]
    """The places that a template or the PDF gives."""

    @cached_property
    def image(self) -> Pixels:
        """White where its rows were not kept."""
        image = np.full((len(self.kept), self.rows.shape[1]), 255, np.uint8)
        image[self.kept] = self.rows
        return image

    def zones(self) -> Boxes:
        """What the classifier looks at: a loose box about each mark, then each slot."""
        boxes = self.marks.boxes
        loose = boxes + np.tile(boxes[:, 2:] - boxes[:, :2], 2) * _MARK_SLACK
        return np.vstack([loose, *(slot.zone(self.layout.em) for slot in self.slots)])

    def inked_zones(self) -> Array:
        """The zones that are worth the classifier's time."""
        return np.flatnonzero([True] * len(self.marks) + list(map(self._is_inked, self.slots)))

    def _is_inked(self, slot: Slot) -> bool:
        zone = slot.zone(self.layout.em)
        if slot.shape == Shape.GAP:
            # Its zone reaches into the print over and under it.
            zone[1::2] = slot.base - 1.6 * self.layout.em, slot.base
        return slot.shape != Shape.UNDERLINE and bool(cut(self.image, zone).min() < _MAX_INK_GREY)

    def heading(self) -> int | None:
        """The first phrase that is centred near the top, where an exhibit has its title."""
        x0, y0, x1, _ = self.layout.phrases.T
        height, width = len(self.kept), self.rows.shape[1]
        centred = (np.abs(x0 + x1 - width) < 0.08 * width) & (x1 - x0 < 0.5 * width) & (x1 - x0 > 2 * self.layout.em)
        found = np.flatnonzero(centred & (y0 < _HEADING_SHARE * height))
        return int(found[0]) if len(found) else None

    def square(self, zone: Array) -> Pixels:
        return squared(cut(self.image, zone))

    def trimmed(self) -> "DetectedPage":
        """With only the rows near a slot or a mark, and those of the page's heading."""
        kept = np.zeros_like(self.kept)
        if (heading := self.heading()) is not None:
            kept[max(self.layout.phrases[heading, 1] - 4, 0) : self.layout.phrases[heading, 3] + 4] = True
        over, under = np.multiply(_ROWS_KEPT, self.layout.em).astype(int)
        for _, top, _, bottom in self.zones().astype(int).clip(0).tolist():
            kept[max(top - over, 0) : bottom + under] = True
        return replace(self, rows=self.rows[kept[self.kept]], kept=kept)


@dataclass(frozen=True)
class ClassifiedPage:
    """With the classifier's answers for each of the page's zones."""

    detected: DetectedPage
    probabilities: Array
    attention: Array
