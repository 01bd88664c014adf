"""Ready-made pages, and scans to go with them."""

import re
from dataclasses import replace

import cv2
import numpy as np

from inkmill.editing.edits import Change
from inkmill.page import Page, Region
from inkmill_worker.corrections import corrected_documents, corrected_pages
from inkmill_worker.corrections.ledger import Action, Correction, Ledger
from inkmill_worker.corrections.scans import SourcePageKey
from inkmill_worker.results import Results
from inkmill_worker.review.editing import save
from inkmill_worker.review.requests import PageChange, ViewedVersion
from inkmill_worker.review.server import make_app

TOKEN = "a-token-for-tests"
WIDTH, HEIGHT = 600, 900


def leaf(columns, document="book/1.png", number=1, doubtful=""):
    """A page of a book. `(right/left)` is a note, and a column that starts with `>` is in the margin."""
    glyphs, lines = [], []
    for at, column in enumerate(columns):
        x, y, first, role = WIDTH - 90 - 70 * at, 40, len(glyphs), "margin" if column[0] == ">" else "body"
        for body, right, left in re.findall(r"([^()>]+)|\((.*?)/(.*?)\)", column):
            runs = [(body, 0, 50, role, None), (right, 26, 24, "note", "right"), (left, 0, 24, "note", "left")]
            for text, offset, width, label, row in runs:
                for step, character in enumerate(text):
                    box = (x + offset, y + 54 * step, x + offset + width, y + 54 * step + 50)
                    sure = 0.4 if character in doubtful else 0.99
                    facts = (1000 + at, len(glyphs), label, character, ("甲", "乙"), (0.3, 0.1), row and {"row": row})
                    glyphs.append(Region(len(glyphs), "glyph", box, sure, *facts))
            y += 54 * max(map(len, (body, right, left)))
        text = "".join(glyph.text for glyph in glyphs[first:])
        lines.append(Region(1000 + at, "line", (x, 40, x + 50, y), 0.9, None, at, role, text))
    text = "\n".join(line.text for line in lines if line.label == "body")
    return Page(document, number, width=WIDTH, height=HEIGHT, text=text, confidence=0.9, regions=(*lines, *glyphs))


def letter(lines, document="letter.png", number=1):
    regions = []
    for row, line in enumerate(lines):
        parent, y = len(regions), 40 + 50 * row
        regions.append(Region(parent, "line", (20, y, 580, y + 30), 0.9, None, row, None, line))
        for at, word in enumerate(line.split()):
            box = (20 + 110 * at, y, 120 + 110 * at, y + 30)
            regions.append(Region(len(regions), "word", box, 0.9, parent, len(regions) - row - 1, None, word))
    return Page(document, number, width=WIDTH, height=HEIGHT, text="\n".join(lines), confidence=0.9, regions=regions)


def contract(document, *states, confidence=0.95):
    places, picture = [], cv2.imencode(".jpg", np.full((120, 300), 200, np.uint8))[1].tobytes()
    for at, state in enumerate(states):
        details = {"party": ("Buyer", "Seller")[at], "role": "party", "evidence": f"place-{at}.jpg"}
        box = (50, 400 + 150 * at, 350, 480 + 150 * at)
        places.append(
            Region(at, "signature_field", box, confidence, None, at, state, details["party"], (), (), details)
        )
    evidence = {place.details["evidence"]: picture for place in places}
    return Page(document, 1, width=WIDTH, height=HEIGHT, regions=places, evidence=evidence)


def bill(document, **fields):
    regions = [
        Region(at, "field", (50, 90 * at + 50, 300, 90 * at + 90), 0.5, None, at, name, text, (), (), {"type": name})
        for at, (name, text) in enumerate(fields.items())
    ]
    facts = {"label": "Gas", "text": "\n".join(fields.values()), "flags": ["doubtful_field"]}
    return Page(document, 1, width=WIDTH, height=HEIGHT, regions=regions, details={"decimal_mark": "."}, **facts)


def reread(page, shift=3):
    """As other weights would give it: other ids, and boxes that are a little off."""
    regions = [
        region._replace(
            id=region.id + 7,
            parent=None if region.parent is None else region.parent + 7,
            box=tuple(edge + shift for edge in region.box),
        )
        for region in page.regions
    ]
    return replace(page, regions=regions)


def in_blocks(page, *numbers):
    """With the number of each line's block."""

    def numbered(line):
        return line._replace(details={"direction": "ttb", "block": numbers[line.order]})

    return replace(page, regions=[numbered(region) if region.kind == "line" else region for region in page.regions])


def without(page, text):
    return replace(page, regions=[region for region in page.regions if region.text != text])


def draw_scans(folder, pages):
    """Each character is a scribble of its own, so no font is needed."""
    for page in pages:
        image = np.full((HEIGHT, WIDTH), 235, np.uint8)
        for glyph in units(page):
            corners = np.reshape(glyph.box, (2, 2))
            points = np.random.default_rng(ord(glyph.text[0])).uniform(0.1, 0.9, (9, 2))
            cv2.polylines(image, [(corners[0] + points * (corners[1] - corners[0])).astype(np.int32)], False, (20,), 2)
        (folder / page.document).parent.mkdir(parents=True, exist_ok=True)
        # Equal files would share their corrections.
        (folder / page.document).write_bytes(cv2.imencode(".png", image)[1].tobytes() + page.document.encode())
    return folder


def units(page):
    return [region for region in page.regions if region.kind != "line"]


def change_to(page, shown, do="set", text="", **more):
    """A change to the first unit that reads `shown`, or without one to the page."""
    if not shown:
        return PageChange(page.document, page.number, Change(do, text=text, **more))
    unit = next(unit for unit in units(page) if shown in (unit.text, unit.label))
    was = unit.label if do == "decide" else unit.text
    named = {"name": unit.label} if unit.kind == "field" else {}
    return PageChange(page.document, page.number, Change(do, unit.box, was, text, **named | more))


def seen_in(index):
    index.catch_up()
    return ViewedVersion(index.plan, index.indexed_head)


def correct(index, shown, do="set", text="", document=None, by="", **more):
    seen = seen_in(index)
    page = index.page(index.db("SELECT * FROM pages WHERE document = coalesce(?, document)", [document]).fetchone())
    return save(index, [change_to(page, shown, do, text, **more)], by, seen)[0]


def store_edit(results, document, number, *edits, **action):
    """Straight into the ledger."""
    scan = SourcePageKey.of(*results.source(document, number), results.digest(document, number))
    corrections = [Correction(scan, edit) for edit in edits]
    return Ledger(results.store).append(lambda: Action("Corrected", edits=corrections, **action))


def client_of(index):
    client = make_app(index, TOKEN).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {TOKEN}"
    return client


def pages_in(dest):
    return list(corrected_pages(Results(dest)))


def verdicts_in(dest):
    return {document.document: document.verdict for document in corrected_documents(Results(dest))}
