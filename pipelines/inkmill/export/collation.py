"""What collating with another text has left in a glyph's `details`."""

from typing import NamedTuple

from inkmill.page import Page, Region

COLLATION = "collation"


class Collation(NamedTuple):
    text: str = ""
    """The other text's name."""
    reading: str | None = None
    """What that text has instead of the glyph. It is empty where the text lacks the character."""
    added: str = ""
    """What that text has after the glyph, and the page lacks."""
    before: str = ""
    """Punctuation that opens before the glyph."""
    after: str = ""
    paragraph: bool = False
    """A paragraph ends here."""


_NONE = Collation()


def collation_of(glyph: Region) -> Collation:
    stored = (glyph.details or {}).get(COLLATION)
    return Collation(**{name: stored[name] for name in Collation._fields if name in stored}) if stored else _NONE


def is_in_passage(glyph: Region) -> bool:
    return COLLATION in (glyph.details or {})


def is_collated(page: Page) -> bool:
    return COLLATION in (page.details or {}) or any(map(is_in_passage, page.regions))
