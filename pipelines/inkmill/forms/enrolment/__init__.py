"""Learning a form from samples, and storing it."""
