"""The searchable copy of a PDF is that PDF, with the right text."""

import io
import subprocess
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pikepdf
import pypdf
import pypdfium2 as pdfium
import pytest
from pikepdf import Dictionary, Name

import inkmill
from inkmill.decode import open_document
from inkmill.export.pdf.originals import Original, text_for_original
from inkmill.export.pdf.pages import failed_page, searchable_page
from inkmill.export.pdf.volume import write_volume
from inkmill.page import Page
from tests.export.support import blank_page, pdfium_hits, picture, print_page
from tests.inputs.pdf_samples import ROWS, edited, embedded, mismapped, typeset
from tests.inputs.samples import encoded, pdf, printed_page, scanned_pdf

TEXT = " ".join(ROWS)
SCAN = printed_page(TEXT)


def copy_of(*sources, pages=None):
    """One volume of all the pages of the sources, with the text of `pages` or with none."""
    pieces, given = [], iter(pages or ())
    for source in sources:
        document = open_document(source)
        for scan in map(document.scan, range(1, len(document) + 1)):
            page, key = next(given, None) or replace(blank_page("a", size=scan.size), status="ok"), len(pieces)
            if page.status == "failed":
                pieces += [Original(source, scan.index, failure=page.error), *failed_page(key, page)]
            else:
                pieces += (
                    text_for_original(source, key, page, scan)
                    if document.format == "PDF"
                    else searchable_page(key, page, scan)
                )
    write_volume(pieces, file := io.BytesIO(), "卷一", lambda source: nullcontext(io.BytesIO(source)))
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def pages(source):
        (path := tmp_path / "source.pdf").write_bytes(source)
        return list(inkmill.read(path, "print"))

    return pages


def copied_words(data):
    """What PDFium, Poppler and pypdf give."""
    poppler = subprocess.run(
        ["pdftotext", "-raw", "-", "-"], input=data, capture_output=True, check=True
    ).stdout.decode()
    texts = (
        pdfium.PdfDocument(data)[0].get_textpage().get_text_range(),
        poppler,
        pypdf.PdfReader(io.BytesIO(data)).pages[0].extract_text(),
    )
    return [text.split() for text in texts]


def looks(data, number=1):
    return open_document(data).scan(number).pixels(colour=True)


def furnished(document):
    first, second = document.pages
    document.docinfo.Title, document.docinfo.Author = "Ledger", "The keeper"
    document.Root.PageLabels = {"/Nums": [0, {"/S": Name.r}]}
    document.attachments["sums.csv"] = b"1,2"
    with document.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("Harvest", 1))
    link = Dictionary(Subtype=Name.Link, Rect=[0, 0, 9, 9], Dest=[second.obj, Name.Fit], Border=[0, 0, 0])
    first.Annots = list(
        map(
            document.make_indirect,
            [link, Dictionary(Subtype=Name.Text, Rect=[0, 9, 20, 29], Contents="Ask the carrier")],
        )
    )


@pytest.mark.parametrize("before", [0, 1])
def test_bookmarks_links_labels_notes_and_attachments_stay(before):
    source = edited(scanned_pdf(SCAN, pages=2), furnished)
    data = copy_of(*[encoded(picture(), "JPEG")] * before, source)
    copy = pypdf.PdfReader(io.BytesIO(data))
    assert [(item.title, copy.get_destination_page_number(item)) for item in copy.outline] == [("Harvest", before + 1)]
    assert copy.page_labels[before:] == ["i", "ii"]
    link, note = (each.get_object() for each in copy.pages[before]["/Annots"])
    assert (link["/Dest"][0], note["/Contents"]) == (copy.pages[-1].indirect_reference, "Ask the carrier")
    assert copy.attachments["sums.csv"] == [b"1,2"]
    assert (copy.metadata.title, copy.metadata.author) == (("卷一", None) if before else ("Ledger", "The keeper"))
    assert encoded(SCAN, "JPEG", quality=90) in data


@pytest.mark.parametrize(
    "source",
    [
        lambda: scanned_pdf(SCAN, "3 Tr " + typeset(["Tlie kceper 3,367"], 35, 163, 16)),
        lambda: embedded({"8": "3"}),
        lambda: mismapped({letter: chr(ord(letter) + 1) for letter in TEXT}),
        lambda: pdf(f"{typeset()} 1 g {typeset(['Pay 9,000 more'], y=40)}"),
        lambda: pdf(
            f"{typeset(ROWS[:2])} /Span <</ActualText (and paid nothing at all)>> BDC {typeset(ROWS[2:], y=120)} EMC"
        ),
        lambda: pdf(typeset()),
        lambda: copy_of(scanned_pdf(SCAN), pages=[replace(print_page(), width=1000, height=420)]),
    ],
    ids=["old OCR", "wrong digit", "cipher", "white", "replacement", "honest", "earlier copy"],
)
def test_copying_gives_the_right_text_only(read, source):
    data = copy_of(original := source(), pages=read(original))
    assert copied_words(data) == [TEXT.split()] * 3
    assert np.array_equal(looks(data), looks(original))


def test_honest_text_is_left_alone(read):
    copy = pikepdf.open(io.BytesIO(copy_of(source := pdf(typeset()), pages=read(source))))
    assert [stream.read_bytes() for stream in copy.pages[0].Contents] == [typeset().encode()]


def test_a_pipeline_that_reads_no_text_keeps_old_ocr_but_not_a_wrong_map():
    assert copied_words(copy_of(scanned_pdf(SCAN, "3 Tr " + typeset(["Old text"])))) == [["Old", "text"]] * 3
    assert copied_words(copy_of(embedded({"8": "3"}))) == [TEXT.split()] * 3


@pytest.mark.parametrize(("turn", "rotate"), [(0, 0), (90, 90), (90, 0), (180, 270)])
def test_words_lie_on_their_ink_on_a_turned_and_cropped_page(read, turn, rotate):
    image = SCAN.rotate(turn, expand=True)
    source = scanned_pdf(
        image,
        "0.5 0 0 0.5 9 9 cm q",
        page=f"/Rotate {rotate} /CropBox [10 15 {image.width / 2 - 5} {image.height / 2}]",
    )
    (page,) = read(source)
    shown = pdfium.PdfDocument(data := copy_of(source, pages=[page]))[0]
    assert np.abs(looks(data).astype(int) - np.rot90(looks(source), -page.rotation // 90)).mean() < 3
    text = shown.get_textpage()
    first, _ = text.search("barley").get_next()
    box = open_document(data).scan(1).box(text.get_charbox(first))
    assert np.abs(np.subtract(box[:2], next(word.box[:2] for word in page.regions if word.text == "barley"))).max() < 8


def test_an_owners_restrictions_stay(read):
    restricted = pikepdf.Encryption(owner="keeper", allow=pikepdf.Permissions(print_highres=False))
    source = edited(scanned_pdf(SCAN), lambda document: None, encryption=restricted)
    data = copy_of(source, pages=read(source))
    assert not pikepdf.open(io.BytesIO(data)).allow.print_highres
    assert len(pdfium_hits(pdfium.PdfDocument(data)[0], "3,867 sacks")) == 1


def test_a_failed_page_stays_and_says_why():
    source = scanned_pdf(SCAN, pages=2)
    copy = pikepdf.open(io.BytesIO(copy_of(source, pages=[None, Page("a", 2).failed("Too slow.")])))
    assert "/I" in copy.pages[1].Resources.XObject
    assert str(copy.pages[1].Annots[0].Contents).endswith("Too slow.")


def test_a_signed_file_keeps_its_looks_but_no_broken_signature(shared_data):
    source = (shared_data / "formats/signature_fields_signed.pdf").read_bytes()
    assert np.abs(looks(data := copy_of(source)).astype(int) - looks(source)).mean() < 1
    assert pdfium.raw.FPDF_GetSignatureCount(pdfium.PdfDocument(data)) == 0


def test_every_sample_looks_as_it_did_and_hardly_grows(shared_data):
    for path in sorted((shared_data / "formats").glob("*.pdf")):
        if path.name != "user_password.pdf":
            data = copy_of(source := path.read_bytes())
            before, after = (open_document(each).scan(1).pixels(500) for each in (source, data))
            assert np.abs(before.astype(int) - after).mean() < (1 if "signed" in path.name else 0.001), path.name
            assert len(data) < 1.3 * len(source) + 12_000, path.name
