"""The detector that needs no weights: maximally stable extremal regions."""
