"""A volume as plain text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

from inkmill.errors import UsageError
from inkmill.export.collation import is_collated
from inkmill.export.running_text import paragraphs, passages_of
from inkmill.export.text import text_page
from inkmill.export.text_blocks import ExportPage
from inkmill_worker.corrections import edited_pages
from inkmill_worker.exporting.naming import Slot
from inkmill_worker.exporting.writers import Volume, VolumeWriter, write_text


class TextWriter(VolumeWriter):
    def check(self) -> None:
        if self.options.punctuate and self.options.indents:
            raise UsageError("--punctuate runs the columns together, so it cannot keep --indents. Choose one.")
        if self.options.punctuate and not any(map(is_collated, edited_pages(self.results))):
            raise UsageError(
                "--punctuate takes its marks from another text, and no page of this job has been collated with one. "
                "Run `inkmill collate DEST --text FILE` first."
            )

    def render(self, volume: Volume, pages: Sequence[tuple[Slot, ExportPage]]) -> Iterator[Any]:
        for _, page in pages:
            yield from passages_of(page) if self.options.punctuate else [text_page(page, self.options.indents)]

    def assemble(self, volume: Volume, pieces: Iterable[Any], file: IO[bytes]) -> None:
        if self.options.punctuate:
            write_text(paragraphs(pieces), file)
        else:
            file.writelines(pieces)
