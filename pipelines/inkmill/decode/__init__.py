"""Files in, upright 8-bit pages out. A format's library is imported when a file first needs it."""

from inkmill.decode.document import MAX_PAGES, MAX_PIXELS, Document, Scan, TextLayer
from inkmill.decode.formats import SUFFIXES, format_of, open_document

__all__ = ["MAX_PAGES", "MAX_PIXELS", "SUFFIXES", "Document", "Scan", "TextLayer", "format_of", "open_document"]
