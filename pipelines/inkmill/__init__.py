"""Turns piles of scans into pages of text and regions."""

from inkmill.reading import read

__all__ = ["read"]
