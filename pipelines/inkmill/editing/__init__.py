"""What a person can change on a page, and how a stored change finds its place again. It knows no jobs."""
