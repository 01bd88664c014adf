"""What a place holds, from the opinions of three networks and the words in it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from inkmill.signatures.places.cues import bits_of, cue_bit
from inkmill.signatures.places.detection import SIGNING
from inkmill.signatures.places.writing import OFTEN_WRITTEN
from inkmill.signatures.vocabulary import DATE, either, words

LIKELY_PEN_SCORE = 0.4
_MAX_SEALS_OWN_PEN = 0.45
_DIGITAL = re.compile(
    r"digitally ?signed|digital unterschrieben|firmado digitalmente|signé numériquement|数字签名者", re.I
)
_SERVICE = re.compile(
    r"docusigned|e-?signed by|electronically signed|\b[0-9A-F]{13,16}\.\.|\(\w{3} \d\d?, 20\d\d,? \d", re.I
)
_REMARK = either(words("see n/a none not refused declined pending void tbd to_(?:be|follow) on_file sign_here"))
_STAMP_SCRAP = re.compile(r"signed by|\bDN:|20\d\d[.,]\d\d[.,]\d\d|\d\d[:.]\d\d[:.]\d\d", re.I)


def _is_title_or_date(text: str) -> bool:
    if sum(map(str.isdigit, text)) >= max(4, sum(map(str.isalpha, text)) + 1) or DATE.fullmatch(text):
        return True
    return bool(text in OFTEN_WRITTEN or bits_of(text.partition(" ")[0]) & cue_bit("office") or _REMARK.match(text))


class Evidence(NamedTuple):
    shares: dict[str, float]
    """The place detector's probability of each of `CONTENTS`."""
    probability: float
    """The crop classifier's, that the place is signed."""
    pen: float
    """The signature detector's score of the best mark in the place."""
    text: str
    pen_text: str
    """What OCR reads in the best mark itself. A signature seldom reads as anything."""
    has_slashes: bool
    """`/s/` is typed in it."""
    is_typeset: bool
    """The best mark is text to the PDF, as a name in a script face is."""
    is_faint: bool = False
    script: str = ""
    """The mark as it is read if taken for cursive."""

    @property
    def signed(self) -> float:
        return sum(self.shares[kind] for kind in SIGNING)

    @property
    def confidence(self) -> float:
        return (self.signed + self.probability) / 2

    @property
    def is_agreed(self) -> bool:
        """Two networks see a signature. The place detector must not object: only it knows the surroundings."""
        if self.pen >= LIKELY_PEN_SCORE:
            return self.signed >= 0.5 or (self.signed >= 0.25 and self.probability >= 0.8)
        # Where the signature detector sees nothing at all, a ring or a blot is likelier than a hand.
        is_printed = self.is_electronic or self.is_stamp or self.is_mostly("e_signature")
        return self.signed >= 0.75 and self.probability >= 0.8 and bool(self.pen or is_printed)

    @property
    def reads_as_title_or_date(self) -> bool:
        return _is_title_or_date(self.pen_text) or _is_title_or_date(self.script)

    @property
    def is_writing(self) -> bool:
        return self.is_mostly("writing") or (self.signed >= 0.5 and not self.pen and _is_title_or_date(self.text))

    @property
    def is_stamp(self) -> bool:
        return self.shares["digital_signature"] >= 0.8 and not _SERVICE.search(self.text)

    @property
    def is_dated_stamp(self) -> bool:
        """A scan blurs a digital signature's small print, but often leaves a scrap of it."""
        return self.is_stamp and bool(_STAMP_SCRAP.search(self.text))

    @property
    def is_framed_script(self) -> bool:
        """Services set names in faces that look like print, so their small print counts as one opinion."""
        is_seen = self.probability >= 0.9 or (self.signed >= 0.6 and max(self.probability, self.pen) >= 0.3)
        return is_seen and self.shares["frame"] < 0.3 and bool(_SERVICE.search(self.text))

    def is_mostly(self, content: str) -> bool:
        return max(self.shares, key=self.shares.__getitem__) == content

    @property
    def is_electronic(self) -> bool:
        return self.is_typeset or bool(_SERVICE.search(self.text)) or self.shares["e_signature"] > 0.8


class Rule(NamedTuple):
    name: str
    applies: Callable[[Evidence], object]
    kind: str | None = None
    doubt: str | None = None
    confidence: float | None = None
    """Where words decide, rather than the networks."""


_WRITING = "writing that may be a date or a title"
# The first that applies decides.
_RULES = (
    Rule("digital_wording", lambda seen: _DIGITAL.search(seen.text), "digital_signature", confidence=0.9),
    Rule(
        "slashes",
        lambda seen: seen.has_slashes and not (seen.is_agreed and seen.pen >= LIKELY_PEN_SCORE),
        "typed",
        confidence=0.9,
    ),
    Rule("dated_digital_stamp", lambda seen: seen.is_dated_stamp, "digital_signature", confidence=0.8),
    Rule("legible_writing", lambda seen: seen.reads_as_title_or_date, doubt=_WRITING),
    Rule("faint", lambda seen: seen.is_faint, doubt="a mark that is too faint, as if erased"),
    Rule("digital_stamp", lambda seen: seen.is_agreed and seen.is_stamp, "digital_signature"),
    Rule("electronic_script", lambda seen: seen.is_agreed and seen.is_electronic, "e_signature"),
    Rule("pen", lambda seen: seen.is_agreed, "handwriting"),
    Rule("empty_frame", lambda seen: seen.is_mostly("frame"), doubt="an e-signature frame with nothing in it"),
    Rule("framed_script", lambda seen: seen.is_framed_script, "e_signature"),
    Rule("writing", lambda seen: seen.is_writing, doubt=_WRITING),
    Rule("seal", lambda seen: seen.is_mostly("seal") and seen.pen < _MAX_SEALS_OWN_PEN and seen.signed < 0.4),
    Rule(
        "disagreement",
        lambda seen: (
            seen.signed >= 0.5 or seen.pen >= LIKELY_PEN_SCORE or (seen.signed >= 0.1 and seen.probability >= 0.5)
        ),
        doubt="a mark on which the networks disagree",
    ),
    Rule("service_wording", lambda seen: _SERVICE.search(seen.text), doubt="a signing service's small print alone"),
    Rule("blank", lambda seen: True),
)


def deciding_rule(seen: Evidence) -> Rule:
    return next(rule for rule in _RULES if rule.applies(seen))
