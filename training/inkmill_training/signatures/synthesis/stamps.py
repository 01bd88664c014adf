"""What signing services and PDF programs put in a place. Each is a small page of its own, with its words."""

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Pixels
from inkmill_training.signatures.synthesis import lettering, pen
from inkmill_training.signatures.synthesis.canvas import PageCanvas
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import invented_name, random_string

_SANS = ("LiberationSans-Regular", "LiberationSans-Bold", "Carlito-Regular")


def framed(rng: Generator, signature: Pixels | None) -> PageCanvas:
    """A service's bracket and small print, about a signature or about nothing."""
    height, width = int(rng.integers(46, 70)), int(rng.integers(170, 340))
    canvas = PageCanvas(np.full((height + 34, 380), 255, np.uint8))
    top, bottom = 11, height + 22
    bracket = np.array([[36, top], [14, top], [5, top + 9], [5, bottom - 9], [14, bottom], [36, bottom]])
    if rng.random() < 0.85:
        cv2.polylines(canvas.image, [bracket], False, int(rng.integers(130)), int(rng.integers(2, 4)), cv2.LINE_AA)
    else:
        canvas.frame(4, 1, width + 36, bottom + 10)
    opening = pick(rng, ("DocuSigned by:", "DocuSigned by:", "Signed by:", "Signé par :", "E-signed by:"))
    canvas.print(opening, 40, top + 5, pick(rng, _SANS), rng.uniform(14, 17))
    canvas.print(random_string(rng, "0123456789ABCDEF", 15) + "...", 40, bottom + 5, _SANS[0], rng.uniform(12, 15))
    if signature is not None:
        scale = min(height * rng.uniform(0.45, 1.05) / len(signature), width / signature.shape[1])
        signature = pen.fitted(signature, signature.shape[1] * scale, len(signature) * scale)
        canvas.add_ink(signature, rng.uniform(16, 36), 18 + (height - len(signature)) / 2)
    return canvas


def dated(rng: Generator, signature: Pixels) -> PageCanvas:
    """A signature over a thin rule, with the signer and the time in small print."""
    canvas = PageCanvas(np.full((92, 420), 255, np.uint8))
    scale = min(rng.uniform(40, 66) / len(signature), 340 / signature.shape[1])
    signature = pen.fitted(signature, signature.shape[1] * scale, len(signature) * scale)
    canvas.add_ink(signature, 4, 70 - len(signature))
    end = canvas.print(f"{invented_name(rng)} (May {rng.integers(1, 29)}, 2021 14:02 EDT)", 2, 84, _SANS[2], 15)
    canvas.rule(2, end, 69)
    return canvas


def certificate(rng: Generator) -> PageCanvas:
    """The look of a digital signature: the name in large type, and `Digitally signed by` in small."""
    name, font = invented_name(rng), pick(rng, (*_SANS, _SANS[2], lettering.PRINT[0]))
    name = pick(rng, (name, name.upper()))
    canvas, end = PageCanvas(np.full((130, 720), 255, np.uint8)), 0.0
    large, small = rng.uniform(30, 46), rng.uniform(13, 24)
    rows = pick(rng, ([name], name.rsplit(" ", 1), name.rsplit(" ", 1), name.rsplit(" ", 1), []))
    for index, row in enumerate(rows):
        end = max(end, canvas.print(row, 2, 72 + large * (1.15 * index - 0.55 * (len(rows) - 1)), font, large))
    if rng.random() < 0.4:
        canvas.add_ink(pen.fitted(pen.monogram(rng), 90, 90), end - 45, 15, rng.uniform(0.08, 0.25))
    lines = pick(
        rng, (["Digitally signed by", name], [f"Digitally signed by {name}"], ["Digitally signed", f"by {name}"])
    )
    lines += pick(rng, ([], [], [f"DN: cn={name}, o=Office,", "ou=Legal, c=US"]))
    lines += pick(rng, (["Date: 2021.05.04", "14:02:51 -04'00'"], ["Date: 2021.05.04 14:02:51 -04'00'"]))
    small = min(small, 100 / len(lines))
    for index, line in enumerate(lines):
        canvas.print(line, end + 4, 66 + 1.2 * small * (index + 0.8 - len(lines) / 2), font, small)
    return canvas
