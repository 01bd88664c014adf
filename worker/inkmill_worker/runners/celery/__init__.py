"""The distributed runner and its workers."""
