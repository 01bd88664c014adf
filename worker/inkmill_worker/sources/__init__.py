"""From the SOURCEs of a job to its files in order, and from each of those to an open document."""

from inkmill_worker.sources.addresses import normalised
from inkmill_worker.sources.entries import Entry, Skipped
from inkmill_worker.sources.listing import list_sources
from inkmill_worker.sources.opener import Opener

__all__ = ["Entry", "Opener", "Skipped", "list_sources", "normalised"]
