"""Telling which form a bill is, and reading that form's fields."""
