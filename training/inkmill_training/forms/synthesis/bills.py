"""Synthesised utility bills in English and Korean, and what scanners and phones do to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

import cv2
import numpy as np
from numpy.random import Generator, default_rng
from PIL import Image, ImageDraw

from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import around, centres, corners, sizes, transform_box, transform_points
from inkmill.vision.imaging import resized, scale_to_area
from inkmill_training.forms.synthesis.emblems import draw_logo, trimmed
from inkmill_training.forms.synthesis.lettering import font_paths
from inkmill_training.synthesis.augment import log_uniform, noise
from inkmill_training.synthesis.fonts import load_font
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import (
    invented_phrase,
    random_number,
)

WIDTH, HEIGHT = 1600, 2200
_LABELS = {
    "name": {"eng": "Customer name", "kor": "고객명"},
    "address": {"eng": "Address", "kor": "주소"},
    "amount": {"eng": "Amount due", "kor": "납부금액"},
    "payer_number": {"eng": "Payer number", "kor": "납부자번호"},
    "bank": {"eng": "Pay at", "kor": "수납은행"},
    "due_date": {"eng": "Due date", "kor": "납부기한"},
    "late_fee": {"eng": "Late fee", "kor": "연체료"},
}
_TITLES = {
    "eng": ("INVOICE", "STATEMENT", "Your Bill", "ORDER", "Payment Notice"),
    "kor": ("요금 고지서", "납부 안내문", "청구서"),
}


@dataclass(frozen=True)
class Bill:
    image: Pixels
    logo: Array | None
    values: dict[str, str] = field(default_factory=dict)
    boxes: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Issuer:
    """One form. Issuers with the same `layout` seed differ only by logo and name."""

    seed: int
    layout: int
    language: str = "eng"
    symbols: Sequence[Pixels] = ()
    has_logo: bool = True
    name: str | None = None
    """Invented, if not given."""

    def bill(self, rng: Generator, items: int | None = None, values: dict[str, str] | None = None) -> Bill:
        """A bill with `values`, or random ones. `items` go above the fields, which then move as on a receipt."""
        layout = default_rng([self.layout, 1])
        canvas = _BillCanvas(self.language, layout)
        name = self.name or invented_phrase(default_rng([self.seed, 2]), self.language, 3)
        logo_corner = canvas.letterhead(name, self.has_logo)
        values = values or _values(rng, self.language)
        if items is not None:
            canvas.items(rng, items)
        boxes = canvas.fields(values)
        if items is None:
            canvas.items(rng, int(rng.integers(2, 9)))
        canvas.small_print()
        image = np.array(canvas.image)
        if not self.has_logo:
            return Bill(image, None, values, boxes)
        logo = trimmed(draw_logo(self.seed, self.symbols))
        logo = resized(logo, scale_to_area(logo, default_rng(self.seed).uniform(85, 120) ** 2))
        return Bill(image, paste(image, logo, logo_corner), values, boxes)


def paste(image: Pixels, logo: Pixels, corner: Sequence[int]) -> Array:
    left, top = corner
    place = image[top : top + logo.shape[0], left : left + logo.shape[1]]
    place[:] = logo[: place.shape[0], : place.shape[1]]
    return np.array([left, top, left + place.shape[1], top + place.shape[0]], float)


def degraded(bill: Bill, rng: Generator, photo: bool = False) -> Bill:
    """The bill through a scanner, or a phone above a desk."""
    height, width = bill.image.shape
    outline = corners(np.array([0, 0, width, height]))
    rotation = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-1, 1) * (12 if photo else 3), 1)
    placed = transform_points(outline, np.vstack([rotation, [0, 0, 1]])) - (width / 2, height / 2)
    placed = placed * rng.uniform(*((0.74, 0.84) if photo else (0.9, 1))) + (width / 2, height / 2)
    placed += rng.uniform(-0.05, 0.05, (4, 2)) * width if photo else rng.uniform(-25, 25, 2)
    transform = cv2.getPerspectiveTransform(outline.astype(np.float32), placed.astype(np.float32))
    image = cv2.warpPerspective(
        bill.image, transform, (width, height), borderValue=rng.uniform(40, 160) if photo else 255
    )
    light = (
        rng.uniform(0.65, 0.85) + 0.1 * noise(rng, image.shape, height / 2).clip(-2, 2)
        if photo
        else rng.uniform(0.85, 1)
    )
    grainy = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.2)) * np.float32(light)
    grainy += noise(rng, image.shape, 2) * rng.uniform(2, 7)
    _, jpeg = cv2.imencode(
        ".jpg", grainy.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 85))]
    )

    def moved(box: Array) -> Array:
        return transform_box(box, transform)

    return replace(
        bill,
        image=np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)),
        logo=None if bill.logo is None else moved(bill.logo),
        boxes={name: moved(box) for name, box in bill.boxes.items()},
    )


def _values(rng: Generator, language: str) -> dict[str, str]:
    korean = language == "kor"
    due = date(2024, 1, 1) + timedelta(int(rng.integers(900)))
    amount = log_uniform(rng, 8, 9000)
    street = f"{invented_phrase(rng, language)}{'로' if korean else ' Road'}"
    name = invented_phrase(rng, language, 1 if korean else 2)
    if korean:
        address = f"{invented_phrase(rng, language)}시 {street} {random_number(rng, 2)}"
    else:
        address = f"{random_number(rng, 3)} {street}"
    return {
        "name": name,
        "address": address,
        "amount": f"{round(amount) * 100:,}원" if korean else f"${amount:,.2f}",
        "payer_number": random_number(rng, 10),
        "bank": invented_phrase(rng, language) + ("은행" if korean else " Bank"),
        "due_date": due.strftime("%Y.%m.%d" if korean else "%Y-%m-%d"),
        "late_fee": f"{round(amount) * 3:,}원" if korean else f"${amount * 0.03:,.2f}",
    }


class _BillCanvas:
    """A page that is written from the top down. `layout` decides all that an issuer's bills have in common."""

    def __init__(self, language: str, layout: Generator) -> None:
        self.language, self.layout = language, layout
        self.image = Image.new("L", (WIDTH, HEIGHT), 255)
        self.draw = ImageDraw.Draw(self.image)
        self.font, self.size = pick(layout, font_paths(language, upright=True)), int(layout.integers(25, 32))
        self.left, self.top = int(layout.integers(80, 150)), int(layout.integers(80, 170))

    def write(self, text: str, left: float, top: float, enlarged: float = 1, tone: int = 0) -> Array:
        typeface = load_font(self.font, round(self.size * enlarged))
        self.draw.text((left, top), text, tone, typeface)
        return np.array(self.draw.textbbox((left, top), text, typeface), float)

    def letterhead(self, issuer: str, has_logo: bool) -> tuple[int, int]:
        on_left = self.layout.random() < 0.6 and has_logo
        corner = (self.left if on_left else WIDTH - self.left - 260, self.top + int(self.layout.integers(0, 30)))
        left = self.left + 290 if on_left else self.left
        self.write(issuer, left, self.top, 1.3)
        self.write(pick(self.layout, _TITLES[self.language]), left, self.top + 130, self.layout.uniform(1.5, 2.6))
        self.write(invented_phrase(default_rng(list(issuer.encode())), self.language, 4), left, self.top + 62, 0.85)
        self.top += int(self.layout.integers(290, 400))
        return corner

    def fields(self, values: dict[str, str]) -> dict[str, Array]:
        stacked, ruled, shade = self.layout.random() < 0.4, self.layout.random() < 0.7, pick(self.layout, (255, 215))
        columns, left = (2 if stacked else 1), self.left + int(self.layout.integers(0, 60))
        width = (WIDTH - 2 * left) // 2 if stacked else int(self.layout.integers(1000, 1250))
        pitch, boxes = round(self.size * (3.6 if stacked else self.layout.uniform(1.8, 2.4))), {}
        for index, name in enumerate(self.layout.permutation(list(values)).tolist()):
            x, y = left + index % columns * width, self.top + index // columns * pitch
            if ruled:
                self.draw.rectangle((x, y, x + width, y + pitch), outline=0, width=2)
            if ruled and not stacked:
                self.draw.rectangle((x, y, x + 330, y + pitch), shade, 0, 2)
            self.write(_LABELS[name][self.language], x + 14, y + 7, 0.85 if stacked else 1)
            box = self.write(values[name], x + (14 if stacked else 350), y + (self.size * 1.7 if stacked else 7))
            boxes[name] = around(centres(box), sizes(box) + 6)
        self.top += math.ceil(len(values) / columns) * pitch + 60
        return {name: boxes[name] for name in values}

    def items(self, rng: Generator, count: int) -> None:
        tone, stops = pick(self.layout, (40, 110, 220, 255)), np.linspace(self.left + 10, WIDTH - self.left, 5)[:4]
        self.draw.rectangle((self.left, self.top, WIDTH - self.left, self.top + 50), tone, 0, 2)
        for stop in stops:
            self.write(invented_phrase(self.layout, self.language), stop, self.top + 6, tone=255 if tone < 128 else 0)
        for row in range(count):
            cells = (
                invented_phrase(rng, self.language),
                random_number(rng, 1),
                random_number(rng, 3),
                f"{random_number(rng, 2)}.{random_number(rng, 2)}",
            )
            for stop, cell in zip(stops, cells, strict=True):
                self.write(cell, stop, self.top + 60 + 44 * row)
        self.top += 110 + 44 * count

    def small_print(self) -> None:
        lines = int(self.layout.integers(2, 7))
        for line in range(lines):
            self.write(invented_phrase(self.layout, self.language, 9), self.left, HEIGHT - 300 - 36 * line, 0.8)
        left, top = self.left + int(self.layout.integers(0, 800)), HEIGHT - 220
        square = self.layout.random() < 0.4
        code = self.layout.integers(0, 2, (25, 25) if square else (1, 110)).astype(np.uint8) * 255
        self.image.paste(
            Image.fromarray(code).resize((125, 125) if square else (440, 70), Image.Resampling.NEAREST), (left, top)
        )
