"""A portfolio's files are read as an archive's."""

import zipfile

import pikepdf
import pyarrow.parquet as pq
import pytest

from inkmill_worker.job.model import JobRequest
from inkmill_worker.runners.embedded import run_local
from inkmill_worker.sources import Skipped, list_sources, portfolios
from inkmill_worker.store import open_store
from tests.inputs.pdf_samples import edited, portfolio, typeset
from tests.inputs.samples import encoded, marked, pdf, widths

LETTER, PHOTO = pdf(typeset(["Weir"]), (72, 200)), encoded(marked(), "PNG")
NESTED = portfolio({"10.pdf": LETTER, "2.png": PHOTO, "inner.pdf": portfolio({"../a": LETTER}), "notes.txt": b"x"})
FILES = [("case.pdf/2.png", 120), ("case.pdf/10.pdf", 300), ("case.pdf/inner.pdf/a", 300)]


@pytest.mark.parametrize(
    "options",
    [{}, {"object_stream_mode": pikepdf.ObjectStreamMode.generate, "encryption": pikepdf.Encryption(owner="x")}],
)
def test_its_files_are_documents(tmp_path, options):
    (tmp_path / "case.pdf").write_bytes(edited(NESTED, lambda document: None, **options))
    assert widths(tmp_path) == widths(tmp_path / "case.pdf") == FILES
    assert Skipped("case.pdf/notes.txt", "not a scan") in list(list_sources([tmp_path]))


def test_it_may_lie_in_an_archive_in_s3(tmp_path, s3):
    with zipfile.ZipFile(tmp_path / "box.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("case.pdf", NESTED)
    open_store(s3).write("box.zip", (tmp_path / "box.zip").read_bytes())
    assert widths(s3) == [(f"box.zip/{name}", width) for name, width in FILES]


def test_what_cannot_be_read_fails_alone(tmp_path):
    def lose(document):
        document.attachments["b.pdf"].get_file().obj.write(bytes(50), filter=pikepdf.Name.FlateDecode)

    deep = LETTER
    for _ in range(portfolios.MAX_DEPTH + 1):
        deep = portfolio({"p.pdf": deep})
    (tmp_path / "1.pdf").write_bytes(edited(portfolio({"a.pdf": LETTER, "b.pdf": LETTER}), lose))
    (tmp_path / "2.pdf").write_bytes(portfolio({"sums.xlsx": b"PK\3\4"}))
    (tmp_path / "3.pdf").write_bytes(deep)
    whole, *causes = (found for _, found in widths(tmp_path))
    assert whole == 300
    assert all(word in cause for word, cause in zip(["damaged", "none of its files", "nested"], causes, strict=True))


def test_an_attachment_does_not_make_a_portfolio(tmp_path):
    (tmp_path / "a.pdf").write_bytes(edited(NESTED, lambda document: document.Root.__delitem__("/Collection")))
    assert widths(tmp_path) == [("a.pdf", 1250)]


def test_a_rerun_opens_no_pdf_that_it_has_read(tmp_path, monkeypatch):
    (source := tmp_path / "scans").mkdir()
    (source / "a.pdf").write_bytes(LETTER)
    (source / "b.pdf").write_bytes(portfolio({"c.pdf": LETTER}))
    run_local(request := JobRequest("print", [str(source)], str(tmp_path / "out"), workers=1))
    opened, files_of = [], portfolios._files_of
    monkeypatch.setattr(
        portfolios, "_files_of", lambda entry, *rest: opened.append(entry.document) or files_of(entry, *rest)
    )
    run_local(request)
    assert "a.pdf" not in opened
    rows = pq.read_table(tmp_path / "out/pages", columns=["document", "text"]).to_pylist()
    assert rows == [{"document": name, "text": "Weir"} for name in ("a.pdf", "b.pdf/c.pdf")]
