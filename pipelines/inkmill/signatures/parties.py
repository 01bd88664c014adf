"""The parties that a contract's opening names, and which of them a line of a signature block means."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz import fuzz

from inkmill.signatures.vocabulary import (
    AGREEMENT,
    BODY,
    LEGAL_FORM,
    ORGANISATION,
    SIDE,
    either,
    is_organisation,
    tidy,
    words,
)

OPENING_LENGTH = 3000
_MAX_SENTENCE_LENGTH, _MAX_PARTY_LENGTH = 1500, 450
_MIN_WORD_RATIO, _MIN_DAMAGED_RATIO = 82, 70
_BETWEEN = either(words("between among(?:st)? (?:entered_into|made)_by(?!_and) zwischen entre"), r"\bparties ?:")
_RECITALS = either(
    words("whereas recitals witnesseth background now,?_therefore pursuant_to_which whereby each_(?:of|an?)"),
    r"\((?:each|collectively|together|individually)",
)
_SENTENCE_END = re.compile(r"(?:(?<=[)\"])|\d{4}|\b[a-z]{4,}) ?[.:]\"? (?!(?i:and)\b)")
_AND = r"(?:and|And|AND|und|et|y)\b:? "
_NEXT_PARTY = re.compile(
    rf"(?<=[)\"])[,;.]? {_AND}(?!its|their|is|shall|having|with)|[,;.] {_AND}(?=(?:the\b ?)?[A-Z\[(,])| (?:And|AND):? "
)
# Without a comma or a bracket before it, `and` is usually part of a name.
_PLAIN_AND = re.compile(
    rf"(?i:{LEGAL_FORM})\.? {_AND}| {_AND}(?=(?i:the) [A-Z]|(?:[A-Z][\w&.,-]* ){{1,4}}(?i:{LEGAL_FORM}))"
)
_NEXT_OPENING = re.compile(r"(?:THIS|This) [\w ]{0,40}?(?:AGREEMENT|Agreement|Contract|CONTRACT)|by and between")
_QUOTED_TERM = re.compile(
    r"\([^()\"]{0,70}(?:\"|(?<!\w)')([^\"()]{2,40}?)[,.]?[\"'][^()]{0,60}\)"
    r"|(?i:here ?(?:in)? ?after)[^\"(),.]{0,45}\"([^\"()]{2,40}?)[,.]?\""
)
_PLAIN_TERM = re.compile(
    r"(?i:here ?(?:in)? ?after(?: (?:referred|to|as|called|known|the))*+) '?([\w/ -]{2,30}?) ?[',.)]"
    rf"|\((?:the )?([A-Z][A-Z/-]{{1,9}}|(?i:{SIDE.pattern}))\)"
)
_NO_PARTY = either(
    words("agreement date part(?:y|ies)$ mo[ua] amendment contract terms? premises property usa?"), r"^\W|^.$"
)
_NAME = re.compile(
    rf"(?:[A-ZÀ-Þ][\w&'.-]*|[a-z]+[A-Z]\w*|\d+[A-Z]\w*)"
    rf"(?:(?: (?:of|and|for|the|de|&))* [A-ZÀ-Þ][\w&'.-]*|, (?i:{LEGAL_FORM})\.?){{0,9}}"
)
_AFTER_NAME = re.compile(rf"({LEGAL_FORM}\.) (?!{LEGAL_FORM}).*", re.IGNORECASE)
_LEAD = re.compile(r"(?:\W*\(?\d[.)]|\W*(?i:the|dem|der|la|le|el|les soussignés|m/s)\b)*[\s:.\[]*")
_LABELLED = re.compile(r"([甲乙丙]方)(?:\([^)]{1,8}\))?: ?([^\s:甲乙丙]{2,30}?公司)?|именуем\w+ в дальнейшем \"?(\w+)")
_COMMON = either(LEGAL_FORM, BODY, SIDE.pattern, words("the of and for city town county state office united states"))


class Party(NamedTuple):
    name: str
    """Empty where the contract leaves it blank or only describes the party."""
    terms: Sequence[str] = ()
    """What the contract calls it, such as `Tenant`."""

    def described(self, name: str = "") -> str:
        """`Birch Supply, Inc. (Tenant)`, with the name as a signature block has it if that is given."""
        name = name or self.name
        term = next(iter(self.terms), "")
        if name and term and not set(_words(term)) <= set(_words(name)):
            return f"{name} ({term})"
        return name or term


def parties_in(opening: str) -> list[Party]:
    """Two or more, or none. A title may name them too, so the sentence that defines most terms is taken."""
    text = tidy(opening)[: OPENING_LENGTH + _MAX_SENTENCE_LENGTH]
    readings = [
        list(_listed(text[found.end() :][:_MAX_SENTENCE_LENGTH], "among" in found[0].casefold()))
        for found in _BETWEEN.finditer(text, 0, OPENING_LENGTH)
        if AGREEMENT.search(text, max(found.start() - 300, 0), found.end())
    ]
    labelled = {side or term: name for side, name, term in _LABELLED.findall(text)}
    readings.append([Party(name, [term]) for term, name in labelled.items()])
    plausible = [found for found in readings if len(found) > 1 and _are_parties(found)]
    return max(plausible, key=lambda found: min(sum(bool(party.terms) for party in found), 2), default=[])


def may_name_parties(opening: str) -> bool:
    return bool(_BETWEEN.search(opening) or _LABELLED.search(tidy(opening)))


def _are_parties(found: list[Party]) -> bool:
    """`Between` has other uses."""
    names = [party.name for party in found]
    return any(party.terms for party in found) or (all(names) and any(map(ORGANISATION.search, names)))


def _listed(text: str, several: bool) -> Iterator[Party]:
    text = _RECITALS.split(_NEXT_OPENING.split(text)[0])[0]
    if not (first := _NEXT_PARTY.search(text) or _PLAIN_AND.search(text, 0, _MAX_PARTY_LENGTH)):
        return
    rest = _NEXT_PARTY.split(_SENTENCE_END.split(text[first.end() :] + " ")[0])
    for number, piece in enumerate([re.sub(f"{_AND}$", "", text[: first.end()]), *rest]):
        parties = list(_defined(piece if several or not number else piece[:_MAX_PARTY_LENGTH], several))
        # Past the second, `and` more often goes on with the sentence than with the list.
        if number > 1 and not (parties[0].name and parties[0].terms and '"' in piece):
            return
        yield from parties


def _defined(piece: str, several: bool) -> Iterator[Party]:
    """One party, or those of a list that only commas part."""
    quoted = [found for found in _QUOTED_TERM.finditer(piece) if not _NO_PARTY.search(found[1] or found[2])]
    starts = [
        one.end()
        for one, other in pairwise(quoted)
        if several or re.match(r"[,;] (?:the )?[A-Z(]", piece[one.end() : other.start()])
    ]
    for start, stop in pairwise([0, *starts, len(piece)]):
        text = piece[start:stop].lstrip(",;") if start else piece[:stop]
        name = _NAME.match(_AFTER_NAME.sub(r"\1", _LEAD.sub("", text, count=1)))
        terms = ["".join(groups).strip() for kind in (_QUOTED_TERM, _PLAIN_TERM) for groups in kind.findall(text)]
        yield Party(name[0] if name else "", [term for term in dict.fromkeys(terms) if not _NO_PARTY.search(term)])


def party_meant(text: str, parties: Sequence[Party]) -> tuple[float, int | None]:
    """The score and the index of the party that `text` names. A score over 1 rests on the name, and not on a term."""
    scores = [_score(text, party) for party in parties]
    best = max(scores, default=0)
    return (best, scores.index(best)) if best and scores.count(best) == 1 else (0, None)


def is_same_name(one: str, other: str) -> bool:
    """`Party A` and `Party B` are close too, so only long names may differ by a misread letter."""
    if fuzz.ratio(one.casefold(), other.casefold()) >= 90:
        return one.casefold().split()[-1:] == other.casefold().split()[-1:] or len(one.split()[-1]) > 2
    first, second = sorted((_distinctive(one), _distinctive(other)), key=len)
    return bool(ORGANISATION.search(one) and ORGANISATION.search(other)) and _share(first, second) == 1


def _score(text: str, party: Party) -> float:
    found, name = _words(text), _distinctive(party.name)
    share = _share(name, found)
    if share >= 0.6 or (share and _share(name[:1], found) and (ORGANISATION.search(text) or len(found) == 1)):
        return 1 + share + _share(_words(party.name), found)
    initials = "".join(word[0] for word in party.name.split() if word[0].isupper())
    terms = [*party.terms, *([initials] if len(initials) > 2 else [])]
    # The block of another contract's `Customer` is not this one's.
    if name and is_organisation(party.name) and is_organisation(text) and _distinctive(text):
        terms = list(filter(_distinctive, terms))
    for term in terms:
        # `Company` in `Birch Trading Company` is no term, and nor is `City` in the name of another city.
        where = r"(?<!\w){}(?!\w)" if _distinctive(term) else r"(?:^\W*(?:the |for (?:the )?)?|\(){}(?!\w| of)"
        if re.search(where.format(re.escape(term)), text, re.IGNORECASE):
            return 1
    # A signature may sprawl over the name.
    whole = "".join(name)
    return 1.01 if len(whole) > 5 and fuzz.ratio(whole, "".join(_distinctive(text))) >= _MIN_DAMAGED_RATIO else 0


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _distinctive(name: str) -> list[str]:
    return [word for word in _words(_COMMON.sub(" ", name)) if len(word) > 1]


def _is_same_word(word: str, other: str) -> bool:
    """A speck may end a name early."""
    return fuzz.ratio(word, other) >= _MIN_WORD_RATIO or (len(word) > 3 and other.startswith(word))


def _share(wanted: list[str], found: list[str]) -> float:
    hits = sum(any(_is_same_word(word, other) for other in found) for word in wanted)
    return hits / len(wanted) if wanted else 0
