"""Trains the word reader from the start with each kind of shading, on the same seed and for the same steps.

    python benchmarks/shading.py [--steps 1500] [--kinds none random adversarial unlimited harsh]

`harsh` is no grid, but the recipe's own shadows and glare; the other kinds train without them. First the bundled model
is scored, and its loss is given under each grid. Any choice rests on the held-out crops, with and without shadows.
"""

import argparse
import tempfile
from dataclasses import replace
from io import BytesIO
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pyarrow.parquet as pq
import torch

from inkmill.nets.models import Models
from inkmill.nets.torch_engine import load_module
from inkmill.nets.word_reader import WordReader
from inkmill_training.datasets import read_image
from inkmill_training.loop import Budget, train
from inkmill_training.scene.dataset import WordCrop
from inkmill_training.scene.recognizer import WordReaderRecipe
from inkmill_training.synthesis.shading import KINDS, ShadingAugmenter

GENERATOR_STEPS, JUDGED_BATCHES = 180, 20


def in_shadow_and_glare(word, rng):
    """A tinted shadow with a slanting, soft edge, and an oval of glare that burns out. There is no grid."""
    height, width = word.image.shape[:2]
    x, y = np.meshgrid(np.arange(width) / height, np.arange(height) / height)
    (edge_x, spot_x), (edge_y, spot_y) = rng.uniform(0.2, 0.8, (2, 2)) * [[width / height], [1]]
    angle = rng.uniform(0, 2 * np.pi)
    depth = ((x - edge_x) * np.cos(angle) + (y - edge_y) * np.sin(angle)) / rng.uniform(0.01, 0.12)
    shadow = 1 - (0.5 + 0.5 * np.tanh(depth))[..., None] * (rng.uniform(0.45, 0.75) + np.array([0.04, 0, -0.06]))
    glare = rng.uniform(60, 170) * np.exp(-(((x - spot_x) / rng.uniform(0.2, 0.6)) ** 2 + ((y - spot_y) / 0.5) ** 2))
    lit = word.image * shadow + glare[..., None] + rng.normal(0, 1.5, word.image.shape)
    return replace(word, image=cv2.convertScaleAbs(lit.clip(0)))


def word_sets(data, recipe):
    rows, rng = pq.read_table(data / "scene/words-test.parquet").to_pylist(), np.random.default_rng(0)
    test = [WordCrop(read_image(BytesIO(row["image"]), "RGB"), row["text"], "") for row in rows]
    return {
        "held out": recipe.held_out,
        "held out, shadowed": [in_shadow_and_glare(word, rng) for word in recipe.held_out],
        "test": test,
        "test, shadowed": [in_shadow_and_glare(word, rng) for word in test],
    }


@torch.no_grad()
def report(name, recipe, sets):
    print(name, *(f"{key} {np.mean(recipe.read_correctly(words)):.1%}" for key, words in sets.items()), sep=" | ")


def loss_under(kind, recipe):
    """Of a model that stands still, on batches that the generator has not learned from."""
    augmenter, batches = ShadingAugmenter(kind), recipe.batches(np.random.default_rng(0))

    def loss(batch):
        images, *targets = map(torch.from_numpy, batch)
        return recipe.loss([augmenter(images), *targets])

    judged = list(islice(batches, JUDGED_BATCHES))
    for batch in islice(batches, GENERATOR_STEPS if augmenter.learns else 0):
        loss(batch).backward()
        augmenter.update()
    return np.mean([loss(batch).item() for batch in judged])


def main(args):
    recipe = WordReaderRecipe(args.data, Path(), licensed_only=False)
    sets, harsh_light_share = word_sets(args.data, recipe), recipe.harsh_light_share
    recipe.network = load_module(Models(args.models).path("scene-words")).requires_grad_(False)
    report("bundled", recipe, sets)
    recipe.harsh_light_share = 0
    for kind in () if args.no_losses else ("none", "random", "adversarial"):
        print(f"loss under {kind}: {loss_under(kind, recipe):.2f}", flush=True)
    for kind in args.kinds:
        torch.manual_seed(args.seed)
        recipe.network = WordReader(**recipe.arguments)
        recipe.shading, recipe.harsh_light_share = ("none", harsh_light_share) if kind == "harsh" else (kind, 0)
        with tempfile.TemporaryDirectory() as folder:
            train(recipe, Budget(steps=args.steps), Path(folder, "checkpoint.pt"), args.seed)
        report(kind, recipe, sets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--models", type=Path, help="holds a model to stand in for the bundled one")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="*", choices=(*KINDS, "harsh"), default=(*KINDS, "harsh"))
    parser.add_argument("--no-losses", action="store_true")
    main(parser.parse_args())
