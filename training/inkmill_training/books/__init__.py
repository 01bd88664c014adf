"""Training material and recipes for the books pipeline."""
