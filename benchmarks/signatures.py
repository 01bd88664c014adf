"""Figures for the signatures pipeline.

    python benchmarks/signatures.py contracts [--count 330]   verdicts on synthesised contracts
    python benchmarks/signatures.py places                    places on the repositories that training leaves out
    python benchmarks/signatures.py attention                 the classifier and its twin without attention

Real signatures and crops come from --data, a folder laid out as docs/training.md describes.
"""

import argparse
import json
from collections import Counter
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import pyarrow.parquet as pq

from inkmill.decode import open_document
from inkmill.nets.models import Models
from inkmill.nets.weights import read_description
from inkmill.page import Page
from inkmill.pipeline import STAGES, load_pipeline, run_stage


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


def attention(args):
    """Trains the twin of the bundled classifier: the same first weights, seed and steps, with average pooling."""
    import torch

    from inkmill_training.loop import Budget, export, train
    from inkmill_training.signatures.recipes import SignatureClassifierRecipe

    card, folder = read_description(Models(args.models).path("signature-crops")).card, args.work / "twin"
    steps, seed = card["validation"]["steps"], card["seed"]
    torch.manual_seed(seed)
    recipe = SignatureClassifierRecipe(args.data, args.work, False, attention=False)
    recipe.load_backbone()
    validation = train(recipe, Budget(steps=steps), folder / "checkpoint.pt", seed)
    export(recipe, folder / "signature-crops.safetensors", "comparison", {})
    for attends, metrics, models in ((True, card["validation"], args.models), (False, validation, folder)):
        print(json.dumps({"attention": attends, "validation": metrics, "test": patches(args.data, models)}))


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
    parser.add_argument("figure", choices=["contracts", "places", "attention"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--models", type=Path)
    parser.add_argument("--work", type=Path, default=Path("work"), help="for caches and checkpoints")
    parser.add_argument("--count", type=int, default=330)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    {"contracts": contracts, "places": places, "attention": attention}[arguments.figure](arguments)
