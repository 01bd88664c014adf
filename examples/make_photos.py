"""Synthesise the sample photographs: signs on a brick wall, in shadow and glare. Needs Debian's fonts-liberation."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIZE = (960, 720)
SIGNS = {
    "shop": [
        ((120, 110), (20, 60, 120), "white", 84, ["Harbour Books"]),
        ((300, 380), (235, 230, 210), "black", 40, ["Open daily 9:30-17:00", "Closed on Sundays"]),
    ],
    "wall": [],
}


def brick_wall(rng):
    wall = Image.new("RGB", SIZE, (175, 170, 160))
    for row, top in enumerate(range(0, SIZE[1], 36)):
        for left in range(-45 * (row % 2), SIZE[0], 90):
            colour = np.array([150, 75, 55]) * rng.uniform(0.7, 1.15) + rng.normal(0, 6, 3)
            ImageDraw.Draw(wall).rectangle((left + 3, top + 3, left + 86, top + 32), tuple(colour.astype(int)))
    return wall


def hang(wall, corner, ground, colour, size, lines, face="LiberationSans-Bold.ttf"):
    """Returns the box of the lettering."""
    draw, font = ImageDraw.Draw(wall), ImageFont.truetype(face, size)
    setting = {"xy": corner, "text": "\n".join(lines), "font": font, "spacing": size // 2, "align": "center"}
    box = draw.multiline_textbbox(**setting)
    draw.rectangle(tuple(np.add(box, np.array([-1, -1, 1, 1]) * size / 2)), ground)
    draw.multiline_text(fill=colour, **setting)
    return box


def photographed(wall, rng):
    x, y = np.meshgrid(*(np.linspace(0, 1, side) for side in SIZE))
    shadow = 1 - 0.55 / (1 + np.exp((x + 0.4 * y - 0.62) * 90))
    glare = 110 * np.exp(-((x - 0.62) ** 2 + (y - 0.2) ** 2) / 0.008)
    lit = np.asarray(wall) * shadow[..., None] + glare[..., None] + rng.normal(0, 4, (*x.shape, 3))
    view = np.array([[1.02, 0.03, -10], [0.05, 1.02, -25], [0.00006, 0, 1]])
    return cv2.warpPerspective(cv2.GaussianBlur(lit, (0, 0), 0.9), view, SIZE, borderMode=cv2.BORDER_REFLECT).clip(
        0, 255
    )


if __name__ == "__main__":
    (folder := Path(__file__).parent / "photos").mkdir(exist_ok=True)
    for seed, (name, signs) in enumerate(SIGNS.items()):
        wall = brick_wall(rng := np.random.default_rng(seed))
        for sign in signs:
            hang(wall, *sign)
        Image.fromarray(photographed(wall, rng).astype(np.uint8)).save(folder / f"{name}.jpg", quality=70)
