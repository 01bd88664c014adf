import subprocess

import pytest

from harness.servers import INKMILL
from inkmill.pipeline import pipeline_class


def inkmill(*arguments):
    return subprocess.run([*INKMILL, *arguments], capture_output=True, text=True)


def listed(name):
    done = inkmill("models", name)
    assert done.returncode == 0, done.stderr
    return [line.split()[0] for line in done.stdout.splitlines() if not line.startswith(" ")]


@pytest.mark.parametrize("pipeline", ["books", "forms", "print", "scene", "signatures"])
def test_models_lists_those_of_a_pipeline(pipeline):
    assert listed(pipeline) == list(pipeline_class(pipeline).weights)


def test_models_shows_one_by_its_name():
    assert listed("glyphs") == ["glyphs"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("models bokos", "Choose from books"),
        ("train form-logos", "needs --data"),
        ("train form-logos --from results", "Only glyphs"),
        ("train glyphs --from results --data data", "either --from"),
        ("train form-logos --data data --models mine", "add --fine-tune"),
        ("train form-logos --data data --average", "add --fine-tune"),
    ],
)
def test_a_mistaken_command_is_told_the_cause(command, cause):
    done = inkmill(*command.split())
    assert done.returncode == 2
    assert cause in " ".join(done.stderr.split())
