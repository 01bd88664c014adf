"""Synthesis and recipes for the signature detector and classifier."""
