"""The networks that can be trained, by name."""

import math
from copy import deepcopy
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


class ModelSpec(NamedTuple):
    recipe: str
    steps: int
    """As many as the bundled model had."""
    purpose: str


MODELS = {
    "characters": ModelSpec("books.characters:CharacterRecipe", 20500, "Finds the characters on a page of a book."),
    "links": ModelSpec("books.links:LinkRecipe", 6000, "Tells which character of a book follows which."),
    "recuts": ModelSpec("books.recuts:RecutRecipe", 5000, "Chooses between ways to cut a line into characters."),
    "cloze": ModelSpec("books.cloze:ClozeRecipe", 14000, "Guesses a Chinese character from the text around it."),
    "glyphs": ModelSpec("books.glyphs:GlyphRecipe", 17500, "Reads one Chinese character."),
    "easy-glyphs": ModelSpec(
        "books.easy_glyphs:EasyGlyphRecipe", 4500, "Reads a common, clear Chinese character, and passes on any other."
    ),
    "signature-marks": ModelSpec(
        "signatures.mark_recipe:SignatureDetectorRecipe", 78000, "Finds signatures and seals on a page."
    ),
    "signature-places": ModelSpec(
        "signatures.place_recipe:PlaceRecipe", 21000, "Finds the places to sign on a page, and what each holds."
    ),
    "signature-crops": ModelSpec(
        "signatures.crop_recipe:SignatureClassifierRecipe", 5000, "Tells whether a crop holds a signature."
    ),
    "scene-text": ModelSpec("scene.detector:TextDetectorRecipe", 16000, "Finds lines of text in a photograph."),
    "scene-words": ModelSpec(
        "scene.recognizer:WordReaderRecipe", 31000, "Reads a word or a line cut from a photograph."
    ),
    "print-lines": ModelSpec("ocr.detector:LineDetectorRecipe", 10000, "Finds the lines of print on a page."),
    "print-reader": ModelSpec("ocr.recognizer:LineReaderRecipe", 39000, "Reads a line of print in Latin script."),
    "form-logos": ModelSpec("forms.logos:LogoRecipe", 5200, "Finds the logo of any issuer on a page."),
    "form-matcher": ModelSpec(
        "forms.matcher:MatcherRecipe", 4000, "Tells whether two pictures show one logo or heading."
    ),
}


class TrainingOptions(NamedTuple):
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
    average: bool = False
    """With `fine_tune`, the result is the mean of the first and the last weights."""

    def command(self, name: str) -> str:
        """For the model's card, with the options that change what is learned."""
        words = ["inkmill train", name]
        if self.fine_tune:
            words.append("--fine-tune")
        if self.average:
            words.append("--average")
        if self.licensed_only:
            words.append(_LICENSED_ONLY)
        if self.learning_rate:
            words.append(f"--learning-rate {self.learning_rate}")
        if self.shading:
            words.append(f"--shading {self.shading}")
        return " ".join(words)


def build_recipe(name: str, data: Path, work: Path, licensed_only: bool = False) -> "Recipe":
    module, _, class_name = MODELS[name].recipe.partition(":")
    recipe: Recipe = getattr(import_module(f"inkmill_training.{module}"), class_name)(data, work, licensed_only)
    return recipe


def train_model(name: str, options: TrainingOptions) -> dict[str, float]:
    import torch

    from inkmill.nets.runtime import choose_device
    from inkmill_training.loop import Budget, average_weights, export, train

    model, device = MODELS[name], choose_device(options.device)
    origin = _origin(name, options) if options.fine_tune else {}
    torch.manual_seed(options.seed)
    recipe = build_recipe(name, options.data, options.work, options.licensed_only)
    recipe.check()
    if options.fine_tune:
        recipe.read(Models(options.models).path(name))
        recipe.learning_rate *= _FINE_TUNING_RATE_FACTOR
    else:
        recipe.load_backbone()
    recipe.learning_rate = options.learning_rate or recipe.learning_rate
    recipe.shading = options.shading or recipe.shading
    budget = Budget(
        minutes=options.minutes or math.inf, steps=options.steps or (None if options.minutes else model.steps)
    )
    loaders = 0 if device == "cpu" else torch.get_num_threads()
    first = deepcopy(recipe.network.state_dict())
    metrics = train(recipe, budget, _checkpoint(name, options), options.seed, device, loaders)
    if options.average:
        metrics |= average_weights(recipe, first)
    card = {"recipe": options.command(name), "seed": options.seed, "validation": metrics, **origin}
    export(recipe, options.out / f"{name}{SUFFIX}", model.purpose, card)
    return metrics


def _origin(name: str, options: TrainingOptions) -> dict[str, Any]:
    """What a fine-tuned model's card inherits."""
    from inkmill.nets.weights import read_description

    models = Models(options.models)
    card = read_description(models.path(name)).card
    if options.licensed_only and _LICENSED_ONLY not in card["recipe"]:
        raise UsageError(f"{models.path(name)} was trained without {_LICENSED_ONLY}: name one that had it in --models.")
    return {
        "fine_tuned_from": {"recipe": card["recipe"], "sha256": models.digest(name)[:12]},
        "sources": card["sources"],
    }


def _checkpoint(name: str, options: TrainingOptions) -> Path:
    """One that has seen other sources, or began with other weights, must not pass for this run's."""
    parts = [name]
    if options.licensed_only:
        parts.append("licensed")
    if options.fine_tune:
        parts.append(f"from-{Models(options.models).digest(name)[:12]}")
    return options.work / f"{'-'.join(parts)}.pt"
