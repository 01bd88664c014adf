"""The classical Chinese corpus and the character set that it implies."""

import lzma
import re
import unicodedata
from collections import Counter
from pathlib import Path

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
