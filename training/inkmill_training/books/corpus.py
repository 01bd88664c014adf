"""The classical Chinese corpus and the character set that it implies."""

import lzma
import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

import opencc

from inkmill.variants import CARVED_FORMS

_MIN_COUNT_FOR_FORMS = 30
_POPULAR_SHARE = 0.02
_LAST_COMMON_HAN = "\u9fff"
HAN = re.compile("[\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]")


def read_works(books: Path) -> list[str]:
    """The text of each work, with （） around notes."""
    with lzma.open(books / "corpus.txt.xz", "rt", encoding="utf-8") as corpus:
        return [work.replace("\n", "") for work in re.split(r"^# .*$", corpus.read(), flags=re.MULTILINE) if work]


def read_punctuated(books: Path) -> list[str]:
    """The paragraphs of the punctuated corpus, if there is one."""
    path = books / "more/punctuated.txt.xz"
    lines = lzma.decompress(path.read_bytes()).decode().splitlines() if path.exists() else []
    return [line for line in lines if line and not line.startswith("# ")]


def character_counts(works: list[str]) -> dict[str, int]:
    """Han characters, commonest first. Compatibility ideographs only repeat a shape, and are left out."""
    counts = Counter("".join(works))
    return {
        character: count
        for character, count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        if HAN.match(character) and unicodedata.is_normalized("NFC", character)
    }


def with_popular_forms(books: Path, counts: dict[str, int]) -> dict[str, int]:
    """Adds the simplified, Japanese and carved forms of common characters, as a share of the usual form's count."""
    counts = dict(counts)
    for form, usual in _listed_forms(books) + _popular_forms(counts):
        if HAN.match(form):
            counts[form] = max(counts.get(form, 1), round(_POPULAR_SHARE * counts.get(usual, 0)))
    return counts


def variant_groups(books: Path, counts: dict[str, int]) -> list[str]:
    """The forms of each character, commonest first. A simplified form counts only where it is no word of its own."""
    links = _listed_forms(books)
    for regional in map(opencc.OpenCC, ("hk2t", "tw2t", "jp2t")):
        converted = ((form, regional.convert(form)) for form in counts)
        links += [(form, usual) for form, usual in converted if counts[form] < counts.get(usual, 0)]
    # One simplified form may stand for two words, and must not join them.
    usual_of = dict(sorted(_popular_forms(counts), key=lambda link: counts.get(link[1], 0)))
    links += [link for link in usual_of.items() if counts.get(link[0], 0) < 2 * _POPULAR_SHARE * counts.get(link[1], 0)]
    leader = {character: character for character in counts}

    def root(character: str) -> str:
        return character if leader[character] == character else root(leader[character])

    for form, usual in links:
        if form in leader and usual in leader:
            leader[root(form)] = root(usual)
    groups: dict[str, str] = defaultdict(str)
    for character in counts:
        groups[root(character)] += character
    return ["", *groups.values()]


def _listed_forms(books: Path) -> list[tuple[str, str]]:
    """Each form with its usual one."""
    rows = (books / "variants.tsv").read_text(encoding="utf-8").splitlines()
    return [(form, row[0]) for row in rows if row[0] != "#" for form in row.split("\t")[1:]]


def _popular_forms(counts: dict[str, int]) -> list[tuple[str, str]]:
    links = [(form, group[0]) for group in CARVED_FORMS.split() for form in group[1:]]
    common = [character for character, count in counts.items() if count >= _MIN_COUNT_FOR_FORMS]
    for converter in map(opencc.OpenCC, ("t2s", "t2jp")):
        converted = ((converter.convert(usual), usual) for usual in common)
        links += [(form, usual) for form, usual in converted if form != usual and form <= _LAST_COMMON_HAN]
    return links
