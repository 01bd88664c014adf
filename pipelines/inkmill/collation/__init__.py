"""Laying a book's pages beside an electronic text of the same work. It knows no jobs."""
