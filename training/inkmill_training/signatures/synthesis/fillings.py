"""Putting a signature, or something that is none, into a place."""

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array, Pixels
from inkmill_training.signatures.dataset import SignatureDataset
from inkmill_training.signatures.synthesis import lettering, pen, stamps
from inkmill_training.signatures.synthesis.canvas import PageCanvas
from inkmill_training.signatures.synthesis.pages import date_mask, note_mask, seal_mask, signature_mask
from inkmill_training.synthesis.augment import log_uniform
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import invented_name

_CONTENT_PROBABILITIES = {
    "empty": 0.33, "handwriting": 0.3, "e_signature": 0.13, "digital_signature": 0.07, "typed": 0.05, "seal": 0.02,
    "writing": 0.07, "frame": 0.03,
}  # fmt: skip


def random_content(rng: Generator) -> str:
    return str(rng.choice(list(_CONTENT_PROBABILITIES), p=list(_CONTENT_PROBABILITIES.values())))


class Filler:
    """Fills places on one canvas, which is on the scale of `PAGE_SIDE`."""

    def __init__(self, canvas: PageCanvas, dataset: SignatureDataset, rng: Generator, font: str, em: float) -> None:
        self.canvas, self.dataset, self.rng, self.font, self.em = canvas, dataset, rng, font, em

    def fill(self, content: str, x0: float, x1: float, base: float) -> Array | None:
        """Put `content` on the line from x0 to x1. Returns the box of its ink."""
        rng = self.rng
        if content == "empty":
            return None
        if content == "typed":
            text = pick(rng, ("/s/ ", "/s/ ", "/s/ ", "/S/ ", "/s/", "s/ ", "", "")) + invented_name(rng)
            end = self.canvas.print(pick(rng, (text, text.upper())), x0 + 4, base - 4, self.font, self.em)
            return np.array([x0, base - 1.1 * self.em, end, base])
        if content == "seal":
            return self.seal(x0, x1, base)
        if content == "writing":
            mask = pen.stray_stroke(rng) if rng.random() < 0.2 else pick(rng, (date_mask, note_mask))(rng, self.dataset)
            return self.write(mask, x0, x1, base, rng.uniform(20, 44), rng.uniform(-0.1, 0.15))
        if content == "handwriting":
            mask = signature_mask(rng, self.dataset)
            box = self.write(mask, x0, x1, base, len(mask) * log_uniform(rng, 0.45, 1.15), rng.uniform(-0.1, 0.42))
            if rng.random() < 0.13:
                self.seal(x0, x1 + pick(rng, (0, 0, 150)), base)
            return box
        if content == "e_signature" and rng.random() < 0.3:
            return self.write(pen.script_name(rng), x0, x1, base, log_uniform(rng, 15, 40), rng.uniform(-0.2, 0.2))
        stamp = self._stamp(content)
        scale = log_uniform(rng, 0.33 if content == "digital_signature" else 0.22, 0.9)
        return self.canvas.paste(
            stamp, x0 + rng.uniform(-8, 0.2 * (x1 - x0)), base + rng.uniform(-4, 24) * scale, scale
        )

    def write(self, mask: Pixels, x0: float, x1: float, base: float, height: float, descent: float) -> Array:
        rng = self.rng
        scale = min(height / len(mask), max(1.1 * (x1 - x0), 90) / mask.shape[1])
        mask = pen.fitted(mask, mask.shape[1] * scale, len(mask) * scale)
        mask = cv2.convertScaleAbs(mask, alpha=255 / max(int(mask.max()), 1))
        left = x0 + rng.uniform(0, 0.6) * min(x1 - x0 - mask.shape[1], 260)
        # Green and light blue ink are faint in grey.
        strength = rng.uniform(0.28, 0.55) if rng.random() < 0.15 else min(1, rng.uniform(0.55, 1.5))
        return self.canvas.add_ink(mask, left, base - len(mask) * (1 - descent), strength)

    def answer(self, text: str, x0: float, x1: float, base: float, room: float, by_hand: bool, is_date: bool) -> None:
        """Fill in a line that asks for something else than a signature."""
        rng = self.rng
        if not by_hand or not text.isascii():
            font = pick(rng, (self.font, self.font, *lettering.PRINT[1:6:4])) if text.isascii() else self.font
            self.canvas.print(
                text,
                x0 + rng.uniform(3, 14),
                base - pick(rng, (3, 5, 7, 7, self.em)),
                font,
                self.em * rng.uniform(0.8, 1),
            )
            return
        mask = date_mask(rng, self.dataset) if is_date else pen.written(rng, pick(rng, (text, text.upper())))
        if rng.random() < (0.1 if is_date else 0.3):
            # Real cursive looks like a signature, and only its caption tells it from one.
            mask = signature_mask(rng, self.dataset)
        self.write(mask, x0, x1, base, log_uniform(rng, 20, 1.25 * room if is_date else 45), rng.uniform(-0.1, 0.3))

    def seal(self, x0: float, x1: float, base: float) -> Array:
        rng, mask = self.rng, seal_mask(self.rng, self.dataset)
        left, top = rng.uniform(x0, x1) - mask.shape[1] / 2, base - len(mask) * rng.uniform(0.3, 0.8)
        return self.canvas.add_ink(mask, left, top, rng.uniform(0.35, 0.9))

    def _stamp(self, content: str) -> PageCanvas:
        rng = self.rng
        if content == "digital_signature":
            return stamps.certificate(rng)
        if content == "frame":
            return stamps.framed(rng, None)
        # Some of the services' faces are not joined, and only the frame makes them a signature.
        fonts = pick(rng, (lettering.SCRIPT, lettering.BLOCK_LETTERS[:6]))
        signature = pen.script_name(rng, fonts) if rng.random() < 0.65 else signature_mask(rng, self.dataset)
        return pick(rng, (stamps.framed, stamps.framed, stamps.dated))(rng, signature)
