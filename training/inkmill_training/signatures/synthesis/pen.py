"""Synthetic marks as ink masks: signatures, and the things that are mistaken for them."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array, Pixels
from inkmill_training.signatures.synthesis import lettering
from inkmill_training.signatures.synthesis.lettering import render_text
from inkmill_training.synthesis.augment import log_uniform, noise, wobble
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import (
    HAN,
    HANGUL,
    invented_name,
    invented_word,
    random_string,
)

# The pen's path through each digit, as pairs of digits on a grid of 0-9 with y downwards.
_DIGIT_PATHS = {
    "0": "50 13 17 49 76 72 40", "1": "50 45 49", "2": "12 40 72 45 09 48 89", "3": "11 50 62 34 76 59 18",
    "4": "20 15 85|60 65 59", "5": "80 20 14 54 77 49 18", "6": "60 24 18 49 76 45 27", "7": "11 50 80 55 39",
    "8": "71 40 22 66 59 18 44 70", "9": "71 40 12 34 71 65 59", "/": "80 55 19", "-": "15 45 75", ".": "48 49",
}  # fmt: skip
_MONTHS = ("Jan.", "February", "March", "April", "May", "June", "July", "Aug", "Sept.", "October", "Nov", "December")
_NOTES = (
    "President", "CEO", "Manager", "N/A", "Director", "Owner", "see attached", "sign here", "VOID", "Mayor", "X",
    "Vice President", "General Counsel", "CHIEF OF POLICE", "Secretary", "City Manager", "Treasurer",
)  # fmt: skip
_STAMPS = ("RECEIVED", "COPY", "DRAFT", "APPROVED", "SIGN HERE", "PAID", "CONFIDENTIAL", "NOTARY PUBLIC", "VOID")


def trimmed(mask: Pixels) -> Pixels:
    x, y, width, height = cv2.boundingRect((mask > 48).view(np.uint8))
    return mask[y : y + height, x : x + width] if width else mask


def fitted(mask: Pixels, width: float, height: float) -> Pixels:
    shape = (max(2, round(width)), max(2, round(height)))
    return cv2.resize(mask, shape, interpolation=cv2.INTER_AREA if width < mask.shape[1] else cv2.INTER_LINEAR)


def rotate_and_shear(mask: Pixels, degrees: float, slant: float = 0) -> Pixels:
    linear = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2] @ [[1, -slant], [0, 1]]
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * mask.shape[::-1] @ linear.T
    shape = np.ptp(corners, axis=0).astype(int) + 2
    return trimmed(cv2.warpAffine(mask, np.column_stack([linear, -corners.min(0)]), shape.tolist()))


def thinned(mask: Pixels) -> Pixels:
    """The middles of the strokes."""
    depth = cv2.distanceTransform((mask > 60).view(np.uint8), cv2.DIST_L2, 3)
    middles = (depth > 0) & (depth >= 0.7 * cv2.dilate(depth, np.ones((3, 3))))
    return np.where(middles, 255, 0).astype(np.uint8)


def _grid_points(path: str) -> Array:
    return np.array([divmod(int(pair), 10) for pair in path.split()])


def _inked(strokes: list[Array], rng: Generator) -> Pixels:
    """Draw smooth curves near the points of each stroke."""
    for _ in range(3):
        strokes = [
            np.vstack([s[:1], np.stack([3 * s[:-1] + s[1:], s[:-1] + 3 * s[1:]], 1).reshape(-1, 2) / 4, s[-1:]])
            for s in strokes
        ]
    points = np.vstack(strokes)
    mask = np.zeros(np.ptp(points, axis=0)[::-1].astype(int) + 12, np.uint8)
    curves = [((stroke - points.min(0) + 6) * 8).astype(np.int32) for stroke in strokes]
    cv2.polylines(mask, curves, False, 255, pick(rng, (1, 2, 2, 2, 3, 4)), cv2.LINE_AA, shift=3)
    return mask


def scribble(rng: Generator) -> Pixels:
    """An illegible signature: looping capitals that trail off in waves."""
    strokes, x = [], 0.0
    for _ in range(pick(rng, (1, 2, 2, 3))):
        capital = rng.uniform((-12, -85), (rng.uniform(35, 85), 30), (rng.integers(4, 10), 2))
        count = rng.integers(3, 20)
        upstroke = np.arange(count) % 2
        tall = rng.choice([1, 3.2, -2.2], count, p=[0.74, 0.19, 0.07])
        heights = -upstroke * tall * rng.uniform(10, 28, count) * np.linspace(1, rng.uniform(0.2, 1), count)
        advance = np.arange(count) * rng.uniform(4, 11) + upstroke * rng.uniform(-4, 20) + rng.normal(0, 3, count)
        small = np.column_stack([40 + advance, heights + 4])
        if rng.random() < 0.4:
            small = np.vstack([small, small[-1] + [rng.uniform(25, 110), rng.uniform(-22, 8)]])
        strokes += [
            np.add(part, (x, 0)) for part in ([np.vstack([capital, small])] if rng.random() < 0.6 else [capital, small])
        ]
        x += small[-1, 0] + rng.uniform(-15, 25)
    if rng.random() < 0.35:
        strokes.append(rng.uniform((-25, -60), (x + 30, 40), (rng.integers(3, 6), 2)))
    return rotate_and_shear(_inked(strokes, rng), rng.normal(2, 4), rng.uniform(-0.1, 0.7))


def monogram(rng: Generator) -> Pixels:
    """A compact signature: loops and zigzags drawn over each other, often with a long tail."""
    strokes, extent = [], np.array([log_uniform(rng, 45, 130), rng.uniform(35, 60)])
    for _ in range(pick(rng, (1, 1, 2))):
        angle = rng.uniform(0, 6) + np.arange(rng.integers(7, 16)) * rng.uniform(0.9, 1.3)
        ring = (
            np.column_stack([np.cos(angle), np.sin(angle)]) * np.linspace(1, rng.uniform(0.5, 1), len(angle))[:, None]
        )
        strokes.append((ring + rng.normal(0, 0.1, ring.shape)) * extent * rng.uniform(0.45, 1) + rng.normal(0, 12, 2))
    count = rng.integers(5, 18)
    heights = (-1) ** np.arange(count) * rng.uniform(0.2, 1.3, count) * np.linspace(1.4, rng.uniform(0.2, 1), count)
    zigzag = np.column_stack([np.linspace(-0.6, rng.uniform(0.4, 1.5), count) + rng.normal(0, 0.12, count), heights])
    tail = zigzag[-1] + rng.uniform((-2.5, -1), (1.5, 1), (pick(rng, (0, 1, 2)), 2))
    strokes.append(np.vstack([zigzag, tail]) * extent)
    return rotate_and_shear(_inked(strokes, rng), rng.normal(8, 12), rng.uniform(-0.1, 0.8))


def with_paraph(signature: Pixels, rng: Generator) -> Pixels:
    """With a flourish under or about it, as on deeds and in much of Europe."""
    count = int(rng.integers(4, 14))
    swing = (-1) ** (np.arange(count) // pick(rng, (1, 2))) * np.linspace(1, rng.uniform(0.1, 1), count)
    points = np.column_stack([150 * swing, np.linspace(0, rng.uniform(10, 90), count)]) + rng.normal(0, 24, (count, 2))
    height, width = signature.shape
    top = round(height * rng.uniform(0.1, 0.8))
    flourish = fitted(trimmed(_inked([points], rng)), width, height * rng.uniform(0.5, 1.1))
    mask = np.pad(signature, ((0, max(top + len(flourish) - height, 0)), (0, 0)))
    mask[top : top + len(flourish)] = np.maximum(mask[top : top + len(flourish)], flourish)
    return mask


def cursive_line(rng: Generator, text: str, font: str, size: float) -> Pixels:
    """Running handwriting: the body of a deed, or the amount on a cheque."""
    return rotate_and_shear(wobble(render_text(text, font, size), rng, size / 3, size / 35), rng.normal(0, 0.7), 0.2)


def spliced(first: Pixels, second: Pixels, rng: Generator) -> Pixels:
    """The start of one signature and the end of another."""
    second = fitted(second, second.shape[1] * len(first) / len(second), len(first))
    start, end = (int(mask.shape[1] * rng.uniform(0.25, 0.7)) for mask in (first, second))
    return np.hstack([first[:, :start], second[:, end:]])


def script_name(rng: Generator, fonts: Sequence[str] = lettering.SCRIPT) -> Pixels:
    """A name in a script font, as e-signature services set it."""
    mask = render_text(invented_name(rng), pick(rng, fonts), 64)
    return rotate_and_shear(wobble(mask, rng, 18, pick(rng, (0, 1, 2))), 0, rng.uniform(0, 0.35))


def cjk_name(rng: Generator) -> Pixels:
    alphabet, fonts = pick(rng, [(HAN, lettering.HAN_SCRIPT), (HANGUL, lettering.HANGUL_SCRIPT)])
    mask = render_text(random_string(rng, alphabet, pick(rng, (2, 3, 3))), pick(rng, fonts), 90)
    if rng.random() < 0.7:
        mask = cv2.erode(mask, np.ones((pick(rng, (2, 3)),) * 2))
    return rotate_and_shear(wobble(mask, rng, 26, rng.uniform(1.5, 4.5)), rng.normal(3, 4), rng.uniform(-0.05, 0.35))


def date_text(rng: Generator, in_digits: bool = False) -> str:
    day, month, year = rng.integers(1, 32), rng.integers(1, 13), str(rng.integers(1985, 2036))
    digits = pick(rng, "//-.").join([str(month), str(day), year[pick(rng, (0, 2)) :]])
    forms = (digits, f"{_MONTHS[month - 1]} {day}, {year}", f"{day} {_MONTHS[month - 1]} {year}")
    return digits if in_digits else pick(rng, forms)


def written_date(rng: Generator) -> Pixels:
    if rng.random() < 0.35:
        mask = render_text(date_text(rng), pick(rng, lettering.BLOCK_LETTERS + lettering.SCRIPT), 56)
        return rotate_and_shear(wobble(mask, rng, 16, 1.5), rng.normal(1, 2), rng.uniform(0, 0.3))
    strokes, pitch = [], rng.uniform(24, 36)
    for index, character in enumerate(date_text(rng, in_digits=True)):
        size = rng.uniform(0.8, 1.2) * np.array([3.4, rng.uniform(5.5, 9) if character == "/" else 4.8])
        for path in _DIGIT_PATHS[character].split("|"):
            points = _grid_points(path) - 4.5
            strokes.append((points + rng.normal(0, 0.55, points.shape)) * size + [index * pitch, rng.normal(0, 2)])
    return rotate_and_shear(_inked(strokes, rng), rng.normal(1, 3), rng.uniform(-0.1, 0.5))


def written_note(rng: Generator) -> Pixels:
    """A remark, a job title or a name in block letters."""
    notes = (
        pick(rng, _NOTES),
        pick(rng, _NOTES),
        invented_name(rng).upper(),
        f"{pick(rng, _NOTES)} {rng.integers(999)}",
    )
    return written(rng, pick(rng, notes))


def written(rng: Generator, text: str) -> Pixels:
    mask = render_text(text, pick(rng, lettering.BLOCK_LETTERS), 56)
    return rotate_and_shear(wobble(mask, rng, 16, 1.5), rng.normal(1, 2), rng.uniform(-0.05, 0.25))


def stray_stroke(rng: Generator) -> Pixels:
    """A tick, a cross, a dash, a ring or an arrow."""
    shapes = ("05 29 29 90", "00 55 99|90 55 09", "09 55 90", "04 55 94", "50 03 08 59 97 92 30", "05 95|73 95 95 77")
    size = rng.uniform((5, 4), (22, 8))
    paths = [_grid_points(path) for path in pick(rng, shapes).split("|")]
    return trimmed(_inked([(path + rng.normal(0, 0.3, path.shape)) * size for path in paths], rng))


def smudge(rng: Generator) -> Pixels:
    shape = (int(rng.integers(20, 80)), int(rng.integers(30, 200)))
    body = np.outer(np.hanning(shape[0]), np.hanning(shape[1])) * (1.2 + 0.5 * noise(rng, shape, 14)).clip(0)
    grain = noise(rng, shape, (rng.uniform(1, 4), log_uniform(rng, 1, 12))) * log_uniform(rng, 0.05, 1.5)
    return ((body + grain * body**0.3 - 0.35) * log_uniform(rng, 150, 1500)).clip(0, 255).astype(np.uint8)


def _worn(mask: Pixels, rng: Generator) -> Pixels:
    pressure = 1 + rng.uniform(0, 0.4) * noise(rng, mask.shape, 50) + rng.uniform(0, 0.3) * noise(rng, mask.shape, 2)
    return (mask * pressure.clip(0, 1)).astype(np.uint8)


def seal(rng: Generator, emblem: Pixels | None = None) -> Pixels:
    """A round company seal with a legend about its rim, or a square name seal."""
    side, thickness = 200, int(rng.integers(2, 7))
    han = rng.random() < 0.45
    if han and rng.random() < 0.35:
        font = pick(rng, lettering.CJK_PRINT)
        rows = [fitted(trimmed(render_text(random_string(rng, HAN, 2), font, 80)), 164, 82) for _ in range(2)]
        mask = np.pad(np.pad(np.vstack([np.pad(row, 3) for row in rows]), 6), 8, constant_values=255)
        return rotate_and_shear(_worn(mask, rng), rng.normal(0, 6))
    words = " ".join(invented_word(rng) for _ in range(rng.integers(4, 8))).upper()
    font = pick(rng, lettering.CJK_PRINT if han else lettering.PRINT)
    legend = trimmed(render_text(random_string(rng, HAN, 12) if han else words, font, 40))
    depth, length, band = int(rng.integers(14, 30)), int(rng.integers(370, 550)), np.zeros((side // 2, 560), np.uint8)
    band[12 : 12 + depth, :length] = fitted(legend, length, depth)
    band[2 : 2 + thickness] = 255
    band[[17 + depth, 18 + depth]] = 255 if not han or rng.random() < 0.3 else 0
    flags = cv2.WARP_INVERSE_MAP | cv2.WARP_FILL_OUTLIERS | cv2.INTER_LINEAR
    mask = cv2.warpPolar(np.ascontiguousarray(band[::-1].T), (side, side), (side / 2, side / 2), side / 2, flags)
    if not han and rng.random() < 0.65:
        # A second ring of small print, as on the company seals of eastern Europe.
        inner = fitted(mask, 0.7 * side, 0.7 * side)
        mask = np.maximum(mask, np.pad(inner, (side - len(inner)) // 2))
    if emblem is not None:
        mask[62:138, 62:138] = cv2.morphologyEx(fitted(emblem, 76, 76), cv2.MORPH_GRADIENT, np.ones((3, 3)))
    elif han:
        angles = np.arange(10) * np.pi / 5
        star = np.column_stack([np.sin(angles), -np.cos(angles)]) * np.tile([30, 12], 5)[:, None] + side / 2
        cv2.fillPoly(mask, [star.astype(np.int32)], 255, cv2.LINE_AA)
    else:
        for top in range(68, 120, pitch := int(rng.integers(16, 40))):
            mask[top : top + pitch - 6, 58:142] = fitted(
                trimmed(render_text(invented_word(rng), font, 30)), 84, pitch - 6
            )
    if rng.random() < 0.3:
        # A well inked stamp.
        mask = cv2.dilate(mask, np.ones((2, 2)))
    return rotate_and_shear(_worn(mask, rng), rng.normal(0, 35))


def office_stamp(rng: Generator) -> Pixels:
    font = pick(rng, lettering.PRINT)
    lines = [pick(rng, _STAMPS), f"{pick(rng, _MONTHS).upper()} {rng.integers(1, 29)} 2019", invented_name(rng)]
    rows = [
        fitted(trimmed(render_text(line, font, 40)), 220, rng.uniform(18, 42)) for line in lines[: rng.integers(1, 4)]
    ]
    mask = np.pad(np.vstack([np.pad(row, 7) for row in rows]), 4, constant_values=pick(rng, (0, 255, 255)))
    return rotate_and_shear(_worn(mask, rng), rng.normal(0, 9))


def name_stamp(rng: Generator, lines: list[str], font: str, size: float) -> Pixels:
    rows = [trimmed(render_text(line, font, size * rng.uniform(0.9, 1.3))) for line in lines]
    width = max(row.shape[1] for row in rows)
    spare = [width - row.shape[1] for row in rows]
    centred = [np.pad(row, ((2, 2), (gap // 2, gap - gap // 2))) for row, gap in zip(rows, spare, strict=True)]
    return rotate_and_shear(_worn(wobble(np.vstack(centred), rng, 6, 0.5), rng), rng.normal(0, 3))


def guilloche(rng: Generator, shape: tuple[int, int]) -> Pixels:
    """The interlaced waves or rosettes of security paper."""
    mask, angle = np.zeros(shape, np.uint8), np.linspace(0, 2 * np.pi, 500)
    waves, swing, gap = rng.integers(4, 26), log_uniform(rng, 6, 70), log_uniform(rng, 6, 26)
    middle, rosette, drift = rng.uniform(0, shape[::-1]), rng.random() < 0.4, pick(rng, (0.1, 0.4, 1.1, np.pi))
    for index, offset in enumerate(np.arange(0, shape[0], gap)):
        reach = offset + swing * np.sin(waves * angle + index * drift)
        ring = middle + reach[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
        curve = ring if rosette else np.column_stack([angle * shape[1] / (2 * np.pi), reach])
        cv2.polylines(mask, [(curve * 8).astype(np.int32)], False, 255, 1, cv2.LINE_AA, shift=3)
    return mask
