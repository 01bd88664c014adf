"""The web page over a job's results."""
