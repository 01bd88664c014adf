"""The train, evaluate and models commands. Torch loads only when one of them runs."""

import json
from importlib import import_module
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

train_app = typer.Typer(help="Train a model, or teach one your own collection.", no_args_is_help=True)

Data = Annotated[Path, typer.Option(help="Folder of training material; see docs/training.md.")]
Out = Annotated[Path, typer.Option(help="Folder for the weight file, to pass to --models.")]
Work = Annotated[Path, typer.Option(help="Folder for checkpoints and caches. A rerun resumes from it.")]
Minutes = Annotated[float | None, typer.Option(min=0.01, help="Time budget. Default: that of the bundled model.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Stop after this many steps instead.")]
Seed = Annotated[int, typer.Option(min=0)]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Licensed = Annotated[bool, typer.Option("--licensed-only", help="Use only the clearly licensed sources.")]


class Model(NamedTuple):
    recipe: str
    minutes: float
    purpose: str


MODELS = {
    "characters": Model("books.characters:CharacterRecipe", 30, "Finds the characters on a page of a book."),
    "glyphs": Model("books.glyphs:GlyphRecipe", 90, "Reads one Chinese character."),
    "signature-marks": Model("signatures.recipes:MarkRecipe", 20, "Finds signatures and seals on a page."),
    "signature-crops": Model("signatures.recipes:SignedRecipe", 15, "Tells whether a crop holds a signature."),
    "form-logos": Model("forms.logos:LogoRecipe", 6, "Finds the logo of any issuer on a page."),
    "form-matcher": Model("forms.matcher:MatcherRecipe", 4, "Tells whether two pictures show one logo or heading."),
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
) -> None:
    import torch

    from inkmill.nets.models import SUFFIX
    from inkmill.nets.runtime import choose_device
    from inkmill_training.loop import Budget, export, train

    model, device = MODELS[name], choose_device(device)
    module, _, kind = model.recipe.partition(":")
    torch.manual_seed(seed)
    recipe = getattr(import_module(f"inkmill_training.{module}"), kind)(data, work, licensed_only)
    loaders = 0 if device == "cpu" else torch.get_num_threads()
    figures = train(recipe, Budget(minutes or model.minutes, steps), work / f"{name}.pt", seed, device, loaders)
    command = f"inkmill train {name}" + " --licensed-only" * licensed_only
    export(recipe, out / f"{name}{SUFFIX}", model.purpose, {"recipe": command, "seed": seed, "validation": figures})
    print(json.dumps(figures))


def _register(name: str) -> None:
    @train_app.command(name, help=MODELS[name].purpose)
    def command(
        data: Data,
        out: Out = Path("models"),
        work: Work = Path("work"),
        minutes: Minutes = None,
        steps: Steps = None,
        seed: Seed = 0,
        device: Device = "auto",
        licensed_only: Licensed = False,
    ) -> None:
        train_model(name, data, out, work, minutes, steps, seed, device, licensed_only)


for _name in MODELS:
    _register(_name)


def evaluate() -> None:
    raise NotImplementedError


def models() -> None:
    raise NotImplementedError
