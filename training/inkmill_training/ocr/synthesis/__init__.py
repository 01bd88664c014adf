"""Synthetic print."""
