"""The networks that can be trained, by name."""

import math
from importlib import import_module
from pathlib import Path
from typing import NamedTuple


class Model(NamedTuple):
    recipe: str
    steps: int
    """As many as the bundled model had."""
    purpose: str


MODELS = {
    "characters": Model("books.characters:CharacterRecipe", 11500, "Finds the characters on a page of a book."),
    "glyphs": Model("books.glyphs:GlyphRecipe", 17500, "Reads one Chinese character."),
    "signature-marks": Model("signatures.recipes:MarkRecipe", 6200, "Finds signatures and seals on a page."),
    "signature-crops": Model("signatures.recipes:SignedRecipe", 3800, "Tells whether a crop holds a signature."),
    "scene-text": Model("scene.finder:FinderRecipe", 14000, "Finds lines of text in a photograph."),
    "scene-words": Model("scene.reader:ReaderRecipe", 22000, "Reads a word or a line cut from a photograph."),
    "form-logos": Model("forms.logos:LogoRecipe", 5200, "Finds the logo of any issuer on a page."),
    "form-matcher": Model("forms.matcher:MatcherRecipe", 4000, "Tells whether two pictures show one logo or heading."),
}


def train_model(
    name: str,
    data: Path,
    out: Path,
    work: Path,
    minutes: float | None,
    steps: int | None,
    seed: int,
    device: str,
    licensed_only: bool,
) -> dict[str, float]:
    import torch

    from inkmill.nets.models import SUFFIX
    from inkmill.nets.runtime import choose_device
    from inkmill_training.loop import Budget, export, train

    model, device = MODELS[name], choose_device(device)
    module, _, kind = model.recipe.partition(":")
    torch.manual_seed(seed)
    recipe = getattr(import_module(f"inkmill_training.{module}"), kind)(data, work, licensed_only)
    budget = Budget(minutes=minutes or math.inf, steps=steps or (None if minutes else model.steps))
    # A checkpoint that has seen the other sources must not pass for one that has not.
    checkpoint = work / f"{name}{'-licensed' * licensed_only}.pt"
    figures = train(recipe, budget, checkpoint, seed, device, 0 if device == "cpu" else torch.get_num_threads())
    command = f"inkmill train {name}{' --licensed-only' * licensed_only}"
    export(recipe, out / f"{name}{SUFFIX}", model.purpose, {"recipe": command, "seed": seed, "validation": figures})
    return figures
