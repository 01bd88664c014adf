"""Synthetic signatures and contracts."""
