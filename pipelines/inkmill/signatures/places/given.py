"""The places that need no finding, because a template or the PDF itself names them."""

from typing import Any

import numpy as np

from inkmill.decode import Scan
from inkmill.signatures.places.pdf_fields import signature_fields
from inkmill.signatures.places.slots import Shape, Slot
from inkmill.signatures.places.template import LAST_PAGE, TemplateField
from inkmill.signatures.preprocess import Flat
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import centres, transform_box

_NOWHERE = np.array([0, 0, 8, 8])


def given_places(
    template: list[TemplateField], page_number: int, scan: Scan, flat: Flat
) -> tuple[list[Slot], list[dict[str, Any]], list[str]]:
    """The slots, the facts of each, and the kinds of the digital signatures that do not show on the page."""
    places: list[tuple[Array, dict[str, Any]]] = []
    invisible = []
    for field in signature_fields(scan):
        if field.box is None and field.signed:
            invisible.append("certifying" if field.certifies else "approval")
        else:
            box = transform_box(np.array(field.box), flat.from_scan) if field.box else _NOWHERE
            places.append((box, {"name": field.name, "signed": field.signed}))
    if template:
        signed = [centres(box) for box, facts in places if facts["signed"]]
        places = []
        for number, (party, wanted, shares) in enumerate(template):
            # In a folder of page images any page may be the last: the verdict keeps only the one that is.
            if wanted == page_number or (wanted == LAST_PAGE and page_number >= len(scan.document)):
                box = np.tile(flat.image.shape[::-1], 2) * shares
                facts: dict[str, Any] = {"party": party, "field": number, "last_page": wanted == LAST_PAGE}
                holds = any((box[:2] <= middle).all() and (middle < box[2:]).all() for middle in signed)
                places.append((box, facts | {"signed": True} if holds else facts))
    shape = Shape.TEMPLATE if template else Shape.PDF_FIELD
    slots = [Slot._make([*box.round().astype(int).tolist(), shape, index]) for index, (box, _) in enumerate(places)]
    return slots, [facts for _, facts in places], invisible
