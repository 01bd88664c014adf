"""Searchable PDF. Images are written here, a page at a time in any process. A PDF source is given its text by qpdf."""
