"""Figures for the forms pipeline.

    python benchmarks/forms.py real --data DATA --out OUT   enrol and run DATA/forms, to be scored from OUT/results
    python benchmarks/forms.py library                      CPU time with 20 and with 1,000 forms enrolled
    python benchmarks/forms.py synthetic                    fields of degraded bills, beside whole-page Tesseract
    python benchmarks/forms.py pyramid --data DATA          logo mAP with and without the feature pyramid

DATA is a folder laid out as docs/training.md describes.
"""

import argparse
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pyarrow.parquet as pq

from inkmill import tesseract
from inkmill.decode import open_document
from inkmill.forms.enrolment.enrol import enrol
from inkmill.forms.enrolment.form_file import FORM_FILE
from inkmill.forms.matching.logos import DETECTOR, find_logos
from inkmill.nets.models import SUFFIX, Models
from inkmill.page import Page
from inkmill.pipeline import STAGES, load_pipeline, run_stage
from inkmill.vision.boxes import overlaps, round_and_clip
from inkmill.vision.imaging import even_light
from inkmill_training.datasets import read_jsonl
from inkmill_training.forms.synthesis.bills import HEIGHT, WIDTH, Issuer, degraded
from inkmill_worker.system.limits import keep_to_one_thread

FORMS, LAYOUTS = 20, 6


def children_seconds(*commands):
    before = os.times()
    for command in commands:
        subprocess.run([str(part) for part in command], check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def job(sources, forms, dest):
    return [
        sys.executable,
        "-m",
        "inkmill_worker",
        "run",
        "forms",
        *sources,
        "--forms",
        forms,
        "--out",
        dest,
        "--workers",
        1,
    ]


def real_rows(data, role):
    folder = data / "forms"
    rows = read_jsonl(folder / "truth.jsonl")
    return [row | {"image": folder / row["image"]} for row in rows if row["role"] == role]


def enrol_real_forms(data, folder, find_logos=False):
    """Returns the CPU seconds a sample."""
    models, samples, started = Models(), real_rows(data, "enrol"), time.process_time()
    for row in samples:
        with open_document(row["image"]) as document:
            logo = None if find_logos else row.get("logo")
            enrol(folder, row["form"], document.scan(1), row["field_boxes"], logo, models=models)
    return (time.process_time() - started) / len(samples)


def real(args):
    enrolling = enrol_real_forms(args.data, args.out / "forms", args.find_logos)
    pages = [row["image"] for row in real_rows(args.data, "test")]
    children_seconds(job(pages, args.out / "forms", args.out / "results"))
    return {"seconds_a_sample": enrolling, "right by confidence": calibration(args.data, args.out / "results")}


def calibration(data, results):
    """Of the fields that were read on rightly identified pages, as the referee compares them."""
    referee, fields = runpy.run_path(str(data.parent / "referee/score.py")), []
    for truth, page in referee["load"](data / "forms/truth.jsonl", results):
        for field in page["regions"] if page["label"] == truth["form"] else ():
            true, said = (
                referee["alphanumeric"](text) for text in (truth["fields"].get(field["label"]), field["text"])
            )
            if true and field["kind"] == "field":
                is_name = field["label"] in ("advertiser", "company")
                fields.append((field["confidence"], true == said or (is_name and true in said)))
    confidences, right = np.array(fields).T
    bins = np.digitize(confidences, edges := (0.6, 0.9, 0.98))
    chosen = {low: bins == at for at, low in enumerate((0, *edges)) if (bins == at).any()}
    return {low: f"{at.sum()} at {confidences[at].mean():.3f}, {right[at].mean():.1%}" for low, at in chosen.items()}


def issuer(number):
    """Issuers share a few layouts, of which a third are Korean. Training draws its seeds from another range."""
    layout = number % LAYOUTS
    return Issuer(1000 + number, layout, "kor" if layout % 3 == 2 else "eng")


def scan_of(image):
    return open_document(cv2.imencode(".bmp", image)[1].tobytes()).scan(1)


def enrol_issuers(folder, numbers, with_fields=True):
    models = Models()
    for number in numbers:
        if (folder / str(number) / FORM_FILE).exists():
            continue
        bill = issuer(number).bill(np.random.default_rng(number))
        fields = {name: round_and_clip(box, (WIDTH, HEIGHT)) for name, box in bill.boxes.items() if with_fields}
        enrol(
            folder, str(number), scan_of(bill.image), fields, round_and_clip(bill.logo, (WIDTH, HEIGHT)), models=models
        )


def degraded_bills(numbers, copies):
    """Every third is a phone's photo."""
    for count, number in enumerate(list(numbers) * copies):
        rng = np.random.default_rng([1, count, number])
        yield number, degraded(issuer(number).bill(rng), rng, photo=count % 3 == 0)


def read_bill(pipeline, bill):
    pages = [Page("bill", 1, scan=scan_of(bill.image))]
    for stage in STAGES:
        pages = run_stage(pipeline, stage, pages)
    return pages[0]


def normalised(text):
    return "".join(filter(str.isalnum, (text or "").upper()))


def synthetic(args):
    """Whole-page OCR is credited with a field if the value stands anywhere in its text."""
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        enrol_issuers(Path(folder), range(FORMS))
        pipeline = load_pipeline("forms", forms=folder)
        for number, bill in degraded_bills(range(FORMS), args.copies):
            page, language = read_bill(pipeline, bill), issuer(number).language
            read = {field.label: field.text for field in page.regions if page.label == str(number)}
            lines = tesseract.read([bill.image], "kor+eng" if language == "kor" else "eng", "page")[0]
            text = normalised("".join(word.text for line in lines for word in line))
            tally.update(bills=1, identified=page.label == str(number))
            for name, value in bill.values.items():
                tally[f"{language} fields"] += 1
                tally[f"{language} inkmill"] += normalised(read.get(name)) == normalised(value)
                tally[f"{language} whole page"] += normalised(value) in text
        for _, bill in degraded_bills(range(FORMS, 2 * FORMS), 1):
            tally.update(unknown=1, rejected=read_bill(pipeline, bill).label is None)
    return tally


def library(args):
    """The further forms have no fields, which spares their enrolment the OCR and does not change the search."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, figures = args.out or Path(scratch), {}
        (scans := Path(scratch) / "scans").mkdir()
        for count, (_, bill) in enumerate(degraded_bills(range(FORMS), args.copies)):
            cv2.imwrite(str(scans / f"{count}.jpg"), bill.image)
        for size in (FORMS, args.forms):
            forms = folder / f"forms-{size}"
            enrol_issuers(forms, range(FORMS))
            enrol_issuers(forms, range(FORMS, size), with_fields=False)
            seconds = children_seconds(job([scans], forms, dest := folder / f"results-{size}"))
            pages = pq.read_table(dest / "pages").to_pylist()
            right = sum(page["label"] == str(int(Path(page["document"]).stem) % FORMS) for page in pages)
            figures[size] = {"pages": len(pages), "identified": right, "seconds_a_page": seconds / len(pages)}
    return figures


def mean_average_precision(found):
    """`found` has, for each bill: its form, the form it was given, and the (score, IoU) of each logo seen on it."""
    precisions = []
    for form in range(FORMS):
        ranked = []
        for true, given, logos in found:
            confident = [logo for logo in logos if logo[0] >= 0.7 and given == form]
            ranked += [(score, true == form and overlap >= 0.75) for score, overlap in confident]
        hits = np.array([hit for _, hit in sorted(ranked, reverse=True)], bool)
        precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
        best_beyond = np.maximum.accumulate(precision[::-1])[::-1]
        precisions.append(best_beyond[hits].sum() / sum(true == form for true, *_ in found))
    return float(np.mean(precisions))


def pyramid(args):
    """A detector's box takes the form that the pipeline gave its page; the pipeline's own box is the matched one."""
    import torch

    from inkmill_training.forms.logos import LogoRecipe
    from inkmill_training.loop import Budget, export, train

    with tempfile.TemporaryDirectory() as scratch:
        folder, detectors = args.out or Path(scratch), {"bundled": Models()}
        for name in ("with pyramid", "without pyramid"):
            if not (weights := folder / name / f"{DETECTOR}{SUFFIX}").exists():
                torch.manual_seed(0)
                recipe = LogoRecipe(args.data, folder, pyramid=name == "with pyramid")
                train(recipe, Budget(steps=args.steps), weights.with_suffix(".pt"))
                export(recipe, weights, name, {})
            detectors[name] = Models(weights.parent)
        enrol_issuers(Path(scratch) / "forms", range(FORMS), with_fields=False)
        pipeline = load_pipeline("forms", forms=Path(scratch) / "forms")
        found = {name: [] for name in (*detectors, "pipeline")}
        for number, bill in degraded_bills(range(FORMS), args.copies):
            page = read_bill(pipeline, bill)
            seen = {"pipeline": [(logo.confidence, np.array(logo.box)) for logo in page.regions]}
            for name, models in detectors.items():
                logos = find_logos(even_light(bill.image), models.network(DETECTOR).detect)
                seen[name] = zip(logos.scores, logos.boxes, strict=True)
            for name, logos in seen.items():
                scored = [(score, overlaps(box[None], bill.logo[None]).item()) for score, box in logos]
                found[name].append((number, page.label and int(page.label), scored))
    return {name: mean_average_precision(bills) for name, bills in found.items()}


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (real, library, synthetic, pyramid)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--find-logos", action="store_true", help="enrol without the labelled logo boxes")
    parser.add_argument("--copies", type=int, default=3, help="degraded bills of each form")
    parser.add_argument("--forms", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=800)
    arguments = parser.parse_args()
    keep_to_one_thread()
    print(json.dumps(tasks[arguments.task](arguments), indent=1))
