"""The formats that results can be exported to. A new one is a writer and a row."""

from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from inkmill.errors import UsageError

IMAGES = "images"


class ExportFormat(NamedTuple):
    name: str
    description: str
    scope: Literal["page", "volume", "job"]
    """What one file holds."""
    suffix: str
    writer: str
    """For a page, a function from `ExportPage` to bytes. For a volume, a `VolumeWriter`. For a job, a function that
    takes `Results`, the output's `Store` and a scratch folder, and yields each file's name and a function to write it.
    """
    options: tuple[str, ...] = ()
    """The fields of `Options` that it takes."""
    holds_scans: bool = False
    """A run would take what it writes for input."""

    @property
    def is_package(self) -> bool:
        """Each volume is a folder, with its scans in `IMAGES`."""
        return self.suffix.startswith("/")

    def load(self) -> Any:
        return resolve_name(self.writer)


class Options(NamedTuple):
    shrink: bool = False
    indents: bool = False
    punctuate: bool = False
    base_url: str | None = None


_PAGES, _JOBS = "inkmill.export", "inkmill_worker.exporting.writers"
FORMATS = {
    format.name: format
    for format in (
        ExportFormat("text", "plain text", "volume", ".txt", f"{_JOBS}.text:TextWriter", ("indents", "punctuate")),
        ExportFormat("alto", "ALTO XML", "page", ".xml", f"{_PAGES}.alto:alto_page"),
        ExportFormat("page", "PAGE XML", "page", ".xml", f"{_PAGES}.page_xml:page_xml_page"),
        ExportFormat("hocr", "hOCR", "page", ".hocr", f"{_PAGES}.hocr:hocr_page"),
        ExportFormat(
            "pdf", "a searchable PDF", "volume", ".pdf", f"{_JOBS}.pdf:PdfWriter", ("shrink",), holds_scans=True
        ),
        ExportFormat("csv", "CSV sheets", "job", ".csv", f"{_JOBS}.sheets:csv_files"),
        ExportFormat("xlsx", "an Excel workbook", "job", ".xlsx", f"{_JOBS}.sheets:xlsx_files"),
        ExportFormat("tei", "a TEI edition", "volume", ".xml", f"{_JOBS}.tei:TeiWriter"),
        ExportFormat(
            "iiif",
            "a IIIF manifest",
            "volume",
            "/manifest.json",
            f"{_JOBS}.iiif:IiifWriter",
            ("base_url",),
            holds_scans=True,
        ),
        ExportFormat("mets", "a METS package", "volume", "/mets.xml", f"{_JOBS}.mets:MetsWriter", holds_scans=True),
    )
}


def format_named(name: str, options: Options) -> ExportFormat:
    """Refuses an option that the format does not take."""
    if name not in FORMATS:
        raise UsageError(f"There is no format {name!r}. Choose from {', '.join(FORMATS)}.")
    for option, value in options._asdict().items():
        if value and option not in FORMATS[name].options:
            takers = " or ".join(format.name for format in FORMATS.values() if option in format.options)
            raise UsageError(f"--{option.replace('_', '-')} is only for --format {takers}.")
    return FORMATS[name]
