"""Writes the stored results of a job, with their corrections, as files for other programs."""
