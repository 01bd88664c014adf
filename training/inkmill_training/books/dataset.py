"""Real pages and crops, and the synthetic pages made from them and from fonts."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow.parquet as pq
from numpy.random import Generator

from inkmill.books.roles import BODY
from inkmill.errors import SetupError
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import hull, sizes
from inkmill_training.books.corpus import character_counts, read_works, variant_groups
from inkmill_training.books.synthesis.printing import print_leaf
from inkmill_training.books.synthesis.typefaces import FONTS, Typeface, font_typeface, real_typeface
from inkmill_training.books.synthesis.typesetting import NOT_A_CHARACTER, Typesetter
from inkmill_training.detection import UNKNOWN_CLASS, AnnotatedImage
from inkmill_training.synthesis.augment import log_uniform, retone, scan, wobble

UNLABELLED = ""
ALIGNED_FILE = "aligned.jsonl"
_LICENSED = ("yongle", "open-guji")
CORPUS_SOURCES = {
    "Kanseki Repository (Kanripo), text": "CC0 1.0 in the copies used",
    "Yongle canons, text by CBETA and DharmaCloud": "declared CC0 by DharmaCloud; CBETA's own terms are non-commercial",
}
_LICENSED_SOURCES = CORPUS_SOURCES | {
    "Debian's fonts: " + ", ".join(sorted({font.package for font in FONTS.values()})): "free licences, as packaged",
    "Yongle canons, scanned by Shandong Provincial Library, cropped by DharmaCloud": "declared CC0 by DharmaCloud",
    "open-guji sample pages": "Apache-2.0",
    "Readings by PP-OCRv6, as weak labels (model-labelled)": "Apache-2.0",
}
_OTHER_SOURCES = {
    "Vietnamese Nôm Preservation Foundation and National Library of Vietnam, boxes from course INT3404E": "none stated",
    "四庫全書總目 (worldly-ocr), Song editions (DataVis), canons (tripitakas, CoinLQ), ytenx and others": "none stated",
    "白石道人歌曲 scans from KuiSCIMA": "GPL-3.0 (repository)",
}
# Whole editions stay out of training, so that validation says how unseen books fare.
_VALIDATION_BOOKS = ("白石道人歌曲 Zhang", "tnvnpf-018", "資治通鑑", "周易注疏", "普寧藏", "妙法蓮華經(摺本)", "華嚴經")


@dataclass(frozen=True)
class BookPage(AnnotatedImage):
    """`classes` are roles; `characters` has one entry for each box."""

    characters: Sequence[str] = field(default_factory=list)
    edition: str = ""

    @cached_property
    def glyph_size(self) -> float:
        return float(np.percentile(sizes(self.boxes).max(1), 60)) if len(self.boxes) else max(self.image.shape) / 25


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def read_grey(path: Path) -> Pixels:
    return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE))


def edition_of(row: dict[str, Any]) -> str:
    """One canon fills half the dataset and counts as one edition."""
    return "yongle" if row["source"].startswith(("yongle", "dharmacloud")) else str(row["book"])


def is_validation(row: dict[str, Any]) -> bool:
    """Some whole books, and every eighth page of those whose boxes are by people."""
    sampled = row["source"] == "nom-boxes" and zlib.crc32(row["image"].encode()) % 8 == 0
    return sampled or row["book"] in _VALIDATION_BOOKS


class BookDataset:
    """Everything under `data/books` that may be trained on. `work` holds rendered fonts and aligned pages."""

    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        self.books, self.work, self.licensed_only = data / "books", work, licensed_only
        if not (self.books / "corpus.txt.xz").exists():
            raise SetupError(f"{data} holds no books/corpus.txt.xz; see docs/training.md for the layout.")

    def allows(self, source: str) -> bool:
        return not self.licensed_only or source.startswith(_LICENSED)

    def sources(self) -> dict[str, str]:
        return _LICENSED_SOURCES | ({} if self.licensed_only else _OTHER_SOURCES)

    @cached_property
    def works(self) -> list[str]:
        return read_works(self.books)

    @cached_property
    def counts(self) -> dict[str, int]:
        return character_counts(self.works)

    @cached_property
    def variants(self) -> list[str]:
        return variant_groups(self.books, self.counts)

    @cached_property
    def _with_variants(self) -> set[str]:
        return {character for group in self.variants if len(group) > 1 for character in group}

    def _as_printed(self, character: str | None, source: str) -> str:
        """The canon's transcribers wrote the modern form for a variant, and the classifier must not learn to."""
        modernised = source == "yongle" and character in self._with_variants
        return character if character and not modernised else UNLABELLED

    @cached_property
    def fonts(self) -> list[Typeface]:
        return [font_typeface(name, "".join(self.counts), self.work / "fonts") for name in FONTS]

    @cached_property
    def alphabet(self) -> str:
        """The class for no character, then every character of the corpus that some font draws."""
        return NOT_A_CHARACTER + "".join(c for c in self.counts if any(c in font.masks for font in self.fonts))

    @cached_property
    def crops(self) -> list[dict[str, Any]]:
        rows = [row for row in pq.read_table(self.books / "glyphs.parquet").to_pylist() if self.allows(row["source"])]
        return [row | {"crop": cv2.imdecode(np.frombuffer(row["png"], np.uint8), cv2.IMREAD_GRAYSCALE)} for row in rows]

    @cached_property
    def real_faces(self) -> list[Typeface]:
        by_source = defaultdict(list)
        for row in self.crops:
            if row["book"] not in _VALIDATION_BOOKS and self._as_printed(row["char"], row["source"]) in self.counts:
                by_source[row["source"]].append((row["char"], row["crop"]))
        return [real_typeface(crops, len(crops) ** 0.5) for crops in by_source.values()]

    def pages(self, validation: bool) -> list[BookPage]:
        """The labelled training pages, and the pool's once `inkmill train align` has boxed them."""
        files = [self.books / "train/truth.jsonl", self.books / "train/boxes_only.jsonl", self.work / ALIGNED_FILE]
        return [
            self._page(row, self.books / row.get("folder", "train"))
            for file in files
            if file.exists()
            for row in read_rows(file)
            if "chars" in row and self.allows(row["source"]) and is_validation(row) == validation
        ]

    def _page(self, row: dict[str, Any], folder: Path) -> BookPage:
        image = read_grey(folder / row["image"])
        boxes = np.array([glyph["box"] for glyph in row["chars"]], float).reshape(-1, 4)
        ignored = list(row.get("ignore", []))
        if row["source"] == "siku-zongmu":
            # These pages leave the centre fold unboxed.
            x0, _, x1, _ = hull(boxes)
            ignored += [[0, 0, x0 - 8, image.shape[0]], [x1 + 8, 0, image.shape[1], image.shape[0]]]
        usual_role = BODY if row["source"] == "yongle" else UNKNOWN_CLASS
        roles = np.array([glyph.get("role", usual_role) for glyph in row["chars"]])
        characters = [self._as_printed(glyph["char"], row["source"]) for glyph in row["chars"]]
        return BookPage(image, boxes, roles, np.array(ignored, float).reshape(-1, 4), characters, edition_of(row))


def weighted_text(rng: Generator, characters: Sequence[str], weights: Iterable[float]) -> Iterator[str]:
    bounds = np.cumsum(list(weights))
    while True:
        yield from (characters[index] for index in np.searchsorted(bounds, rng.random(4096) * bounds[-1]))


class PageGenerator:
    """Prints synthetic pages, some from fonts and some from real characters."""

    def __init__(self, dataset: BookDataset, rng: Generator, flatness: float, real_share: float) -> None:
        """Characters are drawn by corpus count to the power `flatness`: lower gives rare ones more turns."""
        self.rng, self.real_share = rng, real_share
        self.fonts, self.real_faces = dataset.fonts, dataset.real_faces
        characters = dataset.alphabet[1:]
        self.text = weighted_text(rng, characters, ((dataset.counts[c] + 1) ** flatness for c in characters))
        self.real_texts = [
            weighted_text(rng, list(face.masks), (len(masks) ** 0.6 for masks in face.masks.values()))
            for face in self.real_faces
        ]

    def page(self, shape: tuple[int, int], size: float, edges: float, sparse: float, clutter: float) -> BookPage:
        rng, faces, text = self.rng, self.fonts, self.text
        if self.real_faces and rng.random() < self.real_share:
            weights = np.array([face.weight for face in self.real_faces])
            index = rng.choice(len(weights), p=weights / weights.sum())
            faces, text = [self.real_faces[index]], self.real_texts[index]
        leaf = Typesetter(rng, faces, text, shape, size).set_leaf(edges, sparse)
        image = print_leaf(leaf, rng, size, clutter)
        page = BookPage(image, np.array(leaf.boxes).reshape(-1, 4), np.array(leaf.roles), characters=leaf.characters)
        if rng.random() < 0.5:
            return page
        return page.window(np.array(shape[::-1]) / 2, shape, np.ones(2), rng.normal(0, 2))


class RealPageSampler:
    """Views of real pages, rescaled and worn a little more, with no edition crowding out the others."""

    def __init__(self, pages: Sequence[BookPage], rng: Generator) -> None:
        self.pages, self.rng = pages, rng
        editions = [page.edition for page in pages]
        weights = np.array([editions.count(edition) ** -0.6 for edition in editions])
        self.probabilities: Array = weights / weights.sum()

    def view(self, shape: tuple[int, int], size: float, roam: float) -> BookPage:
        """`roam` is the probability that the view is anywhere on the page, and not on a character."""
        rng = self.rng
        page = self.pages[rng.choice(len(self.pages), p=self.probabilities)]
        centre = rng.random(2) * page.image.shape[::-1]
        if len(page.boxes) and rng.random() > roam:
            centre = page.boxes[rng.integers(len(page.boxes)), :2]
        scale = size / page.glyph_size * np.array([1, log_uniform(rng, 0.85, 1.18)])
        reach = np.minimum(0.4 * np.array(shape[::-1]) / scale, np.array(page.image.shape[::-1]) / 2)
        view = page.window(centre.clip(reach, page.image.shape[::-1] - reach), shape, scale, rng.normal(0, 1.5))
        image = wobble(view.image, rng, size * rng.uniform(0.3, 0.7), size * rng.uniform(0, 0.028))
        if size > 28 and rng.random() < 0.3:
            image = (cv2.erode if rng.random() < 0.6 else cv2.dilate)(image, np.ones((2, 2), np.uint8))
        image = scan(retone(image, rng), rng, size) if rng.random() < 0.8 else image
        view.image[:] = 255 - image if rng.random() < 0.01 else image
        return view
