"""Trains one model further with each kind of shading, from the same weights and for the same steps.

    python benchmarks/shading.py MODEL [--steps 400] [--seeds 3] [--kinds none random adversarial unlimited]

Prints the recipe's validation figures, on which any choice rests. For scene-words it adds the held-out crops under cast
shadows and glare, and the ICDAR 2015 test crops with and without them. --work is that of the model's training.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import pyarrow.parquet as pq
import torch

from inkmill.nets.models import Models
from inkmill.nets.torch_engine import load_module
from inkmill_training.datasets import read_image
from inkmill_training.loop import Budget, train
from inkmill_training.recipes import build_recipe
from inkmill_training.scene.dataset import WordCrop
from inkmill_training.synthesis.shading import KINDS

LEARNING_RATE = 5e-4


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


def main(args):
    recipe, start = build_recipe(args.model, args.data, args.work), Models(args.models).path(args.model)
    sets = word_sets(args.data, recipe) if args.model == "scene-words" else {}
    recipe.learning_rate = LEARNING_RATE
    for kind in args.kinds:
        runs = []
        for seed in range(args.seeds):
            torch.manual_seed(seed)
            recipe.network, recipe.shading = load_module(start), kind
            with tempfile.TemporaryDirectory() as folder:
                figures = train(recipe, Budget(steps=args.steps), Path(folder, "checkpoint.pt"), seed + 1)
            with torch.no_grad():
                runs.append(figures | {name: np.mean(recipe.read_correctly(words)) for name, words in sets.items()})
        columns = {
            name: 100 * np.array([run[name] for run in runs]) for name in runs[0] if name not in ("steps", "minutes")
        }
        spreads = {name: f"{each.mean():.1f} ({each.min():.1f}-{each.max():.1f})" for name, each in columns.items()}
        print(kind, json.dumps(spreads), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--models", type=Path, help="holds the weights to start from; by default the bundled ones")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    main(parser.parse_args())
