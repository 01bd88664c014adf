"""The experiments of Li Hua and others' article on vertical books, on short, equal budgets.

python benchmarks/books_article.py {blocks,components,backbones} DATA WORK
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

import inkmill
from inkmill.books.crops import cut_single, standardise
from inkmill.nets.detector import Detector
from inkmill.nets.inception_resnet import InceptionResNet
from inkmill.vision.boxes import sizes
from inkmill_training.books.characters import CharacterRecipe
from inkmill_training.books.dataset import BookDataset, read_grey
from inkmill_training.books.synthesis.typefaces import FONTS
from inkmill_training.datasets import read_jsonl
from inkmill_training.detection import match_count
from inkmill_training.loop import Budget, Recipe, infer, train

CHARACTERS = 3495
UNSEEN_FONTS = ("ukai", "cwtex-fangsong", "babelstone", "oradano", "un-gungseo", "baekmuk-batang")
BLOCKS = {"plain": (False, False), "residual": (False, True), "inception": (True, False), "both": (True, True)}
BACKBONES = {"narrow": (16, 32, 48, 64), "bundled": (32, 64, 96, 128), "wide": (64, 128, 192, 256)}
VGG16 = (64, 64, 0, 128, 128, 0, 256, 256, 256, 0, 512, 512, 512, 0, 512, 512, 512)


def trained(recipe: Recipe, steps: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        return train(recipe, Budget(steps=steps), Path(folder, "checkpoint.pt"))


class FontRecipe(Recipe):
    learning_rate = 4e-3

    def __init__(self, seen: tuple, unseen: tuple, inception: bool, residual: bool) -> None:
        self.seen, self.unseen = seen, unseen
        self.network = InceptionResNet(CHARACTERS, widths=(32, 64, 128), inception=inception, residual=residual)

    def batches(self, rng: np.random.Generator) -> Iterator[tuple]:
        crops, labels = self.seen
        while True:
            chosen = rng.integers(len(labels), size=256)
            yield standardise(np.roll(crops[chosen], rng.integers(-1, 2, 2), (1, 2))), labels[chosen]

    def loss(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return nn.functional.cross_entropy(self.network(batch[0]).float(), batch[1])

    def validate(self) -> dict[str, float]:
        crops, labels = self.unseen
        best = torch.cat([infer(self.network, standardise(part)).topk(5).indices for part in np.array_split(crops, 80)])
        right = best.numpy() == labels[:, None]
        return {"top1": round(float(right[:, 0].mean()), 4), "top5": round(float(right.any(1).mean()), 4)}


def blocks(data: Path, work: Path) -> None:
    dataset, sets = BookDataset(data, work), {False: [], True: []}
    for name, font in zip(FONTS, dataset.fonts, strict=False):
        for label, character in enumerate(dataset.alphabet[1 : CHARACTERS + 1]):
            for mask in font.masks.get(character, []):
                sets[name in UNSEEN_FONTS].append((cut_single(255 - np.pad(mask, 1))[0], label))
    seen, unseen = (tuple(map(np.array, zip(*sets[key], strict=True))) for key in (False, True))
    print({"training_images": len(seen[1]), "test_images": len(unseen[1])})
    for name, switches in BLOCKS.items():
        torch.manual_seed(0)
        print(name, trained(FontRecipe(seen, unseen, *switches), 400), flush=True)


def connected_components(image: np.ndarray) -> np.ndarray:
    """Ink without its rules, closed so that strokes join, and kept where it is about a character's size."""
    ink = cv2.adaptiveThreshold(image, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 31, 15)
    for run in ((60, 1), (1, 60)):
        ink = cv2.subtract(ink, cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones(run, np.uint8)))
    stats = cv2.connectedComponentsWithStats(cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((1, 5), np.uint8)))[2]
    boxes = np.hstack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]]).astype(float)
    return boxes[(sizes(boxes).min(1) > 10) & (sizes(boxes).max(1) < 70)]


def components(data: Path, _: Path) -> None:
    def network(path: Path) -> np.ndarray:
        return np.array([region.box for region in next(inkmill.read(path)).regions if region.kind == "glyph"], float)

    folder = data / "books/test"
    rows = [row for name in ("boxes_only", "truth") for row in read_jsonl(folder / f"{name}.jsonl") if "chars" in row]
    for name, find in {"components": lambda path: connected_components(read_grey(path)), "network": network}.items():
        pairs = [(find(folder / row["image"]), np.array([glyph["box"] for glyph in row["chars"]])) for row in rows]
        hits, found, true = np.sum([(match_count(*pair), *map(len, pair)) for pair in pairs], 0)
        print(
            name,
            f"{len(rows)} pages: p {hits / found:.3f} r {hits / true:.3f} f {2 * hits / (found + true):.3f}",
        )


def milliseconds(network: nn.Module) -> int:
    page = torch.zeros(1, 1, 704, 512)
    with torch.no_grad():
        network.eval()(page)
        started = time.process_time()
        network(page)
    return round(1000 * (time.process_time() - started))


def backbones(data: Path, work: Path) -> None:
    recipe = CharacterRecipe(data, work)
    for name, widths in BACKBONES.items():
        torch.manual_seed(0)
        recipe.network = Detector(**recipe.arguments, widths=widths)
        print(name, trained(recipe, 300), milliseconds(recipe.network), "ms", flush=True)
    layers = [
        nn.Sequential(nn.LazyConv2d(width, 3, padding=1), nn.ReLU()) if width else nn.MaxPool2d(2) for width in VGG16
    ]
    print("VGG16 alone", milliseconds(nn.Sequential(*layers)), "ms")


if __name__ == "__main__":
    torch.set_num_threads(1)
    {"blocks": blocks, "components": components, "backbones": backbones}[sys.argv[1]](*map(Path, sys.argv[2:4]))
