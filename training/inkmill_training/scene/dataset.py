"""Real photographs, word crops and pictures without text."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import corners
from inkmill_training.datasets import in_validation_split, read_image, read_jsonl, require

_LICENSED = {
    "synthetic": "words from SCOWL (Kevin Atkinson, permissive) set by inkmill in Debian's free fonts",
    "backgrounds": "gb82 by Gianni Rosato, scikit-image's samples and three Unsplash pictures, CC0 1.0",
}
_UNLICENSED = {
    "icdar2003": "ICDAR 2003 Robust Reading, training split (Lucas and others); no licence stated",
    "icdar2015": "ICDAR 2015 Incidental Scene Text, training split (Karatzas and others); no licence stated",
    "iiit5k": "IIIT 5K-word, training split (Mishra and others), labelled by Long and Yao; no licence stated",
    "msra-td500": "MSRA-TD500, training split (Yao and others); no licence stated",
    "other backgrounds": "Kodak's test pictures (no licence text), and five under the Unsplash and Pexels licences",
}
_FREE_BACKGROUNDS = ("gb82-", "skimage-", "unsplash-cc0-")
_HELD_OUT_ONE_IN = 9
# Neighbouring crops of ICDAR 2015 come from one photograph.
_NEIGHBOURING_CROPS = 40


@dataclass(frozen=True)
class WordCrop:
    image: Pixels
    text: str
    source: str


@dataclass(frozen=True)
class Photo:
    image: Pixels
    quads: Array
    """n x 4 x 2: each word or line, clockwise from its top left."""
    ignored: Boxes


def source_terms(licensed_only: bool) -> dict[str, str]:
    return _LICENSED if licensed_only else _LICENSED | _UNLICENSED


def is_held_out(name: str) -> bool:
    """A photograph and the crops of its words are on the same side."""
    group = f"word_{int(name[5:]) // _NEIGHBOURING_CROPS}" if name.startswith("word_") else name.split("#")[0]
    return in_validation_split(group, _HELD_OUT_ONE_IN)


def load_words(data: Path, validation: bool) -> list[WordCrop]:
    rows = pq.read_table(require(data / "scene/words-train.parquet")).to_pylist()
    chosen = (row for row in rows if is_held_out(row["id"]) == validation)
    return [WordCrop(read_image(BytesIO(row["image"]), "RGB"), row["text"].strip(), row["source"]) for row in chosen]


def load_photos(data: Path, validation: bool) -> list[Photo]:
    truth = data / "scene/train/truth.jsonl"
    photos = []
    for row in read_jsonl(truth):
        if is_held_out(Path(row["image"]).stem) == validation:
            quads = [word.get("quad") or corners(word["box"]).ravel() for word in row["words"] if not word["ignore"]]
            ignored = np.reshape([word["box"] for word in row["words"] if word["ignore"]], (-1, 4))
            photos.append(
                Photo(read_image(truth.parent / row["image"], "RGB"), np.array(quads, float).reshape(-1, 4, 2), ignored)
            )
    return photos


def load_backgrounds(data: Path, licensed_only: bool) -> list[Pixels]:
    paths = sorted(require(data / "scene/backgrounds").glob("*.jpg"))
    return [read_image(path, "RGB") for path in paths if path.name.startswith(_FREE_BACKGROUNDS) or not licensed_only]
