"""What collating with another edition's text gains, what it wrongly adopts, and how long it takes.

    python benchmarks/collation.py accuracy|transcript|speed|learning [--shared SHARED] [--work DIR]

SHARED (default ../shared) holds data/books and referee/. `accuracy --truth FILE --images DIR` takes other pages than
the test pages. Jobs in --work are kept, and are not read again.
"""

import argparse
import json
import lzma
import os
import random
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import opencc
from rapidfuzz.distance import Levenshtein

from inkmill_worker.corrections import corrected_pages
from inkmill_worker.results import Results

REPLACED_SHARE = 1 / 50
SEEDS = 3
SIMPLIFY = opencc.OpenCC("t2s").convert


def inkmill(*arguments: object) -> float:
    """Its CPU seconds, with those of its processes."""
    command = [sys.executable, "-m", "inkmill_worker", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command} failed"
    return usage.ru_utime + usage.ru_stime


class Material:
    def __init__(self, shared: Path, work: Path, truth: Path | None, images: Path | None) -> None:
        self.books, self.work = shared / "data/books", work
        self.referee = runpy.run_path(str(shared / "referee/score.py"))
        self.fold = cache(self.referee["fold"])
        lines = (truth or self.books / "test/truth.jsonl").read_text("utf-8").splitlines()
        self.truths = {Path(row["image"]).name: self.han(row["text"]) for row in map(json.loads, lines)}
        self.images = images or self.books / "test/images"
        self.others = lzma.decompress((self.books / "more/punctuated.txt.xz").read_bytes()).decode()
        self.frequencies = Counter(self.han(self.others[::10]))

    def han(self, text: str) -> str:
        return self.referee["NOT_HAN"].sub("", text)

    def keys(self, text: str) -> list[str]:
        return list(map(self.fold, text))

    def job(self, name: str, images: Path, *options: object) -> Path:
        """Read once, and without corrections."""
        if not (dest := self.work / name).exists():
            inkmill("run", "books", images, "--out", dest, "--workers", 1, *options)
        shutil.rmtree(dest / "corrections", ignore_errors=True)
        return dest

    def read(self, dest: Path) -> dict[str, str]:
        return {page.document: self.han(page.text or "") for page in corrected_pages(Results(dest))}

    def errors(self, texts: dict[str, str]) -> np.ndarray:
        """As `cer` and `cer_strict` count them."""
        pairs = [(truth, texts[name]) for name, truth in self.truths.items() if name in texts]
        folded = sum(Levenshtein.distance(self.keys(truth), self.keys(text)) for truth, text in pairs)
        return np.array([folded, sum(Levenshtein.distance(*pair) for pair in pairs)])

    @cached_property
    def other_paragraphs(self) -> list[str]:
        """An eighth of the punctuated corpus has a million characters."""
        return SIMPLIFY("\n".join(self.others.split("\n")[::8])).split("\n")

    def among_others(self, passages: list[str], rng: random.Random) -> str:
        """Simplified and punctuated, each between paragraphs of other works."""
        paragraphs = list(self.other_paragraphs)
        for passage in passages:
            marked = (each + (rng.choice("，，、。") if rng.random() < 0.18 else "") for each in SIMPLIFY(passage))
            paragraphs.insert(rng.randrange(len(paragraphs)), "".join(marked).rstrip("，、。") + "。")
        return "\n".join(paragraphs)

    def edition(self, replace, rng: random.Random) -> dict[str, str]:
        def another(character: str) -> str:
            return next(
                other for other in iter(lambda: replace(character, rng), 0) if self.fold(other) != self.fold(character)
            )

        return {
            name: "".join(another(each) if rng.random() < REPLACED_SHARE else each for each in truth)
            for name, truth in self.truths.items()
        }

    def any_word(self, character: str, rng: random.Random) -> str:
        return rng.choices(list(self.frequencies), list(self.frequencies.values()))[0]

    def look_alike(self, character: str, rng: random.Random) -> str:
        """The hardest case: what the classifier offers for this character, somewhere on these pages."""
        return rng.choice(self.alternatives.get(self.fold(character)) or [self.any_word(character, rng)])

    @cached_property
    def alternatives(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for page in Results(self.job("pages", self.images)).pages():
            for glyph in page.regions:
                key = self.fold(glyph.text or "") if glyph.kind == "glyph" else ""
                found[key] += [other for other in glyph.alternatives if self.fold(other) not in ("", key)]
        return found


def adopted(material: Material, edition: dict[str, str], before: dict[str, str], after: dict[str, str]) -> np.ndarray:
    """The edition's own readings that the collation put on the page, and the number of all of them."""

    def beside(truth: str, text: str) -> dict[int, str]:
        steps = Levenshtein.editops(material.keys(truth), material.keys(text))
        return {step.src_pos: material.fold(text[step.dest_pos]) for step in steps if step.tag == "replace"}

    counts = np.zeros(2, int)
    for name, truth in material.truths.items():
        first, now = beside(truth, before[name]), beside(truth, after[name])
        for at in (at for at, pair in enumerate(zip(truth, edition[name], strict=True)) if pair[0] != pair[1]):
            counts += now.get(at) == material.fold(edition[name][at]) != first.get(at), 1
    return counts


def collated(material: Material, name: str, text: str, *options: str) -> dict[str, str]:
    dest, file = material.job(name, material.images), material.work / "text.txt"
    file.write_text(text, "utf-8")
    inkmill("collate", dest, "--text", file, "--workers", 1, *options)
    return material.read(dest)


def accuracy(material: Material) -> None:
    before = material.read(material.job("pages", material.images))
    length, errors = sum(map(len, material.truths.values())), material.errors(before)
    print(f"{length} characters; cer and cer_strict before: {(errors / length).round(4)}")
    for replace, options in ((material.any_word, []), (material.look_alike, []), (material.any_word, ["--no-scans"])):
        left, counts = np.zeros(2), np.zeros(2, int)
        for rng in map(random.Random, range(SEEDS)):
            edition = material.edition(replace, rng)
            after = collated(material, "pages", material.among_others(list(edition.values()), rng), *options)
            left, counts = left + material.errors(after) / SEEDS, counts + adopted(material, edition, before, after)
        print(
            f"{replace.__name__} {' '.join(options)}: after {(left / length).round(4)}, "
            f"removed {(1 - left / errors).round(3)}, adopted {counts[0]} of {counts[1]}"
        )
    after = collated(material, "pages", material.others)
    print("changed by 10 million unrelated characters:", sum(Levenshtein.distance(before[n], after[n]) for n in before))


def transcript(material: Material) -> None:
    """The typed text of 貫虱心傳. Its pages have no other truth, so the workbook is to be looked at."""
    more, images = material.books / "more", material.work / "transcript-images"
    images.mkdir(exist_ok=True)
    for row in map(json.loads, (more / "index.jsonl").read_text("utf-8").splitlines()):
        if "貫虱心傳" in (row["book"] or ""):
            shutil.copy2(more / row["image"], images)
    command = ["collate", material.job("transcript", images), "--text", more / "texts"]
    subprocess.run([sys.executable, "-m", "inkmill_worker", *command], check=True)


def speed(material: Material, pages: int = 1000) -> None:
    rng, images, names = random.Random(0), material.work / "thousand-images", list(material.truths)
    images.mkdir(exist_ok=True)
    for number in range(pages):
        name = names[number % len(names)]
        # Equal files would share their corrections.
        (images / f"{number}-{name}").write_bytes((material.images / name).read_bytes() + str(number).encode())
    shutil.rmtree(dest := material.work / "thousand", ignore_errors=True)
    reading = inkmill("run", "books", images, "--out", dest, "--workers", 1)
    corpus = lzma.decompress((material.books / "corpus.txt.xz").read_bytes()).decode()
    text = material.among_others(list(material.edition(material.any_word, rng).values()), rng) + corpus
    (file := material.work / "text.txt").write_text(text, "utf-8")
    print(f"{pages} pages read in {reading:.1f} s; the text has {len(material.han(text)):,} characters")
    seconds = inkmill("collate", dest, "--text", file, "--workers", 1)
    print(f"collated in {seconds:.1f} s: {seconds / reading:.0%}")


def learning(material: Material) -> None:
    """Every other page has a text. The rest show what `train glyphs --from` then gains."""
    rng, names, models = random.Random(0), list(material.truths), material.work / "models"
    before = material.read(material.job("pages", material.images))
    edition = material.edition(material.any_word, rng)
    collated(material, "pages", material.among_others([edition[name] for name in names[::2]], rng))
    seconds = inkmill("train", "glyphs", "--from", material.work / "pages", "--out", models, "--minutes", 60)
    shutil.rmtree(material.work / "taught", ignore_errors=True)
    after = material.read(material.job("taught", material.images, "--models", models))
    print(f"learned in {seconds:.0f} CPU seconds")
    for label, own in (("with a text", names[::2]), ("without", names[1::2])):
        first, now = (material.errors({name: texts[name] for name in own}) for texts in (before, after))
        print(f"{len(own)} pages {label}, {sum(len(material.truths[n]) for n in own)} characters: {first} to {now}")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (accuracy, transcript, speed, learning)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    for option in ("--work", "--truth", "--images"):
        parser.add_argument(option, type=Path)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := asked.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        tasks[asked.task](Material(asked.shared, work, asked.truth, asked.images))
