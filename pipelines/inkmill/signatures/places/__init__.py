"""Finding the places to sign, and whose they are."""
