"""Proofreading by character."""
