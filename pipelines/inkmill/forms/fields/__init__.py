"""Locating and reading a form's fields."""
