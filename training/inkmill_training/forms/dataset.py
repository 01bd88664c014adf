"""What the two form models learn from: symbols, real letters with logo boxes, and the wear of copying."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.errors import SetupError
from inkmill.vision.arrays import Pixels
from inkmill.vision.imaging import even_light, resized, scale_to_area
from inkmill_training.datasets import read_image, read_jsonl, split_by_position
from inkmill_training.detection import AnnotatedImage
from inkmill_training.forms.synthesis.emblems import read_symbols
from inkmill_training.loop import Recipe
from inkmill_training.synthesis.augment import log_uniform, noise

_HELD_OUT_ONE_IN = 10


@dataclass(frozen=True)
class LogoDataset:
    symbols: list[Pixels]
    letters: list[AnnotatedImage]


class FormRecipe(Recipe):
    """Reads `forms/logos` and `signatures/pages/train` under `data`, and holds a tenth of each out."""

    learning_rate = 3e-3

    def __init__(self, data: Path, licensed_only: bool, page_area: float) -> None:
        symbols = read_symbols(data / "forms/logos")
        if not symbols:
            raise SetupError(f"{data / 'forms/logos'} holds no PNG file.")
        letters = [] if licensed_only else list(_letters(data, page_area))
        symbols, held_out_symbols = split_by_position(symbols, _HELD_OUT_ONE_IN)
        letters, held_out_letters = split_by_position(letters, _HELD_OUT_ONE_IN)
        self.dataset, self.held_out = LogoDataset(symbols, letters), LogoDataset(held_out_symbols, held_out_letters)

    def sources(self) -> dict[str, str]:
        found = {
            "SVG Logos (Gil Barbara) and Simple Icons": "CC0 1.0",
            "Bills and logos synthesised with Liberation, DejaVu, Noto CJK and Un fonts": "OFL, Bitstream Vera, GPL",
        }
        if self.dataset.letters:
            found["Tobacco800 letters, with logo boxes by the University of Maryland LAMP laboratory"] = "none stated"
        return found


def _letters(data: Path, area: float) -> Iterator[AnnotatedImage]:
    folder = data / "signatures/pages/train"
    measured = {_document(row["image"]) for row in read_jsonl(data / "forms/truth.jsonl", missing_ok=True)}
    for row in read_jsonl(folder / "truth.jsonl", missing_ok=True):
        if "logos" in row and _document(row["image"]) not in measured:
            image = read_image(folder / row["image"])
            scale = scale_to_area(image, area)
            boxes = np.reshape(row["logos"], (-1, 4)) * scale
            yield AnnotatedImage(even_light(resized(image, scale)), boxes, np.zeros(len(boxes)))


def _document(image: str) -> str:
    """Images are named SOURCE-DOCUMENT, with anything after a second hyphen or an underscore naming the page."""
    return Path(image).stem.partition("-")[2].replace("_", "-").partition("-")[0]


def photocopied(picture: Pixels, rng: Generator) -> Pixels:
    """Another rendering of the same print: other tones, halftone, thresholding, bolder or fainter strokes."""
    tones: Pixels = (picture.astype(np.float32) / 255) ** log_uniform(rng, 0.5, 2.2)
    if rng.random() < 0.3:
        # Colours of equal grey part, and others meet, on another scanner.
        curve = np.linspace(0, 1, 6) + np.r_[0, rng.normal(0, 0.13, 4), 0]
        tones = np.interp(tones, np.linspace(0, 1, 6), curve).astype(np.float32)
    if rng.random() < 0.6:
        tones = cv2.GaussianBlur(tones, (0, 0), rng.uniform(0.4, 1.3))
    if rng.random() < 0.4:
        speckle = (
            noise(rng, tones.shape, rng.uniform(1, 2)) * log_uniform(rng, 0.02, 0.4) * (1.1 - tones).clip(0, 0.6) * 2
        )
        threshold = max(rng.uniform(0.4, 0.85), tones.min() * 0.6 + 0.4)
        tones = (tones + speckle > threshold).astype(np.float32)
    if rng.random() < 0.25:
        grain = (log_uniform(rng, 2, 60), log_uniform(rng, 2, 40))
        tones = 1 - (1 - tones) * (0.75 + 0.3 * noise(rng, tones.shape, grain)).clip(0.1, 1)
    tones = tones + noise(rng, tones.shape, rng.uniform(1, 2)) * rng.uniform(0, 0.04)
    return (tones * 255).clip(0, 255).astype(np.uint8)
