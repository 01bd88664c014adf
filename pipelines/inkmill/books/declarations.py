"""What the rest of inkmill knows of the books pipeline."""

from inkmill.declarations import Declarations


class BooksDeclarations(Declarations):
    description = "ancient Chinese books"
    unit_kind = "glyph"
    editing = "characters"
    editor = "inkmill.books.edits:GlyphEditor"
    unit_labels = ("body", "note", "margin")
    non_text_kinds = ("unread_ink", "picture", "seal")
    calibrated_confidence = True
    continuous_text = True
    text_language = "zh-Hant"
    pdf_per_page = True
    review_views = ("characters",)
