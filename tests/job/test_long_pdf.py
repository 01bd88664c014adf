import io
import random

import pypdf
import pytest
from pypdf.generic import ArrayObject, DecodedStreamObject, DictionaryObject, NameObject, NumberObject

from inkmill.decode import open_document
from inkmill_worker.store import open_store
from inkmill_worker.store.s3 import S3Store

PAGES = 600


def long_pdf(branching, locked):
    """Page n is n points wide, and is followed by 20 kB as if by its image."""
    writer, filler = pypdf.PdfWriter(), random.Random(0).randbytes(20_000)
    for number in range(1, PAGES + 1):
        writer.add_blank_page(number, 72)
        (stream := DecodedStreamObject()).set_data(filler)
        writer._add_object(stream)
    root = writer.root_object["/Pages"]
    if branching:
        kids = [ArrayObject(root["/Kids"][start : start + branching]) for start in range(0, PAGES, branching)]
        nodes = [{"/Type": NameObject("/Pages"), "/Kids": some, "/Count": NumberObject(len(some))} for some in kids]
        nodes = [DictionaryObject({NameObject(key): value for key, value in node.items()}) for node in nodes]
        root[NameObject("/Kids")] = ArrayObject(map(writer._add_object, nodes))
    if locked:
        writer.encrypt("", "owner", algorithm="AES-128")
    writer.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(("branching", "locked"), [(0, False), (7, False), (0, True)])
def test_late_pages_are_read_without_fetching_the_earlier_ones(s3, monkeypatch, branching, locked):
    store, fetched, read = open_store(s3), [], S3Store.read
    store.write("book.pdf", book := long_pdf(branching, locked))
    monkeypatch.setattr(S3Store, "read", lambda *arguments: fetched.append(read(*arguments)) or fetched[-1])

    with open_document(store.open("book.pdf")) as document:
        assert document.scan(580).size == (round(580 * 300 / 72), 300)
        assert sum(map(len, fetched)) < len(book) / 3
        numbers = [600, 3, 300, *range(280, 420)]
        assert [document.scan(number).size[0] for number in numbers] == [round(number * 300 / 72) for number in numbers]
