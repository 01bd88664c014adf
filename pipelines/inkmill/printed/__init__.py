"""Ordinary printed pages, read by the line reader or by Tesseract, or from a PDF's own text."""
