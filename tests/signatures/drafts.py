"""Small contracts for the tests."""

import io

import cv2
import numpy as np
from pypdf import PdfWriter
from pypdf.generic import (
    ArrayObject,
    ByteStringObject,
    DecodedStreamObject,
    DictionaryObject,
    NameObject,
    NumberObject,
    TextStringObject,
)

import inkmill
from inkmill.pipeline import load_pipeline
from inkmill_training.signatures.synthesis import pen
from inkmill_training.signatures.synthesis.contracts import ContractGenerator

SIGNATURE = pen.scribble(np.random.default_rng(2))


def scanned(path, *fillings, style="labels_before", condition="clean", seed=1):
    """Write a signature page whose places hold `fillings` in turn; any further place is signed."""
    queue = iter(fillings)
    drafter = ContractGenerator(np.random.default_rng(seed), [SIGNATURE], filling=lambda: next(queue, "signature"))
    contract = drafter.contract(style, condition, body_pages=0)
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), contract.pages[0])
    return contract


def judged(path, **options):
    """The verdict on a file, and its places."""
    pages = list(inkmill.read(path, "signatures", **options))
    places = [region for page in pages for region in page.regions if region.kind == "signature_field"]
    return load_pipeline("signatures", **options).judge(pages), places


def _object(value):
    if isinstance(value, dict):
        return DictionaryObject({NameObject(f"/{key}"): _object(each) for key, each in value.items()})
    if isinstance(value, list):
        return ArrayObject(map(_object, value))
    if type(value) is str:
        return NameObject(value) if value.startswith("/") else TextStringObject(value)
    return {int: NumberObject, bytes: ByteStringObject}.get(type(value), lambda same: same)(value)


def typeset(path, lines, fields=(), password=None):
    """A born-digital page of `lines` (x, y from the top, text), with signature `fields` given as plain values."""
    pdf = PdfWriter()
    page, stream = pdf.add_blank_page(612, 792), DecodedStreamObject()
    stream.set_data(
        "".join(f"BT /F 11 Tf {x} {792 - y} Td <{text.encode().hex()}> Tj ET\n" for x, y, text in lines).encode()
    )
    page.replace_contents(stream)
    font = {"Type": "/Font", "Subtype": "/Type1", "BaseFont": "/Helvetica", "Encoding": "/WinAnsiEncoding"}
    page.update(_object({"Resources": {"Font": {"F": font}}}))
    if fields:
        widgets = [pdf._add_object(_object({"Subtype": "/Widget", "FT": "/Sig", "F": 4} | field)) for field in fields]
        page.update(_object({"Annots": widgets}))
        pdf.root_object.update(_object({"AcroForm": {"Fields": widgets}}))
    if password:
        pdf.encrypt(password)
    data = io.BytesIO()
    pdf.write(data)
    path.write_bytes(data.getvalue())
    return path


def two_columns(left="", right=""):
    """Two parties' blocks, with text typed on their rules."""
    lines = [(72, 120, "The parties have signed this agreement on the dates that stand beneath their names.")]
    for x, party, typed in ((72, "ALDER WORKS LLC", left), (330, "BIRCH SUPPLY, INC.", right)):
        lines += [(x, 200, party), (x, 250, "By:" + "_" * 28), *[(x + 24, 247, typed)] * bool(typed)]
        lines += [(x, 275 + 25 * row, f"{label} " + "_" * 25) for row, label in enumerate(("Name:", "Title:", "Date:"))]
    return lines
