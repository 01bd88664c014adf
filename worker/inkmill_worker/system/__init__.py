"""Processes, limits and logs of the machine that we run on."""
