"""Synthetic bills and logos."""
