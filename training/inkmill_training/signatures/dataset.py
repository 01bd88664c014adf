"""Real pages with their signatures, and the signatures lifted off them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from inkmill.signatures.crops import DETECTOR_AREA, DETECTOR_SIDE, cut
from inkmill.signatures.places.phrases import rule_mask
from inkmill.vision.arrays import Boxes, Pixels
from inkmill.vision.boxes import intersections
from inkmill.vision.imaging import components, scale_to_area
from inkmill_training.datasets import in_validation_split, read_image, read_jsonl
from inkmill_training.detection import AnnotatedImage
from inkmill_training.signatures.place_dataset import PlacePage, load_place_page, place_rows, place_terms
from inkmill_training.signatures.synthesis.pen import trimmed
from inkmill_training.signatures.synthesis.script_fonts import FONT_TERMS, ScriptFonts, find_script_fonts

PAGE_SIDE = 2 * DETECTOR_SIDE
_LICENSED = {
    "rf100": "Roboflow 100 signatures-xc8up by Pierrick Dossin, CC BY 4.0; its seal boxes are model-labelled",
    "logos": "SVG Logos by Gil Barbara, and Simple Icons, CC0 1.0",
    "synthetic": "forms and marks drawn by inkmill with Debian's free fonts",
}
_UNLICENSED = {"tobacco800": "Tobacco800 (IIT CDIP), labelled by the University of Maryland's LAMP; no licence stated"}
_HELD_OUT_ONE_IN = 9
# They are by many more signers than the letters' are.
_CONTRACT_SIGNATURE_WEIGHT = 3


@dataclass(frozen=True)
class RealPage(AnnotatedImage):
    logos: Boxes = field(default_factory=lambda: np.zeros((0, 4)))


@dataclass(frozen=True)
class SignatureDataset:
    """Pages at `PAGE_SIDE`, signatures as ink masks on the same scale, and logos and seals as ink masks."""

    pages: list[RealPage]
    signatures: list[Pixels]
    logos: list[Pixels]
    seals: Sequence[Pixels] = ()
    place_pages: Sequence[PlacePage] = ()
    """Contracts and forms, whose places are boxed but not their signatures."""
    fonts: ScriptFonts | None = None


def load_dataset(data: Path, work: Path, validation: bool, licensed_only: bool = False) -> SignatureDataset:
    """The training slice of `data`/signatures, or the slice held out from it. No known signer is in both."""
    folder = data / "signatures/pages/train"
    rows = read_jsonl(folder / "truth.jsonl")
    pages = [
        _page(folder, row)
        for row in rows
        if is_held_out(row) == validation and row["source"] in source_terms(licensed_only)
    ]
    lifted = [_extract_strokes(cut(page.image, box)) for page in pages for box in page.boxes[page.classes == 0]]
    logos = [_logo(path) for path in sorted((data / "forms/logos").glob("*.png"))[::3]]
    seals = [seal for page in pages for seal in _clear_seals(page)]
    contracts = [load_place_page(data, row, work) for row in place_rows(data, validation, licensed_only)]
    contracts = [page.scaled(2 * scale_to_area(page.image, DETECTOR_AREA)) for page in contracts]
    for page in contracts:
        for box, content in zip(page.boxes, page.contents, strict=True):
            if content == "handwriting":
                lifted += [_signature_in(cut(page.image, box))] * _CONTRACT_SIGNATURE_WEIGHT
    signatures = [mask for mask in lifted if mask is not None]
    return SignatureDataset(pages, signatures, logos, seals, contracts, None if validation else find_script_fonts(work))


def source_terms(licensed_only: bool) -> dict[str, str]:
    return _LICENSED if licensed_only else _LICENSED | _UNLICENSED


def dataset_terms(dataset: SignatureDataset, data: Path, licensed_only: bool) -> dict[str, str]:
    fonts = FONT_TERMS if dataset.fonts else {}
    return source_terms(licensed_only) | fonts | place_terms(place_rows(data, False, licensed_only))


def is_held_out(row: dict[str, Any]) -> bool:
    group = next(filter(None, row.get("signers", [])), row["image"].split("-page")[0])
    return in_validation_split(group, _HELD_OUT_ONE_IN)


def _page(folder: Path, row: dict[str, Any]) -> RealPage:
    image = read_image(folder / row["image"])
    scale = PAGE_SIDE / max(image.shape)
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)

    def boxes(key: str) -> Boxes:
        return np.array(row.get(key, []), float).reshape(-1, 4) * scale

    signatures, seals = boxes("signatures"), boxes("stamps_model_labelled")
    classes = np.repeat([0, 1], [len(signatures), len(seals)])
    return RealPage(image, np.vstack([signatures, seals]), classes, boxes("ignore"), boxes("logos"))


def _extract_strokes(crop: Pixels) -> Pixels | None:
    """The pen strokes alone, without the typed letters that reach into the box. None where too much else is there."""
    ink = _ink_mask(crop)
    labels, stats = components((ink > 70).view(np.uint8))
    middles = stats[:, cv2.CC_STAT_TOP] + stats[:, cv2.CC_STAT_HEIGHT] / 2
    outer = np.abs(middles / len(crop) - 0.5) > 0.24
    letters = outer & (stats[:, cv2.CC_STAT_HEIGHT] < 20) & (stats[:, cv2.CC_STAT_WIDTH] < 45)
    letters[0] = True
    strokes = ink * cv2.dilate((~letters[labels]).view(np.uint8), np.ones((3, 3)))
    if strokes.sum() < 0.6 * ink.sum() or not 5 < strokes.mean() < 65 or strokes.shape[1] < 80:
        return None
    return trimmed(strokes)


def _signature_in(place: Pixels) -> Pixels | None:
    rules = cv2.morphologyEx(rule_mask(place), cv2.MORPH_OPEN, np.ones((1, place.shape[1] // 3 | 1), np.uint8))
    # Where a stroke crosses the rule, there is ink over and under it.
    without_rules = cv2.morphologyEx(np.maximum(place, 255 * rules), cv2.MORPH_OPEN, np.ones((7, 1), np.uint8))
    return _extract_strokes(np.where(rules, without_rules, place))


def _clear_seals(page: AnnotatedImage) -> list[Pixels]:
    """Those that no signature crosses."""
    seals = page.boxes[page.classes == 1]
    crops = [cut(page.image, box) for box in seals[~intersections(seals, page.boxes[page.classes == 0]).any(1)]]
    return [_ink_mask(crop) for crop in crops]


def _ink_mask(crop: Pixels) -> Pixels:
    paper, darkest = np.percentile(crop, (75, 1))
    ink: Pixels = ((paper - 15 - crop) * 255 / max(paper - 15 - darkest, 30)).clip(0, 255).astype(np.uint8)
    return ink


def _logo(path: Path) -> Pixels:
    grey, opacity = read_image(path, "LA").astype(np.float32).transpose(2, 0, 1)
    return trimmed(((255 - 0.8 * grey) * opacity / 255).astype(np.uint8))
