"""The classical Chinese corpus and the character set that it implies."""

import lzma
import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

import opencc

HAN = re.compile("[\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]")


def read_works(books: Path) -> list[str]:
    """The text of each work, with （） around notes."""
    with lzma.open(books / "corpus.txt.xz", "rt", encoding="utf-8") as corpus:
        return [work.replace("\n", "") for work in re.split(r"^# .*$", corpus.read(), flags=re.MULTILINE) if work]


def character_counts(works: list[str]) -> dict[str, int]:
    """Han characters, commonest first. Compatibility ideographs only repeat a shape, and are left out."""
    counts = Counter("".join(works))
    return {
        character: count
        for character, count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        if HAN.match(character) and unicodedata.is_normalized("NFC", character)
    }


def variant_groups(books: Path, counts: dict[str, int]) -> list[str]:
    """The forms of each character, commonest first. Simplification would join different words, and is not used."""
    rows = (books / "variants.tsv").read_text(encoding="utf-8").splitlines()
    links = [(form, row[0]) for row in rows if row[0] != "#" for form in row.split("\t")]
    for regional in map(opencc.OpenCC, ("hk2t", "tw2t", "jp2t")):
        converted = ((form, regional.convert(form)) for form in counts)
        links += [(form, usual) for form, usual in converted if counts[form] < counts.get(usual, 0)]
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
