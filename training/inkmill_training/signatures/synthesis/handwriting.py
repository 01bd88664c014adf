"""Names, dates and remarks in many hands, made from script fonts. The fonts are optional."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from inkmill.vision.arrays import Pixels
from inkmill_training.signatures.synthesis import pen
from inkmill_training.signatures.synthesis.script_fonts import ScriptFonts
from inkmill_training.synthesis.augment import log_uniform, wobble
from inkmill_training.synthesis.fonts import load_font
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import invented_word, random_initials

_EM = 80
_REMARKS = (
    "for your files", "please call me", "copy to", "thank you", "Thanks!", "FYI", "cc:", "file", "what do you think?",
    "o.k. to pay", "rec'd", "see p. 2", "not yet", "Vice President", "Secretary", "Treasurer", "Director", "Manager",
    "see attached", "and the", "one hundred", "and 00/100", "Chairman", "to follow", "Draft", "Please return", "Owner",
)  # fmt: skip
_FORMULAS = (
    "This is to certify that", "Certificate of Merit", "is hereby awarded to", "In witness whereof",
    "Given under my hand", "Office of the Secretary", "in recognition of", "has completed the course",
    "Board of Trustees", "Pay to the order of", "Letter of Appointment", "with all its rights and honors",
    "United States of America", "The University of", "Company",
)  # fmt: skip


def signature(rng: Generator, fonts: ScriptFonts) -> Pixels:
    """Large capitals, and small letters that may trail off."""
    font, has_initials = pick(rng, fonts.hand), rng.random() < 0.4
    first = [*random_initials(rng, pick(rng, (1, 2)))] if has_initials else [invented_word(rng).title()]
    words = [*pick(rng, (first, first, first, first, [])), (invented_word(rng) + pick(rng, ("", "son", "ly"))).title()]
    growth, trailing = log_uniform(rng, 1, 1.8), pick(rng, (1, rng.uniform(0.2, 1)))
    parts = []
    for word in words:
        parts.append(
            _set(word[0] + "." * (len(word) == 1 and rng.random() < 0.5), font, growth * rng.uniform(0.85, 1.1))
        )
        if word[1:]:
            parts.append(_tapered(_set(word[1:], pick(rng, (font, font, pick(rng, fonts.hand))), 1), trailing))
    return _penned(_joined(parts, rng), rng, rng.uniform(1, 5))


def date(rng: Generator, fonts: ScriptFonts) -> Pixels:
    text = pick(rng, (pen.date_text(rng),) * 4 + (f"{rng.integers(1, 31)}th", f"${rng.integers(10, 9999)}"))
    return _penned(_set(text, pick(rng, fonts.hand + fonts.unjoined), 1), rng, rng.uniform(0.5, 2))


def remark(rng: Generator, fonts: ScriptFonts) -> Pixels:
    """One or more lines of common words."""
    font = pick(rng, fonts.hand + 3 * fonts.unjoined)
    lines = [_set(pick(rng, _REMARKS), font, 1)[_EM : 5 * _EM // 2] for _ in range(pick(rng, (1, 1, 2, 3)))]
    mask = np.zeros(((len(lines) + 1) * _EM, max(line.shape[1] for line in lines)), np.uint8)
    for index, line in enumerate(lines):
        mask[index * _EM :][: len(line), : line.shape[1]] |= line
    return _penned(mask, rng, rng.uniform(0.5, 2))


def engraving(rng: Generator, fonts: ScriptFonts) -> Pixels:
    """A formula on a certificate, or a firm's name in a logo."""
    firm = f"{invented_word(rng).title()} {pick(rng, ('Co.', '& Sons', 'Inc.', 'Brands'))}"
    mask = _set(pick(rng, (pick(rng, _FORMULAS), pick(rng, _FORMULAS), firm)), pick(rng, fonts.formal), 1)
    return pen.trimmed(cv2.dilate(mask, np.ones((pick(rng, (1, 1, 2, 3)),) * 2)))


def _set(text: str, font: Path, size: float) -> Pixels:
    """Three em high, with the baseline at two."""
    face = load_font(font, round(_EM * size / 10) * 10)
    left, _, right, _ = face.getbbox(text)
    mask = Image.new("L", (max(round(right - left), 2), 3 * _EM))
    ImageDraw.Draw(mask).text((-left, 2 * _EM), text, 255, face, anchor="ls")
    return np.asarray(mask)


def _tapered(mask: Pixels, last: float) -> Pixels:
    """The letters shrink towards the baseline, to `last` of their height."""
    height, width = mask.shape
    columns, rows = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    sources = 2 * _EM + (rows - 2 * _EM) / np.linspace(1, last, width)
    return cv2.remap(
        cv2.dilate(mask, np.ones((round(1 / last), 1))), columns, sources.astype(np.float32), cv2.INTER_LINEAR
    )


def _joined(parts: list[Pixels], rng: Generator) -> Pixels:
    mask, x = np.zeros((3 * _EM, sum(part.shape[1] for part in parts)), np.uint8), 0
    for part in parts:
        mask[:, x : x + part.shape[1]] |= part
        x += round(part.shape[1] - min(part.shape[1] / 2, rng.uniform(0, 0.3 * _EM)))
    return mask


def _penned(mask: Pixels, rng: Generator, unsteadiness: float) -> Pixels:
    """Bent and slanted, and mostly in the even line of a ballpoint."""
    mask = wobble(np.pad(pen.trimmed(mask), 12), rng, rng.uniform(22, 50), unsteadiness)
    mask = pen.fitted(mask, mask.shape[1] * log_uniform(rng, 0.7, 1.4), len(mask))
    if rng.random() < 0.75:
        line = cv2.dilate(pen.thinned(mask), np.ones((pick(rng, (1, 1, 2, 3)),) * 2))
        mask = cv2.GaussianBlur(line, (3, 3), 0.7)
    return pen.rotate_and_shear(mask, rng.normal(2, 1.5 * unsteadiness), rng.normal(0, 0.25))
