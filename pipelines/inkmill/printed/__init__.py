"""Ordinary printed pages, read by Tesseract or from a PDF's own text."""
