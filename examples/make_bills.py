"""Synthesise a gas bill to enrol, two more to read, and another issuer's bill in the same layout.

Prints the sample's field boxes. Needs Debian's fonts-liberation and fonts-dejavu-extra.
"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from inkmill.vision.boxes import round_and_clip
from inkmill.vision.imaging import resized
from inkmill_training.forms.synthesis.bills import HEIGHT, WIDTH, Bill, Issuer, degraded

GAS = Issuer(1, layout=1, name="Example Gas Company")
WATER = Issuer(2, layout=1, name="Sample Water Works")
SCALE = 0.75


def bill(issuer: Issuer, seed: int, payer_number: str, amount: str, due_date: str) -> Bill:
    values = {"payer_number": payer_number, "amount": amount, "due_date": due_date}
    made = issuer.bill(np.random.default_rng(seed), values=values)
    notice = "A synthesised sample. The issuer is fictitious."
    image = cv2.putText(made.image, notice, (130, HEIGHT - 45), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 0, 2, cv2.LINE_AA)
    return replace(made, image=image)


if __name__ == "__main__":
    (folder := Path(__file__).parent / "bills").mkdir(exist_ok=True)
    sample = bill(GAS, 0, "4410298375", "$84.20", "2026-01-15")
    cv2.imwrite(folder.parent / "gas-bill.png", resized(sample.image, SCALE), [cv2.IMWRITE_PNG_COMPRESSION, 9])
    for name, box in sample.boxes.items():
        print(f"--field {name}={','.join(map(str, round_and_clip(box * SCALE, (WIDTH, HEIGHT))))}")
    rng = np.random.default_rng(0)
    copies = {
        "gas-scan": degraded(bill(GAS, 1, "7203914568", "$1,312.75", "2026-02-16"), rng),
        "gas-photo": degraded(bill(GAS, 2, "5938271046", "$59.90", "2026-03-17"), rng, photo=True),
        "water-scan": degraded(bill(WATER, 3, "1846203957", "$31.05", "2026-02-02"), rng),
    }
    for name, copy in copies.items():
        cv2.imwrite(folder / f"{name}.jpg", resized(copy.image, SCALE), [cv2.IMWRITE_JPEG_QUALITY, 45])
