"""Ancient Chinese books, set in columns."""
