"""Parts of pages for the place detector: signature blocks among the things that are mistaken for them."""

import numpy as np
from numpy.random import Generator

from inkmill.signatures.places.phrases import Phrase
from inkmill_training.signatures.dataset import SignatureDataset
from inkmill_training.signatures.place_dataset import PlacePage
from inkmill_training.signatures.synthesis import distractors, margins, signing_sections, tables
from inkmill_training.signatures.synthesis.typesetter import SHAPE, Typesetter
from inkmill_training.synthesis.sampling import pick

_WITH_PLACES = (
    *[signing_sections.signature_blocks] * 13,
    *[signing_sections.signature_rows] * 4,
    *[signing_sections.closing_lines] * 2,
    signing_sections.bare_rules,
    signing_sections.notary_block,
    tables.signer_table,
)
_WITHOUT_PLACES = (
    *[distractors.form, distractors.notices, tables.table] * 3,
    *[distractors.prose, distractors.outline] * 2,
    distractors.heading_line,
    distractors.audit_trail,
    distractors.picture,
    distractors.handwritten_note,
)


def synthetic_sections(dataset: SignatureDataset, rng: Generator) -> PlacePage:
    page = Typesetter(dataset, rng)
    y = margins.letterhead(page) if rng.random() < 0.25 else rng.uniform(-10, 90)
    is_last = False
    while y < SHAPE[0] - 130 and not is_last:
        has_places = rng.random() < 0.55
        y = pick(rng, _WITH_PLACES if has_places else _WITHOUT_PLACES)(page, y) + rng.uniform(0.5, 3) * page.em
        is_last = rng.random() < (0.35 if has_places else 0.1)
    if y < SHAPE[0] - 60 and rng.random() < 0.7:
        margins.footer(page, rng.uniform(y + 30, SHAPE[0] - 25))
    margins.blemish(page)
    phrases = [Phrase.of(line) for line in page.canvas.lines]
    return PlacePage(page.canvas.image, np.array(page.boxes).reshape(-1, 4), page.contents, phrases)
