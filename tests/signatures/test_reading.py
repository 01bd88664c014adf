"""The opening, the blocks, the margins and the audit trail, from words alone."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.nets.models import Models
from inkmill.ocr.engines import choose_ocr
from inkmill.signatures.audit_trail import audit_trail_in
from inkmill.signatures.notes import announcement_in
from inkmill.signatures.pagination import gaps_in, page_numbers_in
from inkmill.signatures.parties import Party, parties_in, party_meant
from inkmill.signatures.places.phrases import Phrase
from inkmill.signatures.signers import read_blocks, signer_of
from inkmill.signatures.stamps import stamp_on

OCR = choose_ocr(Models())


def phrase(text, x=150, y=1570, height=20):
    return Phrase(text, np.array([x, y, x + 10 * len(text), y + height], float), 1.0, [])


@pytest.mark.parametrize(
    ("opening", "parties"),
    [
        (
            "This Lease is made between Alder Works LLC (the Landlord) and Birch Supply, Inc. (the Tenant). 1. Rent",
            ["Alder Works LLC (Landlord)", "Birch Supply, Inc. (Tenant)"],
        ),
        (
            "AGREEMENT BETWEEN THE TOWN OF ELM AND ALDER INC. THIS AGREEMENT is entered into by and between the "
            "Town of Elm, a body corporate and politic, hereinafter referred to as “OWNER”, and Alder Parks and "
            "Gardens, Inc., of 1 Oak St., hereinafter called the Contractor. WHEREAS the Town and the State agree",
            ["Town of Elm (OWNER)", "Alder Parks and Gardens, Inc. (Contractor)"],
        ),
        (
            'This Agreement is by and among Alder Corp., an Ohio corporation ("Parent"), Birch LLC, a subsidiary of '
            'Parent ("Buyer"), and Ann Orel ("Seller"). Buyer and Seller agree',
            ["Alder Corp. (Parent)", "Birch LLC (Buyer)", "Ann Orel (Seller)"],
        ),
        (
            'THIS DEED is dated 4 May 2026 PARTIES: (1) ALDER LIMITED of 1 Oak Road (the "Lender"); and (2) BO TARN of '
            '2 Elm Road (the "Borrower"). BACKGROUND',
            ["ALDER LIMITED (Lender)", "BO TARN (Borrower)"],
        ),
        (
            "This Contract is between Alder Inc. and Birch Supply LLC. It starts today.",
            ["Alder Inc.", "Birch Supply LLC."],
        ),
        (
            'This Agreement is between Alder Inc. ("Alder") and the person named below ("Customer").',
            ["Alder Inc.", "Customer"],
        ),
        (
            "Mietvertrag zwischen der Erle GmbH (Vermieter) und Ann Orel (Mieter).",
            ["Erle GmbH (Vermieter)", "Ann Orel (Mieter)"],
        ),
        ("租赁合同 甲方：赤杨有限公司 乙方：", ["赤杨有限公司 (甲方)", "乙方"]),
        ("Under this agreement, deliveries arrive between Monday and Friday.", []),
        ("This is the entire agreement between the parties, and Section 4 survives it.", []),
    ],
)
def test_the_opening_names_the_parties(opening, parties):
    assert [party.described() for party in parties_in(opening)] == parties


@pytest.mark.parametrize(
    ("line", "index"),
    [
        ("ELMWOOD POLICE DEPARTMENT", 0),
        ("City Manager", 0),
        ("ALDER WORKS, L.L.C.", 1),
        ("ALDFR WORKS", 1),
        ("COMPANY:", 1),
        ("City of Oakdale", None),
        ("Birch Trading Company", None),
    ],
)
def test_a_line_of_a_block_means_one_party(line, index):
    assert party_meant(line, [Party("City of Elmwood", ["City"]), Party("Alder Works LLC", ["Company"])])[1] == index


def blocks_of(layout, parties=()):
    """Two columns parted by `|`. `@` is a place."""
    cells = [
        (text, 150 + 550 * column, 400 + 32 * number)
        for number, row in enumerate(layout.strip("\n").splitlines())
        for column, text in enumerate(map(str.strip, row.split("|")))
    ]
    places = [[x + 10 * text.index("@"), y - 24, x + 400, y + 22] for text, x, y in cells if "@" in text]
    phrases = [phrase(text.strip("@ "), x, y) for text, x, y in cells if text.strip("@ ")]
    return read_blocks(np.array(places, float), phrases, parties)


def test_each_block_gives_its_party_role_and_signer():
    blocks = blocks_of("""
        IN WITNESS WHEREOF the parties have signed this agreement.
        ATTEST:              | TOWN OF ELM
                             |
        @                    | By: @
        Ann Orel, Town Clerk | Bo Tarn, Mayor
                             |
        Approved as to form: |
                             |
        @                    | By: @
        Town Attorney        | Cy Wren, Town Manager
                             |
                             | CONTRACTOR:
                             | ALDER PARKS AND
                             | GARDENS, INC.
                             |
                             | By: @
                             | Name: Di Vale
                             | Title: President
                             | Date: May 4, 2026
        """)
    assert [(block.role, block.party) for block in blocks] == [
        ("witness", "Ann Orel, Town Clerk"),
        ("party", "TOWN OF ELM"),
        ("approval", "Town Attorney"),
        ("party", "TOWN OF ELM"),
        ("party", "ALDER PARKS AND GARDENS, INC. (CONTRACTOR)"),
    ]
    assert signer_of(blocks[-1]) == {"name": "Di Vale", "title": "President", "date": "May 4, 2026"}
    assert blocks[3].view[1] <= 432


def test_a_telephone_number_is_no_date():
    (block,) = blocks_of("By: @\nTel. 05550142")
    assert signer_of(block)["date"] is None


def test_a_term_or_a_name_under_the_place_leads_to_the_party_of_the_opening():
    parties = [Party("Alder Works LLC", ["Landlord"]), Party("Birch Supply, Inc.", ["Tenant"])]
    blocks = blocks_of("@ | @\nLandlord | Bo Tarn\n | President\n | Birch Supply, Inc.", parties)
    assert [block.party for block in blocks] == ["Alder Works LLC (Landlord)", "Birch Supply, Inc. (Tenant)"]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        *((text, [[3, 8]]) for text in ("Page 3 of 8", "Lease - page 3/8", "3 / 8", "Seite 3 von 8", "第3页 共8页")),
        *((text, [[3, 0]]) for text in ("- 3 -", "Page 3", "3 | Page")),
        *((text, []) for text in ("Revised 3/8/2024", "Page 9 of 8", "see Section 3 of 8 above", "3/8 inch")),
    ],
)
def test_page_numbers(text, numbers):
    assert page_numbers_in([phrase(text)], 1650) == numbers


@settings(derandomize=True, deadline=None)
@given(st.integers(2, 12), st.data())
def test_a_lost_page_is_found_and_an_illegible_number_is_not_one(total, data):
    numbers = [[[number, total]] for number in range(1, total + 1)]
    lost, exhibit = data.draw(st.integers(0, total - 1)), [[[1, 20]], [[2, 20]]]
    assert not list(gaps_in([[], *numbers[:lost], [], *numbers[lost + 1 :]], None))
    gap = next(gaps_in([*numbers[:lost], *numbers[lost + 1 :], *exhibit], None))
    assert (gap.first, gap.last) == (lost + 1, lost + 1)


@pytest.mark.parametrize(
    ("numbers", "missing"),
    [([1, 2, 4, 5], [3]), ([1, 2, 8, 4, 5], []), ([1, 2, 3, 1, 2], []), ([1, 2, None, 4], []), ([1, 7], [])],
)
def test_numbers_without_a_total_show_a_gap_only_in_a_run(numbers, missing):
    assert [gap.first for gap in gaps_in([[[number, 0]] if number else [] for number in numbers], 0)] == missing


def test_a_whole_contract_from_a_bundle_lacks_no_page():
    numbers = [[[number, 200]] for number in (41, 42, 43)]
    assert not list(gaps_in(numbers, 0))
    assert list(gaps_in(numbers, None))


@pytest.mark.parametrize(
    ("text", "announces"),
    [
        ("[Signature page follows]", True),
        ("SIGNATURES APPEAR ON THE FOLLOWING PAGE", True),
        ("(Remainder of page intentionally left blank; signature pages to follow.)", True),
        ("Signatures on next page.", True),
        ("IN WITNESS WHEREOF, the parties have signed.", True),
        ("[Signature page to the Lease]", False),
        ("the buyer named on the signature page that follows shall pay", False),
    ],
)
def test_words_that_promise_signatures(text, announces):
    assert bool(announcement_in([phrase(text)])) == announces


def stamped(word, angle, size, grey, framed=False):
    page, stamp = np.full((2, 1650, 1275), 255, np.uint8)
    for y in range(200, 1500, 34):
        cv2.putText(
            page, "The tenant shall keep the shop in good repair, or the lease is void.", (150, y), 0, 0.8, 0, 1
        )
    (width, height), _ = cv2.getTextSize(word, 0, size, 3 * size)
    x, y = 640 - width // 2, 800
    cv2.putText(stamp, word, (x, y), 0, size, grey, 3 * size)
    if framed:
        cv2.rectangle(stamp, (x - 25, y - height - 25), (x + width + 25, y + 25), grey, 6)
    turned = cv2.warpAffine(stamp, cv2.getRotationMatrix2D((640, 800), angle, 1), (1275, 1650), borderValue=255)
    return np.minimum(page, turned)


@pytest.mark.parametrize("word", ["VOID", "CANCELLED", "DRAFT", "COPY", "RECEIVED"])
@pytest.mark.parametrize("looks", [(0, 6, 200), (45, 5, 170), (-20, 3, 80, True), (90, 4, 120)], ids=str)
def test_a_stamp_is_read_over_print_at_any_angle(word, looks):
    assert stamp_on(stamped(word, *looks), [], OCR) == (None if word in ("COPY", "RECEIVED") else word)


@pytest.mark.parametrize(
    ("text", "stamp"), [("VOID", "VOID"), ("VOID.", None), ("7. VOID TERMS", None), ("Draft", None)]
)
def test_small_print_is_a_stamp_only_alone(text, stamp):
    assert stamp_on(np.full((99, 99), 255, np.uint8), [phrase(text)], OCR) == stamp


@pytest.mark.parametrize(
    ("text", "failure"),
    [
        (
            "Final Audit Report\t2026-05-04\nStatus:\tSigned\nTransaction ID:\tX\n"
            "Document emailed to Ann Orel (ann@example.com) for signature\n"
            "Document e-signed by Ann Orel (ann@example.com)\n"
            "Document emailed to Bo Tarn (bo@example.com) for signature",
            None,
        ),
        (
            "Certificate Of Completion\nEnvelope Id: 1\tStatus: Sent\nSigner Events\tSignature\tTimestamp\n"
            "Ann Orel\tSent: 5/4/2026 1:00:00\nann@example.com\tSigned: 5/4/2026 2:00:00\n"
            "Bo Tarn\tSent: 5/4/2026 2:00:01\n"
            "Carbon Copy Events\tStatus\tTimestamp\nCy Wren\tSent: 5/4/2026 2:00:02",
            "Status: Sent",
        ),
        (
            "Audit trail\nDocument ID\t1\nStatus\tPending signature\n"
            "05 / 04 / 2026\tSent for signature to Ann Orel (ann@example.com) and Bo\nTarn (bo@example.com) from x\n"
            "05 / 04 / 2026\tSigned by Ann Orel (ann@example.com)",
            "Status Pending",
        ),
    ],
    ids=["adobe", "docusign", "dropbox"],
)
def test_an_audit_trail_tells_who_was_asked_and_who_signed(text, failure):
    expected = {"asked": ["Ann Orel", "Bo Tarn"], "signed": ["Ann Orel"], "excused": [], "failure": failure}
    assert audit_trail_in(text) == expected


def test_a_builders_certificate_is_no_audit_trail():
    assert audit_trail_in("Certificate of Completion\nThe works were completed.\nSigned by Ann Orel") is None
