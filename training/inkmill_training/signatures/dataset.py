"""Real pages with their signatures, and the signatures lifted off them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from inkmill.signatures.crops import DETECTOR_SIDE, cut
from inkmill.vision.arrays import Boxes, Pixels
from inkmill_training.datasets import in_validation_split, read_image, read_jsonl
from inkmill_training.detection import AnnotatedImage
from inkmill_training.signatures.synthesis.pen import trimmed

PAGE_SIDE = 2 * DETECTOR_SIDE
_LICENSED = {
    "rf100": "Roboflow 100 signatures-xc8up by Pierrick Dossin, CC BY 4.0; its seal boxes are model-labelled",
    "logos": "SVG Logos by Gil Barbara, and Simple Icons, CC0 1.0",
    "synthetic": "forms and marks drawn by inkmill with Debian's free fonts",
}
_UNLICENSED = {"tobacco800": "Tobacco800 (IIT CDIP), labelled by the University of Maryland's LAMP; no licence stated"}
_HELD_OUT_ONE_IN = 9


@dataclass(frozen=True)
class SignatureDataset:
    """Pages at `PAGE_SIDE`, signatures as ink masks on the same scale, and logos as ink masks."""

    pages: list[AnnotatedImage]
    signatures: list[Pixels]
    logos: list[Pixels]


def load_dataset(data: Path, validation: bool, licensed_only: bool = False) -> SignatureDataset:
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
    return SignatureDataset(pages, [mask for mask in lifted if mask is not None], logos)


def source_terms(licensed_only: bool) -> dict[str, str]:
    return _LICENSED if licensed_only else _LICENSED | _UNLICENSED


def is_held_out(row: dict[str, Any]) -> bool:
    group = next(filter(None, row.get("signers", [])), row["image"].split("-page")[0])
    return in_validation_split(group, _HELD_OUT_ONE_IN)


def _page(folder: Path, row: dict[str, Any]) -> AnnotatedImage:
    image = read_image(folder / row["image"])
    scale = PAGE_SIDE / max(image.shape)
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)

    def boxes(key: str) -> Boxes:
        return np.array(row.get(key, []), float).reshape(-1, 4) * scale

    signatures, seals = boxes("signatures"), boxes("stamps_model_labelled")
    classes = np.repeat([0, 1], [len(signatures), len(seals)])
    return AnnotatedImage(image, np.vstack([signatures, seals]), classes, boxes("ignore"))


def _extract_strokes(crop: Pixels) -> Pixels | None:
    """The pen strokes alone, without the typed letters that reach into the box. None where too much else is there."""
    paper, darkest = np.percentile(crop, (75, 1))
    ink = ((paper - 15 - crop) * 255 / max(paper - 15 - darkest, 30)).clip(0, 255).astype(np.uint8)
    _, labels, stats, middles = cv2.connectedComponentsWithStats((ink > 70).view(np.uint8))
    outer = np.abs(middles[:, 1] / len(crop) - 0.5) > 0.24
    letters = outer & (stats[:, cv2.CC_STAT_HEIGHT] < 20) & (stats[:, cv2.CC_STAT_WIDTH] < 45)
    letters[0] = True
    strokes = ink * cv2.dilate((~letters[labels]).view(np.uint8), np.ones((3, 3)))
    if strokes.sum() < 0.6 * ink.sum() or not 5 < strokes.mean() < 65 or strokes.shape[1] < 80:
        return None
    return trimmed(strokes)


def _logo(path: Path) -> Pixels:
    grey, opacity = read_image(path, "LA").astype(np.float32).transpose(2, 0, 1)
    return trimmed(((255 - 0.8 * grey) * opacity / 255).astype(np.uint8))
