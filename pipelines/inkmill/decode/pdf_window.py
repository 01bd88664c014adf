"""A few pages of a long, remote PDF.

To find a page, PDFium reads the object of every page before it, and those lie all over the file. So it is shown the
file with an update appended, whose page tree has null in place of the pages that are not wanted.
"""

from __future__ import annotations

import re
from typing import IO, Any

import pikepdf

from inkmill.decode.pdf_structure import FileView, page_runs

PAGES = 128
_BEHIND = 16
"""A batch goes over its pages more than once."""


class Windows:
    def __init__(self, file: IO[bytes], size: int, structure: pikepdf.Pdf, pages: int, ending: bytes) -> None:
        """`ending` is what follows the file's last `startxref`."""
        self._file, self._size, self._structure, self._pages, self._ending = file, size, structure, pages, ending

    def around(self, index: int) -> tuple[Any, range]:
        """A file for PDFium and the pages that it has. With an irregular page tree, that is the whole file."""
        start = max(0, index - _BEHIND)
        window = range(start, min(start + PAGES, self._pages))
        try:
            return FileView(self._file, self._size, appended=self._update(window)), window
        except (ValueError, LookupError, TypeError, AttributeError, pikepdf.PdfError):
            return self._file, range(self._pages)

    def _update(self, window: range) -> bytes:
        trailer, root = self._structure.trailer, self._structure.Root.Pages
        kids = [b"null"] * self._pages
        runs = page_runs(root, self._pages, window)
        kids[window.start : window.stop] = [page for own, at in runs for page in _references(own)[at.start : at.stop]]
        tree = b"<<%b/Kids[%b]>>" % (_entries(root, set(root.keys()) - {"/Kids"}), b" ".join(kids))
        if "/Encrypt" in trailer and re.search(rb"\(|(?<!<)<(?!<)", tree):
            raise ValueError("Strings would have to be encrypted again.")
        number, generation = root.objgen
        body = b"\n%d %d obj\n%b\nendobj\n" % (number, generation, tree)
        xref = b"xref\n%d 1\n%010d %05d n \n" % (number, self._size + 1, generation)
        kept = _entries(trailer, {"/Root", "/Size", "/Encrypt", "/ID"})
        links = b"trailer\n<< /Prev %d %b>>\n" % (int(self._ending.split()[0]), kept)
        return body + xref + links + b"startxref\n%d\n%%%%EOF\n" % (self._size + len(body))


def _references(kids: pikepdf.Array) -> list[bytes]:
    """Taken from the array's source, since asking for a member would fetch it."""
    references = re.findall(rb"\d+ \d+ R", source := kids.unparse(resolved=True))
    if len(references) != len(kids) or b"<<" in source:
        raise ValueError("A page is no object of its own.")
    return references


def _entries(dictionary: Any, keys: set[str]) -> bytes:
    return pikepdf.Dictionary({key: dictionary[key] for key in keys if key in dictionary}).unparse()[2:-2]
