"""Training dataset and recipes for the books pipeline."""
