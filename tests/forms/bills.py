import cv2
import numpy as np

from inkmill.decode import open_document
from inkmill.forms.enrolment.enrol import enrol
from inkmill.page import Page
from inkmill.pipeline import STAGES, load_pipeline, run_stage
from inkmill.vision.boxes import round_and_clip
from inkmill_training.forms.synthesis.bills import HEIGHT, WIDTH, Issuer

ISSUERS = {
    "gas": Issuer(1, layout=1),
    "water": Issuer(2, layout=1),
    "gas reminder": Issuer(1, layout=4),
    "전기": Issuer(3, layout=2, language="kor"),
    "shop": Issuer(4, layout=3, has_logo=False),
}


def bill_of(issuer, seed=0, items=None):
    return issuer.bill(np.random.default_rng(seed), items)


def scan_of(image):
    return open_document(cv2.imencode(".png", image)[1].tobytes()).scan(1)


def boxes_of(bill):
    return {name: round_and_clip(box, (WIDTH, HEIGHT)) for name, box in bill.boxes.items()}


def enrolled(folder, name, bill, **options):
    return enrol(folder, name, scan_of(bill.image), boxes_of(bill), **options)


def read(folder, image):
    pipeline, pages = load_pipeline("forms", forms=folder), [Page("bill", 1, scan=scan_of(image))]
    pipeline.check()
    for stage in STAGES:
        pages = run_stage(pipeline, stage, pages)
    assert pages[0].error is None
    return pages[0]


def fields_of(page):
    return {region.label: region for region in page.regions if region.kind == "field"}


def texts_of(page):
    return {name: field.text for name, field in fields_of(page).items()}
