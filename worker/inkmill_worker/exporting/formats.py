"""The formats that results can be exported to."""

from enum import StrEnum


class Format(StrEnum):
    text = "text"
    alto = "alto"
    page = "page"
    hocr = "hocr"
    pdf = "pdf"
    csv = "csv"
    xlsx = "xlsx"

    @property
    def suffix(self) -> str:
        return {"text": ".txt", "alto": ".xml", "page": ".xml"}.get(self, f".{self}")

    @property
    def by_volume(self) -> bool:
        return self in (Format.text, Format.pdf)

    @property
    def is_sheet(self) -> bool:
        return self in (Format.csv, Format.xlsx)
