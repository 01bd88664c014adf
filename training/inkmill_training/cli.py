"""The train, evaluate and models commands. Torch loads only when a network is trained."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from inkmill.errors import UsageError
from inkmill.nets.models import SUFFIX, Models
from inkmill_training.recipes import MODELS, TrainingOptions, train_model

train_app = typer.Typer(help="Train a model, or teach one your own collection.", no_args_is_help=True)

_DATA_HELP = "Folder of training data; see docs/training.md."
_TRUTH_HELP = "A reviewed job's DEST, or a folder of PAGE, ALTO or text files named like their images."
_IMAGES_HELP = "Folder of the images, if they are not beside the truth files."
_WORST_PAGES = 10
Data = Annotated[Path, typer.Option(help=_DATA_HELP)]
Out = Annotated[Path, typer.Option(help="Folder for the weight file, to pass to --models.")]
Work = Annotated[Path, typer.Option(help="Folder for checkpoints and caches. A rerun resumes from it.")]
Licensed = Annotated[bool, typer.Option("--licensed-only", help="Use only the clearly licensed sources.")]
ModelFolder = Annotated[Path | None, typer.Option("--models", help="Weight files that override the bundled ones.")]


def _register(name: str) -> None:
    learns_collections = name == "glyphs"
    summary = MODELS[name].purpose
    if learns_collections:
        summary += " --from teaches it your corrected pages; --data trains it on a dataset."

    @train_app.command(name, help=summary)
    def command(
        data: Annotated[Path | None, typer.Option(help=_DATA_HELP)] = None,
        truth: Annotated[str | None, typer.Option("--from", help=_TRUTH_HELP, hidden=not learns_collections)] = None,
        images: Annotated[Path | None, typer.Option(help=_IMAGES_HELP, hidden=not learns_collections)] = None,
        out: Out = Path("models"),
        work: Work = Path("work"),
        minutes: Annotated[float | None, typer.Option(min=0.01, help="Time budget.")] = None,
        steps: Annotated[int | None, typer.Option(min=1, help="Step budget. Default: the bundled model's.")] = None,
        seed: Annotated[int, typer.Option(min=0)] = 0,
        device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
        licensed_only: Licensed = False,
        shading: Annotated[
            str | None, typer.Option(help="none, random, adversarial or unlimited. Default: the recipe's.")
        ] = None,
        fine_tune: Annotated[
            bool, typer.Option("--fine-tune", help="Start from the bundled weights, or from those in --models.")
        ] = False,
        average: Annotated[
            bool, typer.Option("--average", help="With --fine-tune, end halfway between the old and the new weights.")
        ] = False,
        models: ModelFolder = None,
        learning_rate: Annotated[
            float | None, typer.Option(min=1e-9, help="Default: the recipe's, or a fifth of it with --fine-tune.")
        ] = None,
    ) -> None:
        if truth is not None and learns_collections and data is None:
            if shading or learning_rate or average:
                raise UsageError("--shading, --learning-rate and --average go with --data.")
            _learn_collection(truth, images, models, out, minutes or math.inf, steps, seed, device)
            return
        if truth is not None or data is None:
            if learns_collections:
                raise UsageError("Give either --from, to learn a collection, or --data, to train on a dataset.")
            raise UsageError(f"Training {name} needs --data. Only glyphs can learn --from corrected pages.")
        if models and not fine_tune:
            raise UsageError("With --data, --models names the weights to start from: add --fine-tune.")
        if average and not fine_tune:
            raise UsageError("--average needs weights to start from: add --fine-tune.")
        options = TrainingOptions(
            data=data,
            out=out,
            work=work,
            minutes=minutes,
            steps=steps,
            seed=seed,
            device=device,
            licensed_only=licensed_only,
            shading=shading,
            fine_tune=fine_tune,
            models=models,
            learning_rate=learning_rate,
            average=average,
        )
        typer.echo(json.dumps(train_model(name, options)))


for _name in MODELS:
    _register(_name)


def _learn_collection(
    truth: str,
    images: Path | None,
    models: Path | None,
    out: Path,
    minutes: float,
    steps: int | None,
    seed: int,
    device: str,
) -> None:
    from inkmill_training.books.learning import learn_collection
    from inkmill_training.loop import Budget
    from inkmill_training.truth import load_truth

    budget = Budget(minutes=minutes, steps=steps)
    result = learn_collection(load_truth(truth, images, collated=True), models, out, budget, seed, device)
    before, after = result.before, result.after
    typer.echo(f"Learned from {result.learned_pages} pages. New characters: {result.added or 'none'}.")
    typer.echo(f"On {before.pages} pages held out, of {before.characters} characters:")
    typer.echo(
        f"  before: {before.errors} errors ({before.rate:.2%})\n  after:  {after.errors} errors ({after.rate:.2%})"
    )
    typer.echo(f"  gain:   {result.gain} errors, give or take {result.uncertainty:.0f}")
    if result.steps < result.planned_steps:
        typer.echo(f"Warning: --minutes ended training after {result.steps} of {result.planned_steps} steps.", err=True)
    if result.gain < -result.uncertainty:
        typer.echo("Warning: the model got worse. Keep the old one, or correct more pages and try again.", err=True)
        return
    if result.gain <= result.uncertainty:
        typer.echo("The pages held out are too few to show whether it helps: check with inkmill evaluate on others.")
    typer.echo(f"Use it with: inkmill run books SOURCE --out DEST --models {out}")


@train_app.command()
def align(data: Data, work: Work = Path("work"), models: ModelFolder = None, licensed_only: Licensed = False) -> None:
    """Labels the pool of real pages for the next training of characters and glyphs."""
    from inkmill_training.books.alignment import align_pool
    from inkmill_training.books.dataset import BookDataset

    typer.echo(json.dumps(align_pool(BookDataset(data, work, licensed_only), models)))


@train_app.command()
def context(data: Data, out: Out = Path("models")) -> None:
    """Weighs the readings of a doubtful character by its neighbours."""
    from inkmill_training.books.dataset import BookDataset
    from inkmill_training.books.language_model import write_context

    write_context(BookDataset(data, out), out / f"context{SUFFIX}")


def evaluate(
    truth: Annotated[str, typer.Argument(help=_TRUTH_HELP)],
    images: Annotated[Path | None, typer.Option(help=_IMAGES_HELP)] = None,
    models: ModelFolder = None,
    pipeline: Annotated[str, typer.Option(help="books or print.")] = "books",
    lang: Annotated[str | None, typer.Option(help="Tesseract's language, for print.")] = None,
    confusions: Annotated[int, typer.Option(min=0, help="How many of the commonest to list.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure the error rate and the commonest confusions against your own truth."""
    from inkmill.pipeline import load_pipeline
    from inkmill_training.evaluation import measure
    from inkmill_training.truth import load_truth, proofread

    reader = load_pipeline(pipeline, models, "auto", **({"lang": lang} if lang else {}))
    errors = measure(reader, proofread(load_truth(truth, images)))
    commonest = [
        {"true": true, "read": read, "count": n} for (true, read), n in errors.confusions.most_common(confusions)
    ]
    worst = errors.worst_pages(_WORST_PAGES)
    if as_json:
        report = {name: value for name, value in vars(errors).items() if name != "by_page"}
        report |= {"cer": errors.rate, "confusions": commonest, "worst_pages": [page._asdict() for page in worst]}
        typer.echo(json.dumps(report, ensure_ascii=False))
        return
    typer.echo(f"{errors.pages} pages, {errors.characters} characters, {errors.errors} errors ({errors.rate:.2%}).")
    typer.echo(f"With variant forms counted as equal: {errors.errors_with_variants_folded} errors.")
    for page in worst:
        typer.echo(f"{page.rate:6.1%}  {page.name}: {page.errors} errors in {page.characters} characters")
    for row in commonest:
        typer.echo(f"{row['count']:6}  {row['true'] or '(nothing)'} read as {row['read'] or '(nothing)'}")


def models(
    name: Annotated[str | None, typer.Argument(help="Show only this model, or those of this pipeline.")] = None,
    models: ModelFolder = None,
    characters: Annotated[bool, typer.Option("--characters", help="Print the character set, commonest first.")] = False,
) -> None:
    """Show each model's card and character set."""
    from inkmill.nets.weights import read_description

    available = Models(models)
    for each in _model_names(name, available):
        description = read_description(available.path(each))
        alphabet = "".join(c for c in description.settings.get("alphabet", "")[1:] if c >= " ")
        if characters:
            typer.echo(alphabet, nl=bool(alphabet))
            continue
        typer.echo(f"{each} ({available.path(each).stat().st_size / 1e6:.1f} MB, sha256 {available.digest(each)[:12]})")
        facts = description.card | ({"characters": f"{len(alphabet):,} (--characters lists them)"} if alphabet else {})
        for key, value in facts.items():
            parts = (
                [f"\n    {part}: {fact}" for part, fact in value.items()] if isinstance(value, dict) else [f" {value}"]
            )
            typer.echo(f"  {key}:{''.join(parts)}")


def _model_names(name: str | None, available: Models) -> Sequence[str]:
    from inkmill.pipeline import pipeline_class

    if name is None:
        return available.names()
    if name in available.names():
        return [name]
    try:
        weights = pipeline_class(name).weights
    except UsageError as error:
        raise UsageError(
            f"There is no model {name!r}. The models are {', '.join(available.names())}. {error}"
        ) from error
    if not weights:
        typer.echo(f"The {name} pipeline uses no model.", err=True)
    return weights
