"""Blocks as contracts really set them. Each is typed in two columns; a rule marked `@` is a place to sign."""

import cv2
import pytest

from inkmill.decode import open_document
from tests.signatures.drafts import judged, typeset

RULE = "_" * 26
LAYOUTS = {
    "witnesses beside a company": """
        WITNESSES:|ALDER WORKS LLC
        |
        @|By: @
        Print Name: #|Print Name: #
        |Title: #
        @|
        Print Name: #|Date: #
        """,
    "witnesses over their printed names": """
        Signed, sealed and delivered|
        in the presence of:|ATTEST:
        |
        @|@
        |Secretary
        #|
        [Witness print/type name]|(CORPORATE SEAL)
        """,
    "a council": """
        ATTEST:|TOWN OF BIRCH
        |
        @|By: @
        Ann Orel, Town Clerk|      Bo Tarn, Mayor
        |
        |____ day of ______________, 2024
        Approved as to form and|
        legal sufficiency:|
        |
        @|
        Town Attorney|
        """,
    "a notary": """
        STATE OF ______________
        COUNTY OF ______________
        |
        The foregoing instrument was acknowledged before me this ____ day of ______________, 2024, by
        #, as # of
        #, a corporation, who is personally known to me or who has produced
        # as identification.
        |
        (SEAL)|@
        |Notary Public, State of Ohio
        |
        |#
        |Name of Notary Typed, Printed or Stamped
        |
        My Commission Expires:|#
        |Commission Number
        """,
    "a deed": """
        EXECUTED as a deed by|
        ALDER WORKS LIMITED|@
        acting by a director|Director
        |
        Witness signature: @|
        Witness name: #|
        Address: #|
        #|
        Occupation: #|
        """,
    "notices": """
        If to the Buyer:|#
        |#
        |Attention: #
        |
        With a copy to:|#
        |#
        Amount due|#
        Prepared by: #|
        """,
    "an audit trail": """
        Signer Events|Signature
        Ann Orel|Signed: 5/4/2021 10:02 AM
        |Signature Adoption: Drawn on Device
        |
        Witness Events|Signature
        Notary Events|Signature
        """,
    "a company that acts through another": """
        ALDER WORKS L.P.|
        By: Alder Holdings LLC|
        Its: General Partner|
        |
        |
        |
        By: @|
        """,
    "a lease": """
        Tenant: @|Date: #
        |
        Tenant: @|Date: #
        |
        @|#
        Landlord|Date
        """,
    "names before the signature": """
        Company: #|Company: #
        Name: #|Name: #
        |
        Sign: @|Sign: @
        Date: #|Date: #
        """,
}


def lines_of(layout):
    rows = [row[8:].replace("@", RULE).replace("#", RULE) for row in layout.splitlines()[1:-1]]
    return [
        (72 + 260 * column, 200 + 15 * number, text)
        for number, row in enumerate(rows)
        for column, text in enumerate(row.split("|"))
        if text
    ]


@pytest.mark.parametrize("scanned", [False, True], ids=["text", "scan"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_only_the_lines_for_signatures_are_places(tmp_path, name, scanned):
    path = typeset(tmp_path / "a.pdf", lines_of(LAYOUTS[name]))
    if scanned:
        with open_document(path) as document:
            cv2.imwrite(str(path := tmp_path / "a.png"), document.scan(1).pixels(2200))
    places = [(place.label, place.text, place.details["party"]) for place in judged(path)[1]]
    assert [state for state, *_ in places] == ["empty"] * LAYOUTS[name].count("@"), places
