"""The networks that can be trained, by name."""

import math
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from inkmill_training.loop import Recipe


class Model(NamedTuple):
    recipe: str
    steps: int
    """As many as the bundled model had."""
    purpose: str


MODELS = {
    "characters": Model("books.characters:CharacterRecipe", 11500, "Finds the characters on a page of a book."),
    "glyphs": Model("books.glyphs:GlyphRecipe", 17500, "Reads one Chinese character."),
    "signature-marks": Model("signatures.recipes:MarkRecipe", 20000, "Finds signatures and seals on a page."),
    "signature-crops": Model("signatures.recipes:SignedRecipe", 9000, "Tells whether a crop holds a signature."),
    "signature-doubts": Model("signatures.recipes:SecondOpinionRecipe", 3600, "Judges a doubtful crop a second time."),
    "scene-text": Model("scene.detector:TextDetectorRecipe", 16000, "Finds lines of text in a photograph."),
    "scene-words": Model("scene.recognizer:WordReaderRecipe", 22000, "Reads a word or a line cut from a photograph."),
    "form-logos": Model("forms.logos:LogoRecipe", 5200, "Finds the logo of any issuer on a page."),
    "form-matcher": Model("forms.matcher:MatcherRecipe", 4000, "Tells whether two pictures show one logo or heading."),
}


class Run(NamedTuple):
    """The options of `inkmill train`."""

    data: Path
    out: Path
    work: Path
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    device: str = "auto"
    licensed_only: bool = False
    shading: str | None = None


def recipe_of(name: str, data: Path, work: Path, licensed_only: bool = False) -> "Recipe":
    module, _, kind = MODELS[name].recipe.partition(":")
    recipe: Recipe = getattr(import_module(f"inkmill_training.{module}"), kind)(data, work, licensed_only)
    return recipe


def train_model(name: str, run: Run) -> dict[str, float]:
    import torch

    from inkmill.nets.models import SUFFIX
    from inkmill.nets.runtime import choose_device
    from inkmill_training.loop import Budget, export, train

    model, device = MODELS[name], choose_device(run.device)
    torch.manual_seed(run.seed)
    recipe = recipe_of(name, run.data, run.work, run.licensed_only)
    recipe.shading = run.shading or recipe.shading
    budget = Budget(minutes=run.minutes or math.inf, steps=run.steps or (None if run.minutes else model.steps))
    # A checkpoint that has seen the other sources must not pass for one that has not.
    checkpoint = run.work / f"{name}{'-licensed' * run.licensed_only}.pt"
    figures = train(recipe, budget, checkpoint, run.seed, device, 0 if device == "cpu" else torch.get_num_threads())
    flags = " --licensed-only" * run.licensed_only + (f" --shading {run.shading}" if run.shading else "")
    card = {"recipe": f"inkmill train {name}{flags}", "seed": run.seed, "validation": figures}
    export(recipe, run.out / f"{name}{SUFFIX}", model.purpose, card)
    return figures
