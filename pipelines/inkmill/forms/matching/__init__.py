"""Telling which form a page is, and aligning it."""
