"""Synthetic photographs and words."""
