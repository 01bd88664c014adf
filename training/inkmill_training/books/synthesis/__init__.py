"""Synthetic book pages."""
