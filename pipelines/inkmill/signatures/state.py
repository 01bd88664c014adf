"""What the stages of the signatures pipeline hand on. With `--crops` it is just the classifier's square."""

from dataclasses import dataclass
from typing import Any

from inkmill.signatures.ocr import OwnText
from inkmill.signatures.parties import Party
from inkmill.signatures.places.finder import Proposals
from inkmill.signatures.places.model import PagePlaces
from inkmill.vision.arrays import Array, Boxes, Pixels


@dataclass(frozen=True)
class DetectedPage:
    """A page that may have a place or a signature. Boxes are pixels of the preprocessed page, `image`."""

    image: Pixels
    colour: bytes | None
    """A JPEG of how `image` looks to a person, or None if that is grey."""
    to_page: Array
    own_text: OwnText | None
    proposals: Proposals
    given: Boxes
    """The places of a template or of the PDF's fields."""
    given_facts: list[dict[str, Any]]
    parties: list[Party]


@dataclass(frozen=True)
class ClassifiedPage:
    detected: DetectedPage
    found: PagePlaces
