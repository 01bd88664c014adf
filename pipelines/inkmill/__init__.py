"""Turns piles of scans into pages of text and regions."""

from inkmill.api import read

__all__ = ["read"]
