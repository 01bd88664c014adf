import json
import lzma
from itertools import count, islice

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import inkmill
from inkmill.vision.boxes import corners
from inkmill_training.forms.synthesis.emblems import draw_logo
from inkmill_training.scene import dataset as scene_dataset
from inkmill_training.signatures import dataset as signature_dataset
from inkmill_training.signatures import place_dataset
from inkmill_training.signatures.synthesis import pen
from inkmill_training.signatures.synthesis.canvas import PageCanvas
from inkmill_training.synthesis.augment import noise


@pytest.fixture(scope="session")
def tiny_dataset(tmp_path_factory):
    """A folder for --data, in the layout of docs/training.md, with samples on both sides of each split."""
    data, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    for seed in range(3):
        write_image(data / f"forms/logos/{seed}.png", cv2.cvtColor(draw_logo(seed), cv2.COLOR_GRAY2BGRA))
    write_letters(data / "signatures/pages/train", rng)
    write_places(data / "signatures/places", rng)
    write_photos(data / "scene", rng)
    return data


@pytest.fixture(scope="session")
def tiny_book_dataset(request, tmp_path_factory):
    """The same for the book recipes: the example leaves, labelled by the bundled models."""
    examples, folder = request.config.rootpath / "examples", tmp_path_factory.mktemp("data") / "books"
    pages, readings, crops = [], [], []
    for page, book in zip(inkmill.read(examples / "book"), ("論語", "資治通鑑"), strict=True):
        image = cv2.imread(examples / "book" / page.document, cv2.IMREAD_GRAYSCALE)
        write_image(folder / "train" / page.document, image)
        write_image(folder / "pool" / page.document, image)
        origin = {"source": "open-guji", "book": book}
        glyphs = [region for region in page.regions if region.kind == "glyph"]
        pages.append(origin | {"image": page.document, "chars": [{"char": g.text, "box": g.box} for g in glyphs]})
        lines = [
            {"text": line.text, "polygon": corners(np.array(line.box)).tolist(), "confidence": line.confidence}
            for line in page.regions
            if line.kind == "line"
        ]
        readings.append(origin | {"image": page.document, "lines": lines})
        for glyph in glyphs:
            x0, y0, x1, y1 = glyph.box
            crops.append(origin | {"char": glyph.text, "png": cv2.imencode(".png", image[y0:y1, x0:x1])[1].tobytes()})
    write_truth(folder / "train", pages)
    write_truth(folder / "pool", readings, "readings.jsonl")
    pq.write_table(pa.Table.from_pylist(crops), folder / "glyphs.parquet")
    text = "".join(path.read_text(encoding="utf-8") for path in sorted((examples / "book-truth").iterdir()))
    (folder / "corpus.txt.xz").write_bytes(lzma.compress(f"# 論語\n{text}".encode()))
    (folder / "variants.tsv").write_text("為\t爲\n", encoding="utf-8")
    return folder.parent


def write_letters(folder, rng):
    rows = []
    names = on_both_sides("letter-{}.png", lambda name: signature_dataset.is_held_out({"image": name}))
    for name, source in zip(names, ("rf100", "rf100", "tobacco800"), strict=True):
        canvas = PageCanvas(np.full((1280, 1000), 255, np.uint8))
        logo = canvas.add_ink(255 - draw_logo(len(rows)), 100, 80)
        canvas.print("Yours faithfully,", 120, 700, "LiberationSerif-Regular", 22)
        signature = canvas.add_ink(pen.fitted(pen.scribble(rng), 240, 80), 120, 730)
        write_image(folder / name, canvas.image)
        rows.append({"image": name, "source": source, "signatures": [signature.tolist()], "logos": [logo.tolist()]})
    write_truth(folder, rows)


def write_places(folder, rng):
    rows = []
    repositories = on_both_sides("licensed/{}", place_dataset.is_held_out)
    for number, repository in enumerate([*repositories[:2], "unlicensed/forms"]):
        canvas = PageCanvas(np.full((1280, 1000), 255, np.uint8))
        canvas.rule(canvas.print("By:", 120, 800, "LiberationSerif-Regular", 22), 500, 803)
        canvas.add_ink(pen.fitted(pen.scribble(rng), 240, 60), 180, 750)
        write_image(folder / f"{number}.png", canvas.image)
        places = [{"box": [0.16, 0.585, 0.5, 0.635], "mark": "handwritten"}]
        licence = "MIT" if repository in repositories else None
        rows.append({"file": f"{number}.png", "repository": repository, "licence": licence, "places": places})
    write_truth(folder, rows)


def write_photos(folder, rng):
    background = cv2.merge([cv2.convertScaleAbs(noise(rng, (400, 520), 60), alpha=30, beta=150) for _ in range(3)])
    write_image(folder / "backgrounds/gb82-wall.jpg", background)
    photo = cv2.putText(background.copy(), "OPEN", (150, 220), cv2.FONT_HERSHEY_SIMPLEX, 2, (0, 0, 0), 5)
    x0, y0, x1, y1 = box = [145, 165, 320, 230]
    names = on_both_sides("photo{}", scene_dataset.is_held_out)
    for name in names:
        write_image(folder / f"train/{name}.jpg", photo)
    write_truth(folder / "train", [{"image": f"{n}.jpg", "words": [{"box": box, "ignore": False}]} for n in names])
    crop = cv2.imencode(".png", photo[y0:y1, x0:x1])[1].tobytes()
    words = [{"id": f"{name}#0", "image": crop, "text": "OPEN", "source": "signs"} for name in names]
    pq.write_table(pa.Table.from_pylist(words), folder / "words-train.parquet")


def on_both_sides(pattern, is_held_out):
    """One name that is held out, and two that are trained on."""

    def names(held_out):
        return (name for name in map(pattern.format, count()) if is_held_out(name) == held_out)

    return [next(names(True)), *islice(names(False), 2)]


def write_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(path, image)


def write_truth(folder, rows, name="truth.jsonl"):
    (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
