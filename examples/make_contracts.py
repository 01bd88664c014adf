"""Synthesise one lease three times: signed by both parties, by one, and by neither. Needs Debian's fonts-liberation."""

import textwrap
from pathlib import Path

import numpy as np
from PIL import Image

from inkmill_training.signatures.synthesis import pen
from inkmill_training.signatures.synthesis.canvas import PageCanvas
from inkmill_training.signatures.synthesis.contracts import degraded

SHAPE, DPI, MARGIN, EM = (2200, 1700), 200, 190, 31
REGULAR, BOLD = "LiberationSerif-Regular", "LiberationSerif-Bold"
PARTIES = ("EXAMPLE PROPERTIES LLC", "SAMPLE BAKERY, INC.")
SIGNED_BY = {"signed": PARTIES, "partly-signed": PARTIES[:1], "unsigned": ()}
CLAUSES = (
    "This lease is made between Example Properties LLC (the Landlord) and Sample Bakery, Inc. (the Tenant).",
    "1. The Landlord lets the shop on the ground floor of 1 Example Street to the Tenant for three years.",
    "2. The Tenant shall pay a rent of $1,200 on the first day of each month.",
    "3. The Tenant shall keep the shop in good repair. The Landlord shall maintain the roof and the walls.",
    "4. Either party may end this lease by giving the other ninety days of notice in writing.",
    "The parties agree to these terms as of the dates below.",
)


def lease(signed_by: tuple[str, ...]) -> Image.Image:
    canvas, y = PageCanvas(np.full(SHAPE, 255, np.uint8)), 380
    canvas.print("LEASE AGREEMENT", 640, 260, BOLD, 44)
    for clause in CLAUSES:
        for line in textwrap.wrap(clause, 92):
            canvas.print(line, MARGIN, y, REGULAR, EM)
            y += 42
        y += 30
    for column, party in enumerate(PARTIES):
        signature_block(canvas, MARGIN + 720 * column, y + 120, party, party in signed_by)
    canvas.print("A synthesised sample. The parties and their signatures are fictitious.", 500, 2080, REGULAR, 24)
    scan = degraded(canvas.image, "scan", np.random.default_rng(0))
    return Image.fromarray(scan > 160)


def signature_block(canvas: PageCanvas, x: int, y: int, party: str, signed: bool) -> None:
    canvas.print(party, x, y, BOLD, EM)
    for label, baseline in (("By:", y + 140), ("Title:", y + 220), ("Date:", y + 300)):
        canvas.rule(canvas.print(label, x, baseline, REGULAR, EM), x + 590, baseline + 4, thickness=2)
    if signed:
        signature = pen.scribble(np.random.default_rng(3 + PARTIES.index(party)))
        canvas.add_ink(pen.fitted(signature, 330, 105), x + 110, y + 55)
        canvas.print("Director", x + 110, y + 215, REGULAR, EM)
        canvas.print("March 4, 2026", x + 110, y + 295, REGULAR, EM)


if __name__ == "__main__":
    (folder := Path(__file__).parent / "contracts").mkdir(exist_ok=True)
    for name, signed_by in SIGNED_BY.items():
        lease(signed_by).save(folder / f"{name}.pdf", resolution=DPI, creationDate=None, modDate=None)
