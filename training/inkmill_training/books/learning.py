"""`inkmill train glyphs --from`: learn a collection, and check on pages held aside that it helped."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from inkmill.books.pipeline import Books
from inkmill.nets.models import SUFFIX, Models
from inkmill.nets.runtime import choose_device
from inkmill_training.books.collection import CollectionRecipe, labelled_page, split_pages
from inkmill_training.evaluation import ErrorCounts, measure
from inkmill_training.loop import Budget, export, train
from inkmill_training.truth import GroundTruthPage

_STEPS_FOR_A_PAGE = 50
_STEPS = (200, 3000)


@dataclass(frozen=True)
class FineTuningResult:
    learned_pages: int
    added: str
    before: ErrorCounts
    after: ErrorCounts
    steps: int
    planned_steps: int

    @property
    def gain(self) -> int:
        return self.before.errors - self.after.errors

    @property
    def uncertainty(self) -> float:
        """Of `gain`, at about 95%. By McNemar's test, only the errors that the two models do not share count."""
        before, after = self.before.confusions, self.after.confusions
        return float(2 * ((before - after).total() + (after - before).total()) ** 0.5)


def learn_collection(
    truths: list[GroundTruthPage], start: Path | None, out: Path, budget: Budget, seed: int = 0, device: str = "cpu"
) -> FineTuningResult:
    """Write a whole folder of models to `out`: those in `start`, with the classifier taught `truths`."""
    split, books = split_pages(truths), Books(Models(start, device))
    before = measure(books, split.held_aside)
    torch.manual_seed(seed)
    recipe = CollectionRecipe(books.models.path("glyphs"), [labelled_page(books, truth) for truth in split.learned])
    steps = budget.steps or min(max(_STEPS_FOR_A_PAGE * len(recipe.pages), _STEPS[0]), _STEPS[1])
    with tempfile.TemporaryDirectory() as work:
        figures = train(recipe, replace(budget, steps=steps), Path(work, "glyphs.pt"), seed, choose_device(device))
    if start is not None and start.resolve() != out.resolve():
        shutil.copytree(start, out, dirs_exist_ok=True)
    run = {"recipe": "inkmill train glyphs --from", "seed": seed, "validation": figures}
    export(recipe, out / f"glyphs{SUFFIX}", "Reads one Chinese character, taught one collection.", run)
    after = measure(Books(Models(out, device)), split.held_aside)
    return FineTuningResult(len(recipe.pages), recipe.added, before, after, int(figures["steps"]), steps)
