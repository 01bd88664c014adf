"""What `detect` finds on a page, in the form in which it travels to the later stages."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from inkmill.nets.detection import Detections
from inkmill.signatures.crops import cut, squared
from inkmill.signatures.ocr import OwnText
from inkmill.signatures.places.page_lines import Layout
from inkmill.signatures.places.slots import Shape, Slot
from inkmill.vision.arrays import Array, Boxes, Pixels

_MARK_SLACK = np.array([-0.12, -0.2, 0.12, 0.2])
# In ems over and under a slot: enough for its heading and its caption.
_ROWS_KEPT = (12, 4)
_HEADING_SHARE = 0.17
_PALEST_INK = 225


@dataclass(frozen=True)
class DetectedPage:
    """Boxes are pixels of the flat page, `image`."""

    image: Pixels
    to_page: Array
    layout: Layout
    marks: Detections
    slots: list[Slot]
    own_text: OwnText | None
    fields: list[dict[str, Any]]
    """The places that a template or the PDF gives."""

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
        return slot.shape != Shape.UNDERLINE and bool(cut(self.image, zone).min() < _PALEST_INK)

    def heading(self) -> int | None:
        """The first phrase that is centred near the top, where an exhibit has its title."""
        x0, y0, x1, _ = self.layout.phrases.T
        height, width = self.image.shape
        centred = (np.abs(x0 + x1 - width) < 0.08 * width) & (x1 - x0 < 0.5 * width) & (x1 - x0 > 2 * self.layout.em)
        found = np.flatnonzero(centred & (y0 < _HEADING_SHARE * height))
        return int(found[0]) if len(found) else None

    def square(self, zone: Array) -> Pixels:
        return squared(cut(self.image, zone))

    def packed(self) -> dict[str, Array]:
        """Of the image, only the rows near a slot and those of the page's heading are kept."""
        kept = np.zeros(len(self.image), bool)
        if (heading := self.heading()) is not None:
            kept[max(self.layout.phrases[heading, 1] - 4, 0) : self.layout.phrases[heading, 3] + 4] = True
        over, under = np.multiply(_ROWS_KEPT, self.layout.em).astype(int)
        for _, top, _, bottom in self.zones().astype(int).clip(0).tolist():
            kept[max(top - over, 0) : bottom + under] = True
        own = self.own_text
        facts = [self.layout.em, self.fields, own and (own.texts, own.born_digital)]
        return {
            "rows": self.image[kept],
            "kept": kept,
            "to_page": self.to_page,
            **{name: getattr(self.layout, name) for name in Layout._fields[1:]},
            "marks": np.column_stack([self.marks.boxes, self.marks.scores, self.marks.class_shares]),
            "slots": np.array(self.slots, int).reshape(-1, len(Slot._fields)),
            "words": own.boxes if own else np.zeros((0, 4)),
            "facts": np.frombuffer(json.dumps(facts).encode(), np.uint8),
        }

    @staticmethod
    def unpacked(arrays: Mapping[str, Array]) -> "DetectedPage":
        image = np.full((len(arrays["kept"]), arrays["rows"].shape[1]), 255, np.uint8)
        image[arrays["kept"]] = arrays["rows"]
        em, fields, own = json.loads(arrays["facts"].tobytes())
        marks = arrays["marks"]
        return DetectedPage(
            image,
            arrays["to_page"],
            Layout(em, *(arrays[name] for name in Layout._fields[1:])),
            Detections(marks[:, :4], marks[:, 4], marks[:, 5:]),
            [Slot(*row) for row in arrays["slots"].tolist()],
            own and OwnText(own[0], arrays["words"], own[1]),
            fields,
        )
