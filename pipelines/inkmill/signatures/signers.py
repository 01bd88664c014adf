"""Whose each place is, in what role, and the signer's name, title and date."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from inkmill.signatures.blocks import (
    MAX_LINE_GAP,
    MAX_ROLE_DISTANCE,
    Block,
    Row,
    block_about,
    is_heading,
    is_over,
    rows_under,
)
from inkmill.signatures.parties import Party, party_meant
from inkmill.signatures.places.phrases import Phrase
from inkmill.signatures.vocabulary import (
    AGREEMENT,
    DATE,
    LABELS,
    LEGAL_FORM,
    OFFICE,
    ON_BEHALF,
    ORGANISATION,
    ROLES,
    SIDE,
    either,
    is_organisation,
    words,
)
from inkmill.vision.arrays import Boxes
from inkmill.vision.boxes import hull

_MAX_PLAIN_HEADING_DISTANCE = 150
_PUNCTUATION = " :,;/|-[]\"'"
_CLOSING = either(words("sincerely truly faithfully regards cordially respectfully"))
_FORMULA = either(
    words("agreed accepted acknowledged approved executed received follows"),
    _CLOSING.pattern,
    words("подписи fait"),
)
_CONTINUED = re.compile(r"(?i:\b(?:of|and|through|for|the|dba|d/b/a)|&|, an?)$")
_AGENT = either(words(r"by its d/?b/?a and as"))
_OFFICE_OF = either(f"(?:{OFFICE.pattern})(?:,| of) ")
_ASIDE = re.compile(r"(?:^|,) ?an? .*|, AN? .*|\( ?:? ?\)|'s\W*$|^as ")
"""Such as `a Delaware corporation`."""
_TYPED = re.compile(r"^\W*[/\\] ?[sS] ?[/\\] ?")
_PERSON = re.compile(r"[^\W\d_][\w'-]*(?:(?:\. ?| )[^\W\d_][\w'-]*){1,4}\.?|[\u4e00-\u9fff]{2,4}")


class _Mention(NamedTuple):
    text: str
    name: str
    """The text without a label such as `Buyer:`."""
    on_behalf: bool
    legible: bool


def read_blocks(places: Boxes, phrases: Sequence[Phrase], parties: Sequence[Party]) -> list[Block]:
    """`places` come from the top down, so that each block takes its own lines before the next looks for a heading."""
    blocks: list[Block] = []
    for place in places:
        earlier = [block for block in blocks if is_over(block.place, place)]
        block, below = block_about(place, places, phrases, earlier)
        # A block that is named over its place leaves a name under it to the next.
        _name(block, parties)
        block.is_headed = block.party_rule not in (None, "heading")
        block.under = list(rows_under(block, below))
        _name(block, parties)
        block.role = _role(block)
        _inherit(block, earlier, parties)
        blocks.append(block)
    return blocks


def signer_of(block: Block) -> dict[str, str | None]:
    """The name, title and date, where they are printed legibly."""
    rows = [row for row in (*block.under, *block.caption, *block.over[:4]) if row.legible]
    bare = [row.text for row in rows if not row.label and not is_heading(row.text)]
    pieces = [piece.strip(_PUNCTUATION) for text in bare for piece in _TYPED.sub("", text).split(",")]
    pieces = [piece for piece in pieces if block.party_rule == "signer" or piece != block.party]
    values = {kind: [_value(row) for row in rows if row.label == kind] for kind in LABELS}
    names = [*values["name"], *(_TYPED.sub("", text) for text in values["signature"]), *pieces]
    dates = (DATE.search(text) for text in (*values["date"], *(row.text for row in rows[: len(block.under) + 1])))
    return {
        "name": next(filter(_is_person, (name.split(",")[0] for name in names)), None),
        "title": next(filter(None, (*values["title"], *filter(OFFICE.search, pieces))), None),
        "date": next((date[0] for date in dates if date), None),
    }


def closes_letter(block: Block) -> bool:
    return any(_CLOSING.search(row.text) for row in block.over if block.place[1] - row.box[3] < MAX_ROLE_DISTANCE)


def _is_person(text: str) -> bool:
    is_capitalised = all(not word[0].islower() for word in text.split())
    other = (OFFICE, ORGANISATION, SIDE, _FORMULA, *ROLES.values(), *LABELS.values())
    return bool(_PERSON.fullmatch(text)) and is_capitalised and not any(pattern.search(text) for pattern in other)


def _value(row: Row) -> str:
    label = LABELS[row.label or ""]
    return label.sub("", row.text.lstrip("( "), count=1).strip(_PUNCTUATION + "()")


def _mentions(block: Block) -> Iterator[_Mention]:
    """What may name the party, nearest first."""
    # `By: Alder GP, LLC` and `its general partner` tell who signs for the party.
    over = sorted(_joined(block.over[::-1]), key=lambda row: (bool(_AGENT.match(row.text)), -row.box[1]))
    for row in (*block.caption, *over, *_joined(block.under)):
        if row.label not in (None, "signature", "name") or re.search(r"\d{3}|\d/\d|@", row.text):
            continue
        *before, text = ON_BEHALF.split(row.text)
        after_office = _OFFICE_OF.split(text)[-1]
        text = after_office if is_organisation(after_office) and " " in after_office else text
        for label in (LABELS["signature"], LABELS["name"]):
            text = label.sub(":", text)
        text = re.sub(r"[ :]*:", ":", _ASIDE.sub("", text)).strip(_PUNCTUATION)
        if re.search(r"\w", text := _TYPED.sub("", text)):
            name = re.sub(r"^[\w ]{2,20}: (?=\w)", "", text)
            yield _Mention(text, name.strip(_PUNCTUATION), bool(before), row.legible)


def _joined(rows: list[Row]) -> list[Row]:
    """With a name that runs over several rows as one."""
    joined: list[Row] = []
    for row in rows:
        if joined and _runs_on(joined[-1], row):
            last = joined.pop()
            row = Row(f"{last.text} {row.text}", hull(np.array([last.box, row.box])), last.legible and row.legible, [])
        joined.append(row)
    return joined


def _runs_on(upper: Row, lower: Row) -> bool:
    if lower.label or lower.box[1] - upper.box[3] > MAX_LINE_GAP:
        return False
    if _CONTINUED.search(upper.text):
        return True
    if "behalf" in upper.text:
        return is_organisation(lower.text)
    is_whole = (
        upper.label or upper.text.endswith((":", ".")) or _FORMULA.search(upper.text) or SIDE.fullmatch(upper.text)
    )
    is_tail = (
        is_organisation(lower.text) and len(lower.text.split()) < 5 and upper.text.isupper() == lower.text.isupper()
    )
    return (
        is_tail
        and not is_whole
        and not re.search(LEGAL_FORM, upper.text, re.IGNORECASE)
        and not OFFICE.search(upper.text)
    )


def _name(block: Block, parties: Sequence[Party]) -> None:
    """The first of these rules that gives a party decides."""
    mentions = list(_mentions(block))
    side = _side(mentions)
    filled = next((each.name for each in mentions if side and each.text.startswith(f"{side}: ")), "")
    represented = next((each.name for each in mentions if each.on_behalf), "")
    firms = [each for each in mentions if is_organisation(each.name) and not each.name.split()[0].islower()]
    organisation = next((each.name for each in firms if each.legible), "")
    meant = [(*party_meant(each.text, parties), each) for each in mentions]
    score, index, best = max(meant, key=lambda each: each[0], default=(0, None, None))
    party = None if index is None else parties[index]
    is_whole = (
        party and best and best.legible and len(party.name) <= len(best.name) + 4 and not OFFICE.search(best.name)
    )
    rules = {
        "named_in_opening": party and score > 1 and party.described(best.name if best and is_whole else ""),
        "term_of_opening": party and party.described(organisation or filled),
        "on_behalf": represented and Party(represented, [side]).described(),
        "organisation": organisation and Party(organisation, [side]).described(),
        "side": Party(filled, [side]).described(),
        "illegible": firms[0].name if firms else None,
        "heading": _plain_heading(block),
    }
    block.party_rule, block.party = next(((rule, name) for rule, name in rules.items() if name), (None, None))


def _side(mentions: list[_Mention]) -> str:
    """Such as `Buyer`, as a label or as a line of its own."""
    labels = (label for each in mentions if SIDE.fullmatch(label := each.text.partition(":")[0]))
    short = (each.text for each in mentions if len(each.text.split()) < 4 and SIDE.search(each.text))
    lines = (text for text in short if not any(other.search(text) for other in (AGREEMENT, OFFICE, ORGANISATION)))
    return next(labels, None) or next(lines, "")


def _plain_heading(block: Block) -> str | None:
    """The top line of the block, if it may be a name."""
    bottom, heading = block.place[1], None
    for row in block.over:
        is_apart = bottom - row.box[3] > (MAX_LINE_GAP if heading else _MAX_PLAIN_HEADING_DISTANCE)
        if is_apart or any(pattern.search(row.text) for pattern in (_FORMULA, AGREEMENT, DATE)):
            break
        bottom = row.box[1]
        is_other = row.label or any(pattern.search(row.text) for pattern in (OFFICE, *ROLES.values()))
        is_name = re.fullmatch(r"\W?(?![a-z]+\b)[^\W\d][^\d:]{2,50}:?", row.text) and not re.search(
            r"[a-z]{3}\.$", row.text
        )
        if row.legible and is_name and not is_other:
            heading = row.text.strip(_PUNCTUATION)
    return heading


def _role(block: Block) -> str:
    over = [row for row in block.over if block.place[1] - row.box[3] < MAX_ROLE_DISTANCE]
    for row in (*block.caption, *block.under[:2], *over):
        for role, pattern in ROLES.items():
            if pattern.search(row.text):
                return role
        # `In the presence of:` may head the parties' own blocks.
        if any(row is each for each in over) and is_heading(row.text) and row.text.isupper():
            break
    return "party"


def _inherit(block: Block, earlier: list[Block], parties: Sequence[Party]) -> None:
    """A place with no heading of its own belongs to the block over it, or else to whoever is named under it."""
    signer = signer_of(block)
    is_unheaded = block.party is None or (block.party_rule == "heading" and block.party == signer["name"])
    if block.role == "party" and is_unheaded and earlier:
        headed = [each for each in earlier if each.role == "party" and each.party_rule not in (None, "signer")]
        all_organisations = parties and all(is_organisation(party.name) for party in parties)
        is_individual = signer["name"] and not signer["title"] and len(block.under) < 3 and not all_organisations
        if earlier[-1].role == "witness" and not (signer["title"] and headed):
            block.role = "witness"
        elif (
            headed
            and not (is_individual and signer_of(headed[-1])["title"])
            and (block.party is None or headed[-1].party_rule != "heading")
        ):
            block.party, block.party_rule = headed[-1].party, "block_over"
            block.headed_by = headed[-1]
    person = ", ".join(filter(None, (signer["name"], signer["title"])))
    if person and (block.party is None or block.role != "party"):
        block.party, block.party_rule = person, "signer"
