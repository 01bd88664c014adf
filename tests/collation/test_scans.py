"""The sample book, from its scans through the command to the exports."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image, ImageOps

import inkmill
from harness.jobs import job_of
from harness.servers import INKMILL
from inkmill.errors import UsageError
from inkmill.page import UNREADABLE
from inkmill_training.truth import load_truth
from inkmill_worker.collating.run import collate
from inkmill_worker.exporting.run import export
from tests.collation.support import flat, misread, variants_on
from tests.review.support import pages_in

BOOK = Path(__file__).parents[2] / "examples/book"
TEXT = """论语卷之一
学而第一
子曰：“学而时习之，不亦悦乎？有朋自远方来，不亦乐乎？人不知而不愠，不亦君子乎？”
有子曰：“其为人也孝弟，而好犯上者，鲜矣；不好犯上，而好作乱者，未之有也。君子务本，本立而道生。"""


@pytest.fixture(scope="module")
def read():
    (page,) = inkmill.read(BOOK / "leaf-1.jpg")
    return replace(page, document="leaf-1.jpg")


@pytest.fixture
def worn(read):
    """As if it had read badly, with no useful alternative: one character wrong, one unread and one not found."""
    page = misread(misread(read, "樂", "藥", 0.4), "遠", UNREADABLE, 0.02)
    return misread(replace(page, regions=[region for region in page.regions if region.text != "鮮"]), "矣", "矣", 0.99)


@pytest.fixture
def text(tmp_path):
    (tmp_path / "論語.txt").write_text(TEXT, "utf-16")
    return tmp_path / "論語.txt"


@pytest.mark.parametrize(("rotation", "is_rubbing"), [(0, False), (90, True)])
def test_a_second_look_finds_what_is_printed(read, worn, text, tmp_path, rotation, is_rubbing):
    scan = Image.open(BOOK / "leaf-1.jpg").rotate(rotation, expand=True)
    (ImageOps.invert(scan) if is_rubbing else scan).save(tmp_path / "leaf-1.jpg", quality=90)
    dest = job_of(tmp_path / "job", [replace(worn, rotation=rotation)], sources=tmp_path)
    assert collate(dest, [text], workers=1).changes == 3
    assert flat(pages_in(dest)[0]) == flat(read)


def test_a_second_look_adopts_nothing_that_is_not_printed(worn, text, tmp_path):
    text.write_text(
        TEXT.replace("乐", "喜").replace("远", "四").replace("鲜", "少").replace("学而第", "学而篇第"), "utf-8"
    )
    assert collate(dest := job_of(tmp_path / "job", [worn], sources=BOOK), [text], workers=1).changes == 0
    assert set(variants_on(pages_in(dest)[0])) == {"說:悦", "〓:四", "藥:喜", "者+少", "而+篇"}


def test_from_the_command_to_the_exports_and_to_training(worn, text, tmp_path, valid):
    dest = job_of(tmp_path / "job", [worn], sources=BOOK)
    printed = subprocess.run([*INKMILL, "collate", dest, "--text", text, "--json"], capture_output=True, check=True)
    outcome = json.loads(printed.stdout)
    assert (outcome["changes"], outcome["variants"], Path(outcome["table"]).is_file()) == (3, 1, True)

    def exported(format, pattern, **options):
        assert not export(dest, format, tmp_path / format, workers=1, **options).problems
        return next((tmp_path / format).rglob(pattern)).read_bytes()

    lines = exported("text", "*.txt", punctuate=True).decode().splitlines()
    assert lines[2].startswith("子曰：“學而時習之，不亦說乎？(學之") and "有朋自遠方來，不亦樂乎？(朋同" in lines[2]
    assert "而好犯上者，鮮矣；不好犯上" in lines[3]
    tei = valid("tei", exported("tei", "*.xml"))
    assert [["".join(each.itertext()) for each in app] for app in tei.iter("{*}app")] == [["說", "悦"]]
    valid("mets", exported("mets", "mets.xml"))
    exported("iiif", "*.json", base_url="https://example.org/iiif")
    for format, pattern in (("mets", "*.xml"), ("iiif", "*.json")):
        assert any("鮮" in path.read_text("utf-8") for path in (tmp_path / format).rglob(pattern))

    (truth,) = load_truth(str(dest), collated=True)
    trusted = "".join(line.trusted for line in truth.lines)
    assert "不亦〓乎" in trusted and "有朋自遠方來不亦樂乎" in trusted
    with pytest.raises(UsageError, match="has been corrected"):
        load_truth(str(dest))
