"""Training pictures: signatures and their look-alikes, strewn over rules, captions, print and security paper."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, centres, intersections
from inkmill_training.detection import AnnotatedImage
from inkmill_training.signatures.dataset import SignatureDataset
from inkmill_training.signatures.synthesis import handwriting, lettering, pen, stamps
from inkmill_training.signatures.synthesis.canvas import PageCanvas
from inkmill_training.signatures.synthesis.lettering import render_text
from inkmill_training.synthesis.augment import log_uniform, noise, scan, wobble
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import (
    HAN,
    HANGUL,
    invented_name,
    invented_word,
    random_string,
)

_SHAPE = (640, 832)
_MAX_SEAL_INK = 65
_CAPTIONS = ("By:", "Signature:", "Signature", "Name:", "Title:", "Date:", "Witness", "Signed", "Its:", "X", "Подпись")
_CJK_CAPTIONS = ("签字：", "簽名：", "甲方（盖章）：", "日期： 年 月 日", "서명:", "성명: (인)", "代表人：")
_CONTENT_PROBABILITIES = {
    "signature": 0.36, "date": 0.13, "note": 0.09, "typed": 0.09, "stroke": 0.05, "smudge": 0.04, "stamp": 0.04,
    "logo": 0.04, "show-through": 0.02, "nothing": 0.14,
}  # fmt: skip
# With their minimum and maximum heights.
_DRAWN_SIGNATURES = (
    *[(pen.scribble, 36, 105)] * 4, *[(pen.monogram, 40, 130)] * 3, *[(pen.script_name, 18, 48)] * 2,
    *[(pen.cjk_name, 36, 75)] * 2,
)  # fmt: skip


@dataclass(frozen=True)
class SignaturePage:
    """A real or synthetic page to take crops from."""

    page: AnnotatedImage
    distractors: Boxes
    """Where there is something that might be taken for a signature."""


def signature_mask(rng: Generator, dataset: SignatureDataset) -> Pixels:
    """A real or synthetic signature, sized for a page of `PAGE_SIDE`."""
    if dataset.fonts and rng.random() < 0.35:
        mask = handwriting.signature(rng, dataset.fonts)
        return _resize_to_height(pen.with_paraph(mask, rng) if rng.random() < 0.2 else mask, log_uniform(rng, 38, 115))
    if rng.random() < 0.56 and dataset.signatures:
        mask = pick(rng, dataset.signatures)
        if rng.random() < 0.4:
            mask = pen.spliced(mask, pick(rng, dataset.signatures), rng)
        if rng.random() < 0.25:
            mask = mask[:, : int(mask.shape[1] * rng.uniform(0.3, 0.8))]
        if rng.random() < 0.2:
            # Upside down, the strokes of a few hundred signers make new shapes.
            mask = np.ascontiguousarray(mask[::-1, ::-1])
        if rng.random() < 0.15:
            mask = pen.with_paraph(mask, rng)
        mask = pen.rotate_and_shear(wobble(mask, rng, 40, rng.uniform(0, 3)), rng.normal(2, 8), rng.normal(0, 0.22))
        width = log_uniform(rng, 85, 340)
        height = np.clip(width * len(mask) / mask.shape[1] * log_uniform(rng, 0.75, 1.35), 32, 130)
        if rng.random() < 0.55:
            reweighted = pick(rng, (cv2.erode, cv2.erode, cv2.dilate))
            mask = reweighted(pen.fitted(mask, 2 * mask.shape[1], 2 * len(mask)), np.ones((2, 2)))
        return pen.fitted(mask, width, height)
    draw, low, high = pick(rng, _DRAWN_SIGNATURES)
    mask = pen.with_paraph(draw(rng), rng) if draw is pen.scribble and rng.random() < 0.3 else draw(rng)
    return _resize_to_height(mask, log_uniform(rng, low, high))


def date_mask(rng: Generator, dataset: SignatureDataset) -> Pixels:
    return handwriting.date(rng, dataset.fonts) if dataset.fonts and rng.random() < 0.5 else pen.written_date(rng)


def note_mask(rng: Generator, dataset: SignatureDataset) -> Pixels:
    return handwriting.remark(rng, dataset.fonts) if dataset.fonts and rng.random() < 0.5 else pen.written_note(rng)


def seal_mask(rng: Generator, dataset: SignatureDataset) -> Pixels:
    if dataset.seals and rng.random() < 0.3:
        mask = pen.rotate_and_shear(pick(rng, dataset.seals), rng.normal(0, 20))
        # A wafer of foil would hide the signature that it is said to hold.
        mask = cv2.convertScaleAbs(mask, alpha=min(1, _MAX_SEAL_INK / max(mask.mean(), 1)))
    else:
        mask = pen.seal(rng, pick(rng, dataset.logos) if dataset.logos and rng.random() < 0.35 else None)
    return _resize_to_height(mask, log_uniform(rng, 80, 270))


def _resize_to_height(mask: Pixels, height: float) -> Pixels:
    scale = min(height / len(mask), 370 / mask.shape[1])
    return pen.fitted(mask, mask.shape[1] * scale, len(mask) * scale)


def _as_hairline(mask: Pixels, rng: Generator) -> Pixels:
    """Thinner, and often taller."""
    width, height = mask.shape[1] * rng.uniform(0.7, 1), min(len(mask) * log_uniform(rng, 0.9, 1.7), 170)
    large = cv2.normalize(pen.fitted(mask, 2 * width, 2 * height), None, 0, 200, cv2.NORM_MINMAX)
    return pen.trimmed(pen.fitted(pen.thinned(large), width, height))


def _is_illegible(image: Pixels, box: Array, strokes: Pixels | None) -> bool:
    """Whether scanning, or a dark ground, has left too little of a signature to learn from."""
    if strokes is None:
        return False
    seen = cv2.getRectSubPix(image, strokes.shape[::-1], ((box[:2] + box[2:] - 1) / 2).tolist())
    return bool((seen[strokes >= 0.4 * strokes.max()] < np.median(seen) - 32).mean() < 0.6)


class SignaturePageGenerator:
    """Synthesises one form, on blank paper or over a part of a real page.

    A `sealed` one has many dark seals, often over the hairlines of a ballpoint.
    """

    def __init__(self, dataset: SignatureDataset, rng: Generator, sealed: bool = False) -> None:
        self.dataset, self.rng, self.sealed = dataset, rng, sealed
        self.font, self.size = pick(rng, lettering.PRINT), rng.uniform(15, 24)
        self.marks: list[tuple[Array, int]] = []
        self.strokes: dict[int, Pixels] = {}
        self.distractors: list[Array] = []
        self.ignored = np.zeros((0, 4))
        self.canvas = PageCanvas(np.full(_SHAPE, 255, np.uint8))

    def generate(self) -> SignaturePage:
        rng = self.rng
        on_real_page = rng.random() < 0.3 and bool(self.dataset.pages)
        if on_real_page:
            self._lay_real_page()
        if rng.random() < 0.15:
            self.canvas.add_ink(pen.guilloche(rng, _SHAPE), 0, 0, rng.uniform(0.12, 0.6))
        elif rng.random() < 0.08:
            texture = noise(rng, _SHAPE, log_uniform(rng, 1.5, 25)) * 60 + 90
            self.canvas.add_ink(texture.clip(0, 255).astype(np.uint8), 0, 0, rng.uniform(0.15, 0.6))
        top = self._write_lines() if not on_real_page and rng.random() < 0.2 else 0
        for left in (rng.uniform(5, 40), rng.uniform(420, 470)):
            y = top + rng.uniform(40, 110)
            while y < _SHAPE[0] - 20:
                y += self._print_lines(left, y) if rng.random() < 0.25 and not on_real_page else self._field(left, y)
                gap = rng.uniform(60, 250)
                if on_real_page:
                    y += gap
        for _ in range(pick(rng, (3, 4, 5) if self.sealed else (0, 0, 1, 2, 3, 4, 5))):
            self._seal()
        boxes = np.array([box for box, _ in self.marks]).reshape(-1, 4)
        classes = np.array([kind for _, kind in self.marks], int)
        image = scan(self.canvas.image, rng, 30)
        illegible = np.array(
            [_is_illegible(image, box, self.strokes.get(index)) for index, box in enumerate(boxes)], bool
        )
        page = AnnotatedImage(
            image, boxes[~illegible], classes[~illegible], np.vstack([self.ignored, boxes[illegible]])
        )
        return SignaturePage(page, np.array(self.distractors).reshape(-1, 4))

    def _lay_real_page(self) -> None:
        page = pick(self.rng, self.dataset.pages)
        centre = self.rng.uniform(0.3, 0.7, 2) * page.image.shape[::-1]
        if len(page.boxes) and self.rng.random() < 0.6:
            centre[1] = min(centres(self.rng.choice(page.boxes))[1], len(page.image) - _SHAPE[0] / 2)
        view = page.window(centre, _SHAPE, np.ones(2))
        self.canvas, self.ignored = PageCanvas(view.image), view.ignored
        self.marks = list(zip(view.boxes, view.classes.tolist(), strict=True))

    def _write_lines(self) -> float:
        """Lines of cursive across the top. Returns where they end."""
        rng, font = self.rng, pick(self.rng, lettering.SCRIPT + lettering.BLOCK_LETTERS[:5])
        size, strength, y = rng.uniform(26, 58), rng.uniform(0.5, 1), rng.uniform(0, 30)
        for _ in range(pick(rng, (1, 2, 3, 5, 6))):
            text = " ".join(invented_word(rng) for _ in range(12)).capitalize()
            line = pen.cursive_line(rng, text, font, size)[:, : int(rng.uniform(560, _SHAPE[1]))]
            box = self.canvas.add_ink(line, rng.uniform(0, 40), y, strength)
            y += size * rng.uniform(0.9, 1.3)
        self.distractors.append(box)
        return y + 40

    def _print_lines(self, x: float, y: float) -> float:
        rng, count = self.rng, int(self.rng.integers(1, 5))
        if rng.random() < 0.3:
            return self._engrave_line(x, y)
        cjk = rng.random() < 0.25
        for row in range(count):
            words = " ".join(invented_word(rng) for _ in range(rng.integers(2, 6)))
            text = random_string(rng, HAN + HANGUL, 14) if cjk else pick(rng, (words, words.upper()))
            font = pick(rng, lettering.CJK_PRINT) if cjk else self.font
            end = self.canvas.print(text, x, y + row * 1.3 * self.size, font, self.size)
        self.distractors.append(np.array([x, y - self.size, end, y + count * self.size]))
        return count * 1.3 * self.size + rng.uniform(20, 50)

    def _engrave_line(self, x: float, y: float) -> float:
        """A sentence in script type, as on a certificate. It is longer than a name, and has few capitals."""
        rng, size = self.rng, self.rng.uniform(22, 44)
        words = " ".join(invented_word(rng)[: rng.integers(2, 8)] for _ in range(12)).capitalize()
        line = render_text(words, pick(rng, lettering.SCRIPT), size)[:, :390]
        if self.dataset.fonts and rng.random() < 0.75:
            line = _resize_to_height(handwriting.engraving(rng, self.dataset.fonts), 1.3 * size)
        self.distractors.append(self.canvas.add_ink(line, x, y - size, rng.uniform(0.5, 1)))
        return size + rng.uniform(40, 70)

    def _field(self, x: float, y: float) -> float:
        """A caption, a rule and something on it. Returns the height used."""
        rng, canvas, size = self.rng, self.canvas, self.size
        cjk = rng.random() < 0.15
        font = pick(rng, lettering.CJK_PRINT) if cjk else self.font if "Liberation" in self.font else lettering.PRINT[0]
        caption = pick(rng, _CJK_CAPTIONS if cjk else _CAPTIONS)
        start = canvas.print(caption, x, y, font, size) if rng.random() < 0.6 else x
        end = max(x + rng.uniform(280, 390), start + 180)
        if rng.random() < 0.12:
            canvas.frame(x - 5, y - rng.uniform(30, 60), end, y + 8)
        elif rng.random() < 0.85:
            canvas.rule(start, end, y + 2, pick(rng, (1, 1, 2, 3)), pick(rng, (0, 0, 0, 0, 2, 5)))
        if start == x or rng.random() < 0.4:
            below = caption if rng.random() < 0.5 else invented_name(rng)
            canvas.print(below, start + rng.uniform(0, 50), y + 1.25 * size, font, size)
        content = rng.choice(list(_CONTENT_PROBABILITIES), p=list(_CONTENT_PROBABILITIES.values()))
        content = "signature" if self.sealed and rng.random() < 0.4 else content
        self.distractors.append(np.array([start, y - 50, end, y + 12]))
        if content == "nothing":
            if rng.random() < 0.2:
                self.distractors.append(canvas.paste(stamps.framed(rng, None), start, y + 10, rng.uniform(0.4, 0.85)))
            return rng.uniform(45, 90)
        mask = self._content(content)
        left = start + rng.uniform(-10, max(10, end - start - mask.shape[1]))
        top = y - len(mask) * rng.uniform(0.62, 1.02)
        box = np.array([[left, top, left + mask.shape[1], top + len(mask)]])
        if all(intersections(box, other[None]) < 0.12 * min(areas(box)[0], areas(other)) for other, _ in self.marks):
            strength = rng.uniform(0.04, 0.13) if content == "show-through" else min(1, rng.uniform(0.27, 1.6))
            inked = canvas.add_ink(mask, left, top, strength)
            if content == "signature":
                self.strokes[len(self.marks)] = np.pad(mask, 3)
                self.marks.append((inked + np.array([-3, -3, 3, 3]), 0))
            else:
                self.distractors.append(inked)
            if content in ("signature", "typed") and rng.random() < 0.1:
                self._service_frame(inked)
        return rng.uniform(55, 125)

    def _content(self, content: str) -> Pixels:
        rng = self.rng
        if content in ("signature", "show-through"):
            mask = signature_mask(rng, self.dataset)
            if self.sealed and rng.random() < 0.55:
                mask = _as_hairline(mask, rng)
            return mask if content == "signature" else cv2.GaussianBlur(mask[:, ::-1], (0, 0), 1.5)
        if content == "typed":
            text = pick(rng, ("", "", "/s/ ")) + invented_name(rng)
            return pen.trimmed(render_text(text, pick(rng, lettering.PRINT), log_uniform(rng, 16, 36)))
        if content == "logo" and self.dataset.logos:
            return _resize_to_height(pick(rng, self.dataset.logos), rng.uniform(40, 120))
        if content in ("date", "note"):
            mask = (date_mask if content == "date" else note_mask)(rng, self.dataset)
            return _resize_to_height(mask, rng.uniform(20, 60) * max(1, 2.5 * len(mask) / mask.shape[1]))
        draw, low, high = {
            "stroke": (pen.stray_stroke, 18, 70),
            "stamp": (pen.office_stamp, 45, 130),
        }.get(content, (pen.smudge, 20, 80))
        return _resize_to_height(draw(rng), rng.uniform(low, high))

    def _service_frame(self, box: Array) -> None:
        """The bracket and small print that e-signature services put about a signature."""
        x0, y0, _, y1 = box.astype(int).tolist()
        bracket = np.array([[x0 + 10, y0 - 8], [x0 - 8, y0 - 4], [x0 - 8, y1 + 4], [x0 + 10, y1 + 8]])
        cv2.polylines(self.canvas.image, [bracket], False, 40, 2, cv2.LINE_AA)
        self.canvas.print("Signed by:", x0 + 14, y0 - 4, lettering.PRINT[3], 11)
        self.canvas.print(random_string(self.rng, "0123456789ABCDEF", 15), x0 + 14, y1 + 12, lettering.PRINT[1], 10)

    def _seal(self) -> None:
        rng = self.rng
        mask = seal_mask(rng, self.dataset)
        signatures, seals = ([box for box, kind in self.marks if kind == wanted] for wanted in (0, 1))
        middle = rng.uniform(0, _SHAPE[::-1])
        uncovered = [box for box in signatures if not any(intersections(box[None], seal[None]) for seal in seals)]
        if uncovered and rng.random() < 0.8:
            middle = centres(pick(rng, uncovered)) + rng.normal(0, (0.25, 0.17)) * len(mask)
        strength = rng.uniform(0.5 if self.sealed else 0.35, 0.95)
        box = self.canvas.add_ink(mask, middle[0] - len(mask) / 2, middle[1] - len(mask) / 2, strength)
        self.marks.append((box, 1))
        self.distractors.append(box)
