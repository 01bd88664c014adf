"""Figures for the signatures pipeline.

    python benchmarks/signatures.py contracts [--count 330]   verdicts on synthesised contracts
    python benchmarks/signatures.py edits                     real signed contracts, each with a signature taken away
    python benchmarks/signatures.py places                    places on the repositories that training leaves out
    python benchmarks/signatures.py marks                     signatures on held-out pages, also laid under seals
    python benchmarks/signatures.py attention                 the classifier and its twin without attention
    python benchmarks/signatures.py threshold                 the crop classifier on held-out pages, by threshold

Real signatures and crops come from --data, a folder laid out as docs/training.md describes.
"""

import argparse
import json
from collections import Counter
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import pyarrow.parquet as pq

from inkmill.decode import open_document
from inkmill.page import Page
from inkmill.pipeline import STAGES, load_pipeline, run_stage
from inkmill.signatures.crops import cut, squared
from inkmill.vision.boxes import areas, around, hull, intersections, pad_box, sizes
from inkmill.vision.orientation import rotated
from inkmill_training.datasets import read_jsonl
from inkmill_training.synthesis.sampling import pick

TITLES = ("Vice President", "Director", "See attached")
# In blue, green and red.
PEN_INKS = ((40, 35, 35), (130, 50, 35), (190, 80, 70), (160, 70, 90))
SEAL_INKS = ((60, 50, 225), (210, 110, 50), (170, 70, 50), (190, 80, 120), (70, 70, 70))


def read_page(pipeline, document, number=1):
    pages = [Page("contract", number, scan=document.scan(number))]
    for stage in STAGES:
        pages = run_stage(pipeline, stage, pages)
    return pages[0]


def read_image(pipeline, data):
    with open_document(data) as document:
        return read_page(pipeline, document)


def contracts(args):
    from inkmill_training.signatures.dataset import load_dataset
    from inkmill_training.signatures.synthesis.block_styles import STYLES
    from inkmill_training.signatures.synthesis.contracts import CONDITIONS, ContractGenerator

    signatures = load_dataset(args.data, args.work, validation=True).signatures
    pipelines = {language: load_pipeline("signatures", args.models, lang=language) for language, *_ in STYLES.values()}
    tallies = {name: Counter() for name in ("all", *CONDITIONS, *STYLES)}
    for number, style, condition in zip(range(args.count), cycle(STYLES), cycle(CONDITIONS)):
        contract = ContractGenerator(np.random.default_rng([args.seed, number]), signatures).contract(style, condition)
        pipeline, suffix = pipelines[contract.language], ".png" if condition == "fax" else ".jpg"
        pages = [read_image(pipeline, cv2.imencode(suffix, page)[1].tobytes()) for page in contract.pages]
        predicted = pipeline.judge(pages).verdict
        outcomes = {"needs_review": "needs_review", "signed": "wrongly_signed", contract.verdict: "right"}
        for name in ("all", condition, style):
            tallies[name][outcomes.get(predicted, "otherwise_wrong")] += 1
    for name, tally in tallies.items():
        print(f"{name:18}", json.dumps(tally, sort_keys=True))


def edits(args):
    """Each of the first three places is blanked, and then also given something that is no signature."""
    pipeline, rng, verdicts = load_pipeline("signatures", args.models), np.random.default_rng(args.seed), Counter()
    fillings = cycle(("date", "note", "stroke", "frame", "typed", "stamp", "seal", "title"))
    for folder in (args.data / "signatures" / name for name in ("agreements", "contracts")):
        for row in (row for row in read_jsonl(folder / "truth.jsonl") if row["status"] == "all_fields_signed"):
            with open_document(folder / row["pdf"]) as document:
                pages = [read_page(pipeline, document, number + 1) for number in range(len(document))]
                signed = [(page, each) for page in pages for each in page.regions if each.kind == "signature_field"]
                for page, place in signed[:3] if pipeline.judge(pages).verdict == "signed" else ():
                    for filling in ("blank", next(fillings)):
                        image = refilled(document.scan(page.number).pixels(1650), page, place, filling, rng)
                        read = read_image(pipeline, cv2.imencode(".png", image)[1].tobytes())
                        read = replace(read, number=page.number, details={**(page.details or {}), "seen": None})
                        verdict = pipeline.judge([read if each is page else each for each in pages]).verdict
                        verdicts[verdict] += 1
                        if verdict == "signed":
                            print(f"still signed: {row['pdf']}, page {page.number}, place {place.id}, {filling}")
    print(dict(verdicts))


def refilled(image, page, place, filling, rng):
    from inkmill_training.signatures.dataset import SignatureDataset
    from inkmill_training.signatures.synthesis import lettering, pen
    from inkmill_training.signatures.synthesis.canvas import PageCanvas
    from inkmill_training.signatures.synthesis.fillings import Filler
    from inkmill_training.signatures.synthesis.refilling import blank_of

    image = rotated(image, page.rotation).copy()
    boxes = np.array([place.box, *(mark.box for mark in page.regions if mark.parent == place.id)])
    boxes = boxes * image.shape[1] / page.width
    blank = blank_of(image, hull(boxes))
    cut(image, blank.area)[blank.erased] = np.median(image)
    filler = Filler(PageCanvas(image), SignatureDataset([], [], []), rng, lettering.PRINT[0], 22)
    drawings = {
        "date": pen.written_date,
        "note": pen.written_note,
        "stroke": pen.stray_stroke,
        "stamp": pen.office_stamp,
    }
    drawings["title"] = lambda rng: pen.cursive_line(rng, pick(rng, TITLES), pick(rng, lettering.SCRIPT), 50)
    if filling in drawings:
        filler.write(drawings[filling](rng), boxes[0, 0] + 10, boxes[0, 2], blank.base, 38, 0.05)
    elif filling != "blank":
        filler.fill(filling, boxes[0, 0] + 10, boxes[0, 2], blank.base)
    return image


def places(args):
    from inkmill_training.detection import match_count
    from inkmill_training.signatures.place_dataset import language_of, place_rows

    counts = Counter()
    for row in place_rows(args.data, validation=True):
        pipeline = load_pipeline("signatures", args.models, lang=language_of(row))
        page = read_image(pipeline, (args.data / "signatures/places" / row["file"]).read_bytes())
        found = np.reshape([region.box for region in page.regions if region.kind == "signature_field"], (-1, 4))
        true = np.reshape([place["box"] for place in row["places"]], (-1, 4)) * np.tile([page.width, page.height], 2)
        counts.update(pages=1, found=len(found), true=len(true))
        counts.update({f"matched at IoU {least}": match_count(found, true, least) for least in (0.3, 0.5)})
    for name, count in counts.items():
        score = f" (F {2 * count / (counts['found'] + counts['true']):.3f})" if name.startswith("matched") else ""
        print(f"{name}: {count}{score}")


def marks(args):
    from inkmill_training.detection import match_count
    from inkmill_training.signatures.dataset import is_held_out

    pipeline, folder = load_pipeline("signatures", args.models), args.data / "signatures/pages/train"
    rows = filter(is_held_out, read_jsonl(folder / "truth.jsonl"))
    real = [((folder / row["image"]).read_bytes(), row["signatures"], row.get("ignore", [])) for row in rows]
    for name, pages in (("real", real), ("under seals", sealed_pages(args))):
        counts = Counter()
        for data, true, ignored in pages:
            regions = read_image(pipeline, data).regions
            found = np.reshape([region.box for region in regions if region.kind == "signature"], (-1, 4))
            found = found[intersections(found, np.reshape(ignored, (-1, 4))).sum(1) < areas(found) / 2]
            counts.update(found=len(found), true=len(true), matched=match_count(found, np.reshape(true, (-1, 4))))
        print(f"{name}: {dict(counts)}, F {2 * counts['matched'] / (counts['found'] + counts['true']):.3f}")


def sealed_pages(args):
    """Held-out signatures in inks of several colours, each under a synthetic seal, on real pages without places.

    Each page's third seal is on bare paper.
    """
    from inkmill_training.signatures.dataset import load_dataset
    from inkmill_training.signatures.synthesis import pen
    from inkmill_training.signatures.synthesis.canvas import PageCanvas

    dataset, rng = load_dataset(args.data, args.work, validation=True), np.random.default_rng(args.seed)
    for page in [page for page in dataset.place_pages if not page.contents] * 3:
        paper = page.image.copy()
        paper[len(paper) // 2 :] = 255
        channels, boxes = [PageCanvas(paper.copy()) for _ in "BGR"], []
        for middle in np.array([[0.27, 0.62], [0.7, 0.72], [0.4, 0.88]]) * paper.shape[::-1]:
            signature, side = pick(rng, dataset.signatures), rng.uniform(150, 230)
            scale = min(rng.uniform(130, 260) / signature.shape[1], 110 / len(signature))
            signature = pen.fitted(signature, *np.multiply(signature.shape[::-1], scale))
            box = around(middle, np.array(signature.shape[::-1]))
            corner = middle + rng.normal(0, 0.2 * side, 2) - side / 2
            layers = [(pen.fitted(pen.seal(rng), side, side), corner, SEAL_INKS)]
            if len(boxes) < 2:
                layers.append((signature, box[:2], PEN_INKS))
                boxes.append(pad_box(box, 3, 3))
            for mask, at, inks in layers:
                for canvas, tone in zip(channels, pick(rng, inks), strict=True):
                    canvas.add_ink(mask, *at, 1 - tone / 255)
        yield cv2.imencode(".jpg", np.dstack([canvas.image for canvas in channels]))[1].tobytes(), boxes, []


def attention(args):
    """Trains the classifier with attention and with average pooling: the same first weights, seed and steps."""
    import torch

    from inkmill_training.loop import Budget, export, train
    from inkmill_training.recipes import MODELS
    from inkmill_training.signatures.crop_recipe import SignatureClassifierRecipe

    for attends in (True, False):
        folder = args.work / ("attention" if attends else "average")
        torch.manual_seed(args.seed)
        recipe = SignatureClassifierRecipe(args.data, args.work, False, attention=attends)
        recipe.load_backbone()
        validation = train(recipe, Budget(steps=MODELS["signature-crops"].steps), folder / "checkpoint.pt", args.seed)
        export(recipe, folder / "signature-crops.safetensors", "comparison", {})
        print(json.dumps({"attention": attends, "validation": validation, "test": patches(args.data, folder)}))


def threshold(args):
    """Crops as a user cuts them: loosely about each signature, and elsewhere by chance, with a few logos and seals."""
    from inkmill_training.datasets import read_image
    from inkmill_training.signatures.dataset import is_held_out

    folder, rng, squares, signed = args.data / "signatures/pages/train", np.random.default_rng(0), [], []
    rows = list(filter(is_held_out, read_jsonl(folder / "truth.jsonl")))
    for row in rows:
        image, true = read_image(folder / row["image"]), np.reshape(row["signatures"], (-1, 4))
        others = np.reshape(row.get("logos", []) + row.get("stamps_model_labelled", []), (-1, 4))
        marks = np.vstack([true, others]).repeat(5, 0)
        loose = marks + rng.uniform((0.03, 0.05) * 2, (0.25, 0.4) * 2, marks.shape) * np.tile(sizes(marks), 2) * (
            -1,
            -1,
            1,
            1,
        )
        extents = rng.uniform((0.14, 0.03), (0.4, 0.1), (120, 2)) * image.shape[::-1]
        strays = around(rng.uniform(extents / 2, image.shape[::-1] - extents / 2), extents)
        strays = strays[[cut(image, box).std() > 12 or rng.random() < 0.1 for box in strays]]
        avoided = np.vstack([true, np.reshape(row.get("ignore", []), (-1, 4))])
        for index, box in enumerate(np.vstack([loose, strays])):
            if (is_signed := index < 5 * len(true)) or not intersections(box[None], avoided).any():
                squares.append(squared(cut(image, box)))
                signed.append(is_signed)
    finder, signed = load_pipeline("signatures", args.models, crops=True).finder, np.array(signed)
    probabilities = finder.signed_probabilities(np.array(squares))[0]
    print(f"{signed.sum()} signed and {(~signed).sum()} other crops of {len(rows)} pages")
    for least in (0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7):
        said = probabilities >= least
        print(f"{least}: recall {said[signed].mean():.1%}, false alarms {said[~signed].mean():.2%}")


def patches(data, models):
    pipeline = load_pipeline("signatures", models, crops=True)
    rows = pq.read_table(data / "signatures/patches-test.parquet").to_pylist()
    predicted = Counter((row["signed"], read_image(pipeline, row["image"]).label == "signed") for row in rows)
    return {
        "found": predicted[True, True],
        "missed": predicted[True, False],
        "false": predicted[False, True],
        "rejected": predicted[False, False],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    figures = {each.__name__: each for each in (contracts, edits, places, marks, attention, threshold)}
    parser.add_argument("figure", choices=figures)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--models", type=Path)
    parser.add_argument("--work", type=Path, default=Path("work"), help="for caches and checkpoints")
    parser.add_argument("--count", type=int, default=330)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    figures[arguments.figure](arguments)
