import csv
import io
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest

from inkmill.errors import InkmillError
from inkmill.export import spreadsheets
from inkmill.export.report import EvidenceCell, Sheet
from inkmill.page import Page

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=A1", "  =A1", "＝A1"]
TEXTS = ["007", "1e5", "{=A1}", "http://example.org", "<r><t>a</t></r>", '甲方, "乙"\n𥙊']


def link(evidence):
    return evidence.name


def csv_rows(rows, columns=("a",)):
    spreadsheets.write_csv(Sheet("s", columns, rows), file := io.BytesIO(), link)
    assert file.getvalue().startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(file.getvalue().decode("utf-8-sig"), newline="")))


def workbook(tmp_path, *sheets):
    spreadsheets.write_xlsx(spreadsheets.within_limits(sheets), file := io.BytesIO(), link, tmp_path)
    with zipfile.ZipFile(file) as archive:
        assert not any(b"<f>" in archive.read(name) for name in archive.namelist())
    return openpyxl.load_workbook(file)


def test_no_text_in_csv_is_a_formula():
    rows = csv_rows([[text] for text in FORMULAS + TEXTS], ["=heading"])
    assert [cell for (cell,) in rows] == ["'=heading", *("'" + text for text in FORMULAS), *TEXTS]
    assert csv_rows([[-1, Decimal("-1E+3"), date(2027, 1, 2), None]])[1] == ["-1", "-1000", "2027-01-02", ""]


def test_text_in_xlsx_stays_text(tmp_path):
    sheet = workbook(tmp_path, Sheet("s", ["=a"], [[text] for text in [*FORMULAS, *TEXTS, "a\0\uffffb"]]))["s"]
    assert [cell.value for cell in sheet["A"]] == ["=a", *FORMULAS, *TEXTS, "a\ufffd\ufffdb"]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}


def test_values_keep_their_type_unless_excel_would_change_them(tmp_path):
    row = [3, Decimal("-12.50"), date(2027, 1, 2), 10**17 + 1, Decimal("1234567890123456.78"), date(1850, 1, 2)]
    sheet = workbook(tmp_path, Sheet("s", list("abcdef"), [row]))["s"]
    assert [cell.value for cell in sheet[2]] == [3, -12.5, datetime(2027, 1, 2), *map(str, row[3:])]


def test_a_cell_that_is_too_long_says_that_it_was_cut(tmp_path):
    rows = [["𥙊" * 20_000], ["a" * spreadsheets.MAX_CELL_LENGTH]]
    cut, whole = (cell.value for cell in workbook(tmp_path, Sheet("s", ["a"], rows))["s"]["A"][1:])
    assert len(cut.encode("utf-16-le")) // 2 <= spreadsheets.MAX_CELL_LENGTH
    assert cut.endswith("𥙊 [cut: too long for a cell]")
    assert [[cut], [whole]] == csv_rows(rows)[1:] == [[cut], rows[1]]


@pytest.mark.parametrize(("length", "names"), [(0, ["s"]), (3, ["s"]), (4, ["s", "s-2"]), (7, ["s", "s-2", "s-3"])])
def test_a_long_sheet_goes_on_in_another(tmp_path, monkeypatch, length, names):
    monkeypatch.setattr(spreadsheets, "MAX_ROWS", 4)
    book = workbook(tmp_path, Sheet("s", ["a"], ([number] for number in range(length))))
    assert book.sheetnames == names
    assert all(sheet["A1"].value == "a" and sheet.max_row <= 4 for sheet in book)
    assert [cell.value for sheet in book for cell in sheet["A"][1:]] == list(range(length))


def test_links_past_the_limit_are_text(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheets, "MAX_LINKS", 1)
    cells = workbook(tmp_path, Sheet("s", ["a"], [[EvidenceCell(Page("a", 1), "x.jpg")]] * 2))["s"]["A"][1:]
    assert [(cell.value, bool(cell.hyperlink)) for cell in cells] == [("x.jpg", True), ("x.jpg", False)]


def test_too_many_columns_are_refused(tmp_path):
    with pytest.raises(InkmillError, match="16,384"):
        workbook(tmp_path, Sheet("s", ["a"] * 16_385, []))
