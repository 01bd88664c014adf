"""The networks that can be trained, by name."""

import math
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from inkmill.errors import UsageError
from inkmill.nets.models import SUFFIX, Models

if TYPE_CHECKING:
    from inkmill_training.loop import Recipe

_LICENSED_ONLY = "--licensed-only"
# The full rate would wipe out much of what the model knows.
_FINE_TUNING_RATE_FACTOR = 0.2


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
    fine_tune: bool = False
    models: Path | None = None
    """With `fine_tune`, weight files that stand in for the bundled ones."""
    learning_rate: float | None = None

    def command(self, name: str) -> str:
        """For the model's card, with the options that change what is learned."""
        words = ["inkmill train", name]
        if self.fine_tune:
            words.append("--fine-tune")
        if self.licensed_only:
            words.append(_LICENSED_ONLY)
        if self.learning_rate:
            words.append(f"--learning-rate {self.learning_rate}")
        if self.shading:
            words.append(f"--shading {self.shading}")
        return " ".join(words)


def recipe_of(name: str, data: Path, work: Path, licensed_only: bool = False) -> "Recipe":
    module, _, kind = MODELS[name].recipe.partition(":")
    recipe: Recipe = getattr(import_module(f"inkmill_training.{module}"), kind)(data, work, licensed_only)
    return recipe


def train_model(name: str, run: Run) -> dict[str, float]:
    import torch

    from inkmill.nets.runtime import choose_device
    from inkmill_training.loop import Budget, export, load_weights, train
    from inkmill_training.tracing import check_layers

    model, device = MODELS[name], choose_device(run.device)
    origin = _origin(name, run) if run.fine_tune else {}
    torch.manual_seed(run.seed)
    recipe = recipe_of(name, run.data, run.work, run.licensed_only)
    check_layers(recipe.network)
    if run.fine_tune:
        load_weights(recipe, Models(run.models).path(name))
        recipe.learning_rate *= _FINE_TUNING_RATE_FACTOR
    else:
        recipe.load_backbone()
    recipe.learning_rate = run.learning_rate or recipe.learning_rate
    recipe.shading = run.shading or recipe.shading
    budget = Budget(minutes=run.minutes or math.inf, steps=run.steps or (None if run.minutes else model.steps))
    loaders = 0 if device == "cpu" else torch.get_num_threads()
    figures = train(recipe, budget, _checkpoint(name, run), run.seed, device, loaders)
    card = {"recipe": run.command(name), "seed": run.seed, "validation": figures, **origin}
    export(recipe, run.out / f"{name}{SUFFIX}", model.purpose, card)
    return figures


def _origin(name: str, run: Run) -> dict[str, Any]:
    """What a fine-tuned model's card inherits."""
    from inkmill.nets.weights import read_description

    models = Models(run.models)
    card = read_description(models.path(name)).card
    if run.licensed_only and _LICENSED_ONLY not in card["recipe"]:
        raise UsageError(f"{models.path(name)} was trained without {_LICENSED_ONLY}: name one that had it in --models.")
    return {
        "fine_tuned_from": {"recipe": card["recipe"], "sha256": models.digest(name)[:12]},
        "sources": card["sources"],
    }


def _checkpoint(name: str, run: Run) -> Path:
    """One that has seen other sources, or began with other weights, must not pass for this run's."""
    parts = [name]
    if run.licensed_only:
        parts.append("licensed")
    if run.fine_tune:
        parts.append(f"from-{Models(run.models).digest(name)[:12]}")
    return run.work / f"{'-'.join(parts)}.pt"
