import json
import shutil

import pytest
from typer.testing import CliRunner

import inkmill
from inkmill.errors import UsageError
from inkmill.nets.models import Models
from inkmill_training.truth import load_truth
from inkmill_worker.cli import build_app

NEW = "\U00030edd"


def command(*arguments):
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def truth(request, tmp_path):
    """A folder of the sample pages with their text beside them."""
    for part in ("book", "book-truth"):
        shutil.copytree(request.config.rootpath / "examples" / part, tmp_path / "truth", dirs_exist_ok=True)
    return tmp_path / "truth"


def retype(file, old, new, encoding="utf-8"):
    file.write_text(file.read_text("utf-8").replace(old, new), encoding)


def test_evaluate_counts_errors_and_names_confusions(truth):
    retype(truth / "leaf-2.txt", "乎", "平")
    retype(truth / "leaf-2.txt", "\n", "。 \r\n", "utf-8-sig")
    report = json.loads(command("evaluate", truth / "leaf-2.txt", "--json"))
    assert (report["characters"], report["errors"]) == (107, 3)
    assert report["confusions"] == [{"true": "平", "read": "乎", "count": 3}]
    assert [(page["errors"], "leaf-2" in page["name"]) for page in report["worst_pages"]] == [(3, True)]


@pytest.mark.parametrize("kind", ["page", "alto"])
def test_our_own_exports_serve_as_truth(truth, tmp_path, spawn, kind):
    assert spawn("run", "books", truth, "--out", tmp_path / "job").wait() == 0
    assert spawn("export", tmp_path / "job", "--format", kind, "--out", tmp_path / kind).wait() == 0
    report = json.loads(command("evaluate", tmp_path / kind, "--images", truth, "--json"))
    assert (report["pages"], report["errors"]) == (2, 0)
    with pytest.raises(UsageError, match="has been corrected"):
        load_truth(str(tmp_path / "job"))


def test_a_missing_image_is_named(truth):
    (truth / "leaf-1.jpg").unlink()
    with pytest.raises(UsageError, match=r"no image for .*leaf-1\.txt"):
        command("evaluate", truth)


def test_a_collection_teaches_a_character_outside_the_set(truth, tmp_path):
    for name in ("leaf-1.txt", "leaf-2.txt"):
        retype(truth / name, "乎", NEW)
    output = command("train", "glyphs", "--from", truth, "--out", tmp_path / "models", "--steps", 12)
    assert f"New characters: {NEW}" in output and "before: 3 errors" in output and "Warning" not in output
    assert NEW in next(inkmill.read(truth / "leaf-2.jpg", models=tmp_path / "models")).text
    assert NEW in command("models", "glyphs", "--characters", "--models", tmp_path / "models")


def test_a_model_that_got_worse_is_warned_of(truth, tmp_path):
    retype(truth / "leaf-1.txt", "子", NEW)
    assert "got worse" in command("train", "glyphs", "--from", truth, "--out", tmp_path / "models", "--steps", 12)


def test_a_run_that_the_clock_cut_short_says_so(truth, tmp_path):
    output = command("train", "glyphs", "--from", truth, "--out", tmp_path / "m", "--minutes", 0.01, "--steps", 9999)
    assert "of 9999 steps" in output and "give or take" in output


def test_models_shows_every_card():
    output = command("models")
    assert all(f"{name} (" in output for name in Models().names())
    assert "Kanseki Repository" in output and "characters: 19," in output
