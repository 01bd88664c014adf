"""Seeing a whole job through, on one machine or on Celery."""
