"""The corpus, typefaces, real crops and real pages that the book recipes train on."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow.parquet as pq

from inkmill.books.alphabet import FOREIGN, LATIN, NOT_A_CHARACTER, OTHER_SCRIPT, PUNCTUATION, SYMBOLS
from inkmill.books.roles import BODY, HORIZONTAL, IN_MARGIN, INVERTED, LAYOUT_MAPS, MARGIN, SEAL, WRITING
from inkmill.vision.arrays import Pixels
from inkmill.vision.boxes import centres, hull
from inkmill_training.books.corpus import (
    character_counts,
    read_punctuated,
    read_works,
    variant_groups,
    with_popular_forms,
)
from inkmill_training.books.pages import UNKNOWN, UNLABELLED, BookPage
from inkmill_training.books.synthesis.typefaces import (
    FONTS,
    HANDS,
    Typeface,
    font_typeface,
    hand_typeface,
    real_typeface,
)
from inkmill_training.datasets import in_validation_split, read_jsonl, require
from inkmill_training.detection import UNKNOWN_CLASS

ALIGNED_FILE = "aligned.jsonl"
_LICENSED = ("yongle", "open-guji", "nk2028", "view2future", "shanleiguang")
CORPUS_SOURCES = {
    "Kanseki Repository (Kanripo), text": "CC0 1.0 in the copies used",
    "Yongle canons, text by CBETA and DharmaCloud": "declared CC0 by DharmaCloud; CBETA's own terms are non-commercial",
    "Punctuated texts from Chinese Notes, Wikisource, TLS and chinese-poetry": "CC BY-SA 3.0 and 4.0; MIT",
}
_LICENSED_SOURCES = CORPUS_SOURCES | {
    "Fonts from Debian and npm: "
    + ", ".join(sorted({font.package for font in FONTS.values()})): "free licences, as packaged",
    "KanjiVG by Ulrich Apel, strokes": "CC BY-SA 3.0",
    "Hanzi Writer's data, from Make Me a Hanzi, strokes": "Arphic Public License",
    "Yongle canons, scanned by Shandong Provincial Library, cropped by DharmaCloud": "declared CC0 by DharmaCloud",
    "open-guji sample pages": "Apache-2.0",
    "廣韻 and 指微韻鑑 scans from nk2028": "CC0 1.0; the text of 廣韻, from cjkvi-dict, GPL-2.0",
    "赤壁賦 (inkGrid) and 問經堂印譜 (vModou) scans": "MIT",
    "Readings by PP-OCRv6, as weak labels (model-labelled)": "Apache-2.0",
}
_OTHER_SOURCES = {
    "Vietnamese Nôm Preservation Foundation and National Library of Vietnam, boxes from course INT3404E": "none stated",
    "四庫全書總目 (worldly-ocr), Song editions (DataVis), canons (tripitakas, CoinLQ), ytenx and others": "none stated",
    "Rubbings (shufabeitie, Chinese Notes, DataVis) and calligraphy (calligraphy_data, shufadict)": "none stated",
    "白石道人歌曲 scans and labels from KuiSCIMA": "GPL-3.0 (repository)",
}
# Whole editions stay out of training, so that validation says how unseen books fare.
_VALIDATION_BOOKS = (
    *(f"白石道人歌曲 {edition}" for edition in ("Zhang", "張本", "Shanghai manuscript", "上海鈔本")),
    *("tnvnpf-018", "資治通鑑", "周易注疏", "普寧藏", "妙法蓮華經(摺本)", "華嚴經"),
)
# What is no Han character is drawn as often as a character with this count in the corpus. Later entries overrule.
_NOMINAL_COUNTS = {
    PUNCTUATION: 20_000,
    "，。、": 300_000,
    SYMBOLS + "卍": 20_000,
    LATIN: 1500,
    FOREIGN: 6_000_000,
    OTHER_SCRIPT: 500_000,
}


def read_grey(path: Path) -> Pixels:
    return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE))


def edition_of(row: dict[str, Any]) -> str:
    """One canon fills half the pages and counts as one edition."""
    return "yongle" if row["source"].startswith(("yongle", "dharmacloud")) else str(row["book"])


def is_validation(row: dict[str, Any]) -> bool:
    """Some whole books, and every eighth page of those whose boxes are by people."""
    return row["book"] in _VALIDATION_BOOKS or (row["source"] == "nom-boxes" and in_validation_split(row["image"], 8))


class BookDataset:
    """Everything under `data/books` that may be trained on. `work` holds rendered fonts and aligned pages."""

    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        self.books, self.work, self.licensed_only = data / "books", work, licensed_only
        require(self.books / "corpus.txt.xz")

    def allows(self, source: str) -> bool:
        return not self.licensed_only or source.startswith(_LICENSED)

    def sources(self) -> dict[str, str]:
        return _LICENSED_SOURCES | ({} if self.licensed_only else _OTHER_SOURCES)

    @cached_property
    def works(self) -> list[str]:
        return read_works(self.books)

    @cached_property
    def punctuated(self) -> list[str]:
        return read_punctuated(self.books)

    @cached_property
    def han_counts(self) -> dict[str, int]:
        return with_popular_forms(self.books, character_counts(self.works + self.punctuated))

    @cached_property
    def counts(self) -> dict[str, int]:
        return self.han_counts | {c: count for characters, count in _NOMINAL_COUNTS.items() for c in characters}

    @cached_property
    def variants(self) -> list[str]:
        return variant_groups(self.books, self.han_counts)

    @cached_property
    def _with_variants(self) -> set[str]:
        groups = variant_groups(self.books, character_counts(self.works))
        return {character for group in groups if len(group) > 1 for character in group}

    def _as_printed(self, character: str | None, source: str) -> str:
        """The canon's transcribers wrote the modern form for a variant, and the classifier must not learn to."""
        modernised = source == "yongle" and character in self._with_variants
        return character if character and not modernised else UNLABELLED

    @cached_property
    def fonts(self) -> list[Typeface]:
        characters, cache = "".join(self.counts), self.work / "fonts"
        printed = [font_typeface(name, characters, cache) for name in FONTS]
        return printed + [hand_typeface(number, characters, cache) for number in range(HANDS)]

    @cached_property
    def alphabet(self) -> str:
        """The class for no character, then every other that some font draws."""
        return NOT_A_CHARACTER + "".join(c for c in self.counts if any(c in font.masks for font in self.fonts))

    @cached_property
    def crops(self) -> list[dict[str, Any]]:
        files = [file for name in ("glyphs.parquet", "more/glyphs.parquet") if (file := self.books / name).exists()]
        rows = [row for file in files for row in pq.read_table(file).to_pylist() if self.allows(row["source"])]
        return [row | {"crop": cv2.imdecode(np.frombuffer(row["png"], np.uint8), cv2.IMREAD_GRAYSCALE)} for row in rows]

    @cached_property
    def real_faces(self) -> list[Typeface]:
        by_source = defaultdict(list)
        for row in self.crops:
            if row["book"] not in _VALIDATION_BOOKS and self._as_printed(row["char"], row["source"]) in self.counts:
                by_source[row["source"]].append((row["char"], row["crop"]))
        return [real_typeface(crops, len(crops) ** 0.5) for crops in by_source.values()]

    def rows(self, folder: str, name: str) -> Iterator[dict[str, Any]]:
        for row in read_jsonl(self.books / folder / name, missing_ok=name in ("index.jsonl", "boxes_only.jsonl")):
            row = {"folder": folder, "source": row.get("repository")} | row
            if self.allows(row["source"]):
                yield row

    def pages(self, validation: bool, aligned: bool = True) -> list[BookPage]:
        """The labelled training pages, and the others once `inkmill train align` has boxed them."""
        rows = [*self.rows("train", "truth.jsonl"), *self.rows("train", "boxes_only.jsonl")]
        rows += self.rows("more", "index.jsonl")
        if aligned:
            rows += read_jsonl(self.work / ALIGNED_FILE, missing_ok=True)
        return [
            self._page(row)
            for row in rows
            if "chars" in row and self.allows(row["source"]) and is_validation(row) == validation
        ]

    def _page(self, row: dict[str, Any]) -> BookPage:
        image = read_grey(self.books / row["folder"] / row["image"])
        boxes = np.array([glyph["box"] for glyph in row["chars"]], float).reshape(-1, 4)
        ignored = list(row.get("ignore", []))
        if row["source"] == "siku-zongmu" or "ink_outside_boxes" in row:
            # These pages leave the centre fold unboxed.
            x0, _, x1, _ = hull(boxes)
            ignored += [[0, 0, x0 - 8, image.shape[0]], [x1 + 8, 0, image.shape[1], image.shape[0]]]
        usual_role = BODY if row["source"] == "yongle" else UNKNOWN_CLASS
        roles = np.array([glyph.get("role", usual_role) for glyph in row["chars"]], int)
        if (roles != MARGIN).any():
            # A short column among the others may have been labelled as margin, where only a centre fold can be.
            x0, _, x1, _ = hull(boxes[roles != MARGIN])
            roles[(roles == MARGIN) & (np.abs(np.abs((centres(boxes)[:, 0] - x0) / (x1 - x0) - 0.5) - 0.3) < 0.2)] = (
                UNKNOWN_CLASS
            )
        attributes = np.full((len(boxes), len(LAYOUT_MAPS)), UNKNOWN)
        attributes[:, [HORIZONTAL, INVERTED, WRITING]] = 0, 0, 1
        # The canon is watermarked throughout.
        attributes[:, SEAL] = UNKNOWN if edition_of(row) == "yongle" else 0
        attributes[:, IN_MARGIN] = np.where(roles == UNKNOWN_CLASS, UNKNOWN, roles == MARGIN)
        if row["source"] == "siku-zongmu" or "ink_outside_boxes" in row:
            attributes[:, IN_MARGIN] = 0
        return BookPage(
            255 - image if row.get("inverted") else image,
            boxes,
            roles,
            np.array(ignored, float).reshape(-1, 4),
            [self._as_printed(glyph["char"], row["source"]) for glyph in row["chars"]],
            edition_of(row),
            attributes,
        )
