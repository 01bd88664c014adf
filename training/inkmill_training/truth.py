"""A user's own truth: corrected pages of a job, or PAGE, ALTO and text files."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from lxml import etree

from inkmill.decode import SUFFIXES, Scan, open_document
from inkmill.errors import UsageError
from inkmill.export.collation import COLLATION
from inkmill.files.csv import read_text
from inkmill.files.walk import is_litter, natural_key
from inkmill.page import UNREADABLE, Box, Page, Region
from inkmill_worker.corrections import collated_pages, review_of, reviewed_pages
from inkmill_worker.results import Results

_MIN_TRUSTED_CONFIDENCE = 0.98
_MAX_COLLATED_PAGES = 300
_MARGIN_WORDS = ("margin", "header", "page-number")


class GroundTruthLine(NamedTuple):
    text: str
    box: Box | None = None
    in_margin: bool = False
    trusted: str | None = None
    """On a page that was only partly proofread: `text`, with the placeholder where nobody vouches for it."""


@dataclass(frozen=True)
class GroundTruthPage:
    name: str
    lines: list[GroundTruthLine]
    open_scan: Callable[[], AbstractContextManager[Scan]]
    width: float | None = None
    """Of the page that the boxes refer to, in their unit."""

    @property
    def is_proofread(self) -> bool:
        return all(line.trusted is None for line in self.lines)

    @property
    def text(self) -> str:
        return "".join(line.text for line in self.lines if not line.in_margin)


def load_truth(source: str, images: Path | None = None, collated: bool = False) -> list[GroundTruthPage]:
    """`source` is a job's DEST, or a file or folder of truth. Images lie beside their truth, or in `images`.

    `collated` adds a sample of the job's collated pages, which serve to learn from but hide errors.
    """
    path = Path(source)
    if source.startswith("s3://") or ((path / "pages").is_dir() and (path / "regions").is_dir()):
        results = Results(source)
        found = chain(reviewed_pages(results), collated_pages(results, _MAX_COLLATED_PAGES) if collated else ())
        pages = list({(page.document, page.number): _from_job(results, page) for page in found}.values())
        if not pages:
            also = ", or collated with a text" if collated else ""
            raise UsageError(f"No page of {source} has been corrected or marked as right in `inkmill review`{also}.")
        return pages
    if not path.exists():
        raise UsageError(f"There is no file or folder {source}.")
    root = path if path.is_dir() else path.parent
    candidates = (
        [path] if path.is_file() else [file for file in path.rglob("*") if not is_litter(str(file.relative_to(root)))]
    )
    files = sorted(
        (file for file in candidates if file.suffix.lower() in (".xml", ".txt")), key=lambda f: natural_key(str(f))
    )
    finder = _ImageFinder(root, images or root)
    pages = [page for file in files for page in _from_file(file, finder)]
    if not pages:
        raise UsageError(f"{source} holds no PAGE, ALTO or text file.")
    return pages


def proofread(pages: list[GroundTruthPage]) -> list[GroundTruthPage]:
    """The pages to measure on. Partly proofread ones hide errors, and serve only where there are no others."""
    return [page for page in pages if page.is_proofread] or pages


def _from_job(results: Results, page: Page) -> GroundTruthPage:
    checked = review_of(page.details)["checked"]
    glyphs = sorted((region for region in page.regions if region.kind == "glyph"), key=lambda glyph: glyph.order or 0)
    lines = [
        GroundTruthLine(line.text or "", line.box, line.label == "margin", None if checked else _trusted(line, glyphs))
        for line in sorted(
            (region for region in page.regions if region.kind == "line"), key=lambda line: line.order or 0
        )
    ]
    name = f"{page.document}, page {page.number}"
    return GroundTruthPage(name, lines, partial(results.scan, page.document, page.number), page.width)


def _trusted(line: Region, glyphs: list[Region]) -> str:
    return "".join(
        glyph.text or "" if _is_trusted(glyph) else UNREADABLE for glyph in glyphs if glyph.parent == line.id
    )


def _is_trusted(glyph: Region) -> bool:
    """Where a text has another reading, even a clear one may be the very error that is to be unlearned."""
    collation = (glyph.details or {}).get(COLLATION, {})
    if review_of(glyph.details) or collation.get("agreed"):
        return True
    return glyph.confidence >= _MIN_TRUSTED_CONFIDENCE and "reading" not in collation


class _ImageFinder:
    """Every volume has a 0001, so of the images with the right name the one in the most alike folder is taken."""

    def __init__(self, truth_root: Path, image_root: Path) -> None:
        self.truth_root, self.image_root = truth_root, image_root
        self.by_stem: dict[str, list[Path]] = {}
        for file in image_root.rglob("*"):
            if file.suffix.lower() in SUFFIXES:
                self.by_stem.setdefault(file.stem, []).append(file)

    @contextmanager
    def open(self, truth: Path, named: str, number: int) -> Iterator[Scan]:
        stems = (PurePosixPath(named.replace("\\", "/")).stem, truth.stem, Path(truth.stem).stem)
        found = next((self.by_stem[stem] for stem in stems if stem in self.by_stem), [])
        folders = set(truth.relative_to(self.truth_root).parent.parts)
        shared_folders = [len(folders & set(file.relative_to(self.image_root).parts)) for file in found]
        if not found:
            raise UsageError(f"There is no image for {truth} in {self.image_root}: name their folder with --images.")
        if shared_folders.count(max(shared_folders)) > 1:
            raise UsageError(
                f"{truth} could describe {found[0]} or {found[1]}: keep it in a folder named like its image's."
            )
        with open_document(found[shared_folders.index(max(shared_folders))]) as document:
            yield document.scan(number if len(document) > 1 else 1)


def _from_file(file: Path, finder: _ImageFinder) -> Iterator[GroundTruthPage]:
    if file.suffix.lower() == ".txt":
        yield GroundTruthPage(
            str(file), [GroundTruthLine(read_text(file, str(file)))], partial(finder.open, file, "", 1)
        )
        return
    try:
        root = etree.parse(file, etree.XMLParser(resolve_entities=False)).getroot()
    except etree.XMLSyntaxError as error:
        raise UsageError(f"{file} is not well-formed XML: {error}") from error
    kind = etree.QName(root).localname
    # An export often has a METS file beside its pages.
    for page in root.iterfind(".//{*}Page") if kind in ("PcGts", "alto") else ():
        if kind == "PcGts":
            lines, image, width = _page_lines(page), page.get("imageFilename", ""), page.get("imageWidth")
        else:
            lines, image, width = _alto_lines(root, page), root.findtext(".//{*}fileName", ""), page.get("WIDTH")
        number = int(float(page.get("PHYSICAL_IMG_NR", 1)))
        yield GroundTruthPage(
            str(file), lines, partial(finder.open, file, image, number), float(width) if width else None
        )


def _page_lines(page: Any) -> list[GroundTruthLine]:
    order = {ref.get("regionRef"): int(ref.get("index")) for ref in page.iterfind(".//{*}RegionRefIndexed")}
    lines = []
    for line in sorted(
        page.iterfind(".//{*}TextLine"), key=lambda line: order.get(line.getparent().get("id"), len(order))
    ):
        outline = line.find("{*}Coords")
        points = np.array(outline.get("points", "").replace(",", " ").split() if outline is not None else [], float)
        x, y = points[::2].astype(int).tolist(), points[1::2].astype(int).tolist()
        kinds = " ".join(element.get(key, "") for element in (line, line.getparent()) for key in ("type", "custom"))
        box = (min(x), min(y), max(x), max(y)) if y else None
        lines.append(GroundTruthLine(line.findtext("{*}TextEquiv/{*}Unicode", ""), box, _names_margin(kinds)))
    return lines


def _alto_lines(root: Any, page: Any) -> list[GroundTruthLine]:
    labels = {tag.get("ID"): tag.get("LABEL", "") for tag in root.iterfind("{*}Tags/*")}
    lines = []
    for line in page.iterfind(".//{*}TextLine"):
        x, y, width, height = (int(float(line.get(key, 0))) for key in ("HPOS", "VPOS", "WIDTH", "HEIGHT"))
        tags = f"{line.get('TAGREFS', '')} {line.getparent().get('TAGREFS', '')}".split()
        kinds = " ".join(
            [*(labels.get(tag, "") for tag in tags), *(etree.QName(up).localname for up in line.iterancestors())]
        )
        text = "".join(word.get("CONTENT", "") for word in line.iterfind("{*}String"))
        lines.append(GroundTruthLine(text, (x, y, x + width, y + height) if width else None, _names_margin(kinds)))
    return lines


def _names_margin(kinds: str) -> bool:
    return any(word in kinds.lower() for word in _MARGIN_WORDS)
