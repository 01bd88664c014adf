"""Whole contracts with a known verdict, for measuring. No network is trained on their layouts or their type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Pixels
from inkmill_training.signatures.synthesis import lettering, pen
from inkmill_training.signatures.synthesis.block_styles import OFFICES, STYLES
from inkmill_training.signatures.synthesis.canvas import PageCanvas, shaded
from inkmill_training.signatures.synthesis.lettering import render_text
from inkmill_training.synthesis.augment import noise
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import (
    HAN,
    HANGUL,
    invented_name,
    invented_word,
    random_string,
)

_SHAPE = (2200, 1700)
"""A letter page at 200 dpi."""
_MARGIN = 190
_FONTS = ("NimbusRoman-Regular", "NimbusSans-Regular", "URWBookman-Light", "C059-Roman", "DejaVuSans", "DejaVuSerif")
_PARTIES = (("Landlord", "Tenant"), ("Buyer", "Seller"), ("Client", "Consultant"), ("Lender", "Borrower"))
_PROSE = (
    "the parties shall each keep all records of this agreement and any notice under it is signed by an officer within "
    "thirty days of the date on which payment for services has been made or the term ends as the law provides"
)
CONDITIONS = ("clean", "scan", "fax", "photo")


@dataclass(frozen=True)
class Contract:
    pages: list[Pixels]
    signed: list[bool]
    """For each place, whether it holds a mark that the default policy accepts."""
    language: str
    style: str

    @property
    def verdict(self) -> str:
        return "signed" if all(self.signed) else "partly_signed" if any(self.signed) else "unsigned"


@dataclass
class ContractGenerator:
    """Draws one contract. `signatures` are ink masks; without any, scribbles are used."""

    rng: Generator
    signatures: Sequence[Pixels] = ()
    filling: Callable[[], str] | None = None
    """What goes in each next place. By default it is chosen at random."""
    signed: list[bool] = field(default_factory=list)

    def contract(self, style: str, condition: str = "clean", body_pages: int = 1) -> Contract:
        rng, (language, block, columns) = self.rng, STYLES[style]
        self.language, self.em = language, rng.uniform(26, 33)
        self.font = {"eng": pick(rng, _FONTS), "rus": pick(rng, _FONTS[4:])}.get(
            language, pick(rng, lettering.CJK_PRINT)
        )
        self.thickness, self.dash = pick(rng, (1, 2, 2, 3)), pick(rng, (0, 0, 0, 0, 0, 3))
        self.signed_probability, self.electronic = (
            pick(rng, (0, 0.6, 0.6, 1, 1)),
            rng.random() < 0.2 and language == "eng",
        )
        pages = [self._body_page(number + 1) for number in range(body_pages)]
        self.canvas = PageCanvas(np.full(_SHAPE, 255, np.uint8))
        y = self._paragraphs(230, rng.uniform(350, 800)) + 50
        sides = pick(rng, _PARTIES)
        if columns == 2 and rng.random() < 0.7:
            y = max(block(self, _MARGIN + 730 * side, y, side, sides[side]) for side in range(2))
        else:
            indent = pick(rng, (0, 0, 700))
            x, gap = (_MARGIN + indent, 70) if columns else (_MARGIN, 0)
            for side in range(2):
                y = block(self, x, y, side, sides[side]) + gap
        if language == "eng" and y < 1650 and rng.random() < 0.3:
            self.text(pick(rng, ("ATTEST:", "WITNESS:", "APPROVED AS TO FORM:")), _MARGIN, y + 90)
            self.place(_MARGIN, _MARGIN + 520, y + 210)
            self.text(pick(rng, ("City Clerk", "Secretary", f"{invented_name(rng)}, Attorney")), _MARGIN, y + 245)
        self.text(f"- {body_pages + 1} -", 820, 2090)
        return Contract(
            [degraded(page, condition, rng) for page in [*pages, self.canvas.image]], self.signed, language, style
        )

    def text(self, words: str, x: float, y: float, scale: float = 1) -> float:
        return self.canvas.print(words, x, y, self.font, self.em * scale)

    def heading(self, side: str, x: float, y: float) -> float:
        company = f"{invented_word(self.rng)} {pick(self.rng, ('Holdings LLC', 'Systems, Inc.', 'Ltd'))}".upper()
        lines = pick(
            self.rng,
            ([company], [f"{side.upper()}:"], [f"{side.upper()}:", company], [company, "a Delaware corporation"]),
        )
        for row, line in enumerate(lines):
            self.text(line, x, y + 1.3 * self.em * row)
        return y + 1.3 * self.em * len(lines) + self.rng.uniform(50, 85)

    def line(self, x0: float, x1: float, y: float, asks_for: str) -> None:
        """A rule for a name, a title or a date, filled in by hand, typed or left blank."""
        rng = self.rng
        self.canvas.rule(x0, x1, y + 4, self.thickness, self.dash)
        value = {"name": invented_name(rng), "title": pick(rng, OFFICES), "date": "May 4, 2021"}[asks_for]
        if rng.random() < 0.4 * self.signed_probability + 0.15:
            hand = (
                pen.written_date(rng)
                if asks_for == "date"
                else pen.trimmed(render_text(value, pick(rng, lettering.BLOCK_LETTERS), 56))
            )
            self._write(hand, x0, x1, y, rng.uniform(30, 48), descent=0.05)
        elif rng.random() < 0.4 and self.language == "eng" and len(value) * 0.6 * self.em < x1 - x0:
            self.text(value, x0 + 12, y - 3)

    def place(self, x0: float, x1: float, y: float, ruled: bool = True) -> None:
        rng = self.rng
        if ruled:
            self.canvas.rule(x0, x1, y + 4, self.thickness, self.dash)
        filling = self.filling() if self.filling else self._random_filling()
        self.signed.append(filling in ("signature", "e_signature", "digital_signature"))
        if filling == "signature":
            han = self.language in ("chi_sim", "kor") and rng.random() < 0.6
            mask = pen.cjk_name(rng) if han else pick(rng, self.signatures) if self.signatures else pen.scribble(rng)
            self._write(mask, x0, x1, y, rng.uniform(60, 115), descent=rng.uniform(0, 0.3))
        elif filling == "e_signature":
            self._write(pen.script_name(rng), x0 + 25, x0 + 330, y - 12, 44, descent=0)
            self.canvas.print("DocuSigned by:", x0 + 36, y - 62, _FONTS[1], 16)
            self.canvas.print(random_string(rng, "0123456789ABCDEF", 15) + "...", x0 + 36, y + 22, _FONTS[1], 14)
        elif filling == "digital_signature":
            name = invented_name(rng).split()[0]
            end = self.canvas.print(name, x0 + 8, y - 16, _FONTS[1], 38)
            for row, words in enumerate(("Digitally signed by", name, "Date: 2021.05.04")):
                self.canvas.print(words, end + 14, y - 48 + 21 * row, _FONTS[1], 18)
        elif filling in ("typed", "name"):
            name = invented_name(rng)
            self.text(f"/s/ {name}" if filling == "typed" else name, x0 + 14, y - 4)
        elif filling == "seal":
            self.canvas.add_ink(pen.fitted(pen.seal(rng), 270, 270), x0 + 30, y - 150, 0.6)
        elif filling != "nothing":
            mask = {"date": pen.written_date, "smudge": pen.smudge, "stroke": pen.stray_stroke}[filling](rng)
            self._write(mask, x0, x1, y, rng.uniform(30, 55), descent=0.05)

    def _random_filling(self) -> str:
        if self.rng.random() < self.signed_probability:
            return (
                pick(self.rng, ("e_signature", "e_signature", "digital_signature")) if self.electronic else "signature"
            )
        own = ("typed", "name") if self.language == "eng" else ("seal", "seal")
        return pick(self.rng, ("nothing",) * 15 + ("date", "smudge", "stroke", *own))

    def _write(self, mask: Pixels, x0: float, x1: float, y: float, height: float, descent: float) -> None:
        scale = min(height / len(mask), 0.95 * (x1 - x0) / mask.shape[1])
        mask = pen.fitted(mask, mask.shape[1] * scale, len(mask) * scale)
        left = x0 + self.rng.uniform(0, 0.6) * (x1 - x0 - mask.shape[1])
        self.canvas.add_ink(mask, left, y - len(mask) * (1 - descent), self.rng.uniform(0.7, 1))

    def _body_page(self, number: int) -> Pixels:
        self.canvas = PageCanvas(np.full(_SHAPE, 255, np.uint8))
        y = 230.0
        if number == 1:
            self.canvas.rule(640, self.text("SERVICES AGREEMENT", 640, y, 1.2), y + 6, 2)
            self.line(x := self.text("This agreement is made on", _MARGIN, y := y + 100), x + 300, y, "date")
            self.text("between the parties.", x + 312, y)
        self._paragraphs(y + 70, 1950)
        self.canvas.rule(_MARGIN, _SHAPE[1] - _MARGIN, 2045)
        self.text(f"Page {number}", _MARGIN, 2090, 0.8)
        if self.rng.random() < 0.2:
            self.canvas.rule(x := self.text("Initials:", 1200, 2090, 0.8), x + 150, 2092)
        return self.canvas.image

    def _paragraphs(self, y: float, bottom: float) -> float:
        rng = self.rng
        alphabet = {"chi_sim": HAN, "kor": HANGUL, "rus": "аеоинтсрвлкмдп"}.get(self.language)
        vocabulary = (
            [random_string(rng, alphabet, int(rng.integers(2, 6))) for _ in range(30)] if alphabet else _PROSE.split()
        )
        while y < bottom:
            if rng.random() < 0.4:
                end = self.text(
                    f"{rng.integers(1, 20)}. {pick(rng, ('Term', 'Notices', 'Signatures', 'Fees:'))}", _MARGIN, y
                )
                self.canvas.rule(_MARGIN, end, y + 5, 2)
                y += 1.6 * self.em
            for last in [False] * int(rng.integers(1, 6)) + [True]:
                x, end = float(_MARGIN), rng.uniform(400, 1300) if last else 1390
                while x < end and y < 2000:
                    x = self.text(pick(rng, vocabulary), x, y)
                y += 1.25 * self.em
            y += self.em
        return y


def degraded(page: Pixels, condition: str, rng: Generator) -> Pixels:
    if condition == "clean":
        return page
    height, width = page.shape
    if condition == "photo":
        corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
        seen = (corners - corners.mean(0)) * rng.uniform(0.82, 1) + corners.mean(0) + rng.normal(0, 35, (4, 2))
        transform = cv2.getPerspectiveTransform(corners, seen.astype(np.float32))
        page = shaded(
            cv2.warpPerspective(page, transform, (width, height), borderValue=int(rng.integers(40, 130))), rng
        )
    else:
        rotation = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 0.9), 1)
        page = cv2.warpAffine(page, rotation, (width, height), borderValue=255)
    page = cv2.GaussianBlur(page, (3, 3), rng.uniform(0.5, 1))
    page = cv2.add(page, noise(rng, page.shape, 2) * rng.uniform(2, 8), dtype=cv2.CV_8U)
    if condition == "fax":
        lines = cv2.resize(page, None, fx=1, fy=pick(rng, (0.5, 1)), interpolation=cv2.INTER_AREA)
        page = cv2.resize(
            cv2.threshold(lines, rng.uniform(165, 200), 255, cv2.THRESH_BINARY)[1],
            (width, height),
            interpolation=cv2.INTER_NEAREST,
        )
        page[rng.integers(height, size=250), rng.integers(width, size=250)] = 0
    return page
