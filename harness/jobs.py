"""Finished jobs made from ready pages, for testing what reads results."""

import json
from collections import Counter
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

from inkmill.errors import PageError
from inkmill.pipeline import load_pipeline
from inkmill_worker.execution.batches import SourcedPage
from inkmill_worker.execution.shard import stored_rows
from inkmill_worker.job import publishing, tables
from inkmill_worker.job.model import Identity, Job, Part, Plan, Span
from inkmill_worker.job.progress import Counts, Progress, shard_marker
from inkmill_worker.job.sharding import PART_PAGES
from inkmill_worker.sources import Entry, Opener
from inkmill_worker.sources.addresses import file_at
from inkmill_worker.sources.digests import page_digests
from inkmill_worker.store import open_store
from inkmill_worker.store.keys import plan_key

_SHARD_PAGES = 64


def job_of(dest, pages, pipeline="books", sources=None, options=None):
    """Store `pages`, in which a document's pages follow each other, as the job in `dest`.

    A page's scan is the page of its number in the file `sources / page.document`.
    """
    store, options, folder = open_store(dest), options or {}, str(sources or Path("/scans"))
    old = Job.find(store)
    number = old.plan.number + 1 if old else 1
    identity = Identity(pipeline, options, {}, "file")
    job = Job(store, Plan(number, f"{number}-{0:012x}", identity, options, {}, [folder], "made", [], 0, "2027-01-01"))
    no_judge = SimpleNamespace(judges_documents=False, calibrated_confidence=pipeline == "books")
    judge = load_pipeline(pipeline, **options) if pipeline == "signatures" else no_judge
    for index, part in enumerate(_parts(pages)):
        _write_shards(job, index, part, folder)
    store.write(plan_key(number), job.plan.encode())
    for index in range(len(job.plan.parts)):
        publishing.publish(job, index, judge)
    publishing.finish(Progress(job))
    return dest


def _parts(pages):
    part = []
    for _, document in groupby(pages, lambda page: page.document):
        if len(part) >= PART_PAGES:
            yield part
            part = []
        part += document
    yield part


def _write_shards(job, part, pages, folder):
    lengths = Counter(page.document for page in pages)
    shards = [pages[start : start + _SHARD_PAGES] for start in range(0, len(pages), _SHARD_PAGES)]
    for index, shard in enumerate(shards):
        rows = stored_rows(job, [SourcedPage(page, _origin(page, lengths[page.document], folder)) for page in shard])
        job.store.write(job.rows_key(part, index), tables.encode_rows(rows))
        job.store.write(shard_marker(job, part, index, Counts.of(len(shard), rows)), b"")
    manifest = "".join(json.dumps([Span("", "", None, 1, len(shard), 0)]) + "\n" for shard in shards)
    job.store.write(job.manifest_key(part), manifest.encode())
    job.plan.parts.append(Part(f"part-{part:05d}-{job.plan.number}", len(pages), len(shards)))


def _origin(page, length, folder):
    entry = Entry(page.document, f"{folder}/{page.document}")
    digest = None
    if Path(entry.address).is_file() or entry.address.startswith("s3://"):
        entry = file_at(entry.address, page.document) or entry
        with suppress(PageError), Opener() as opener:
            (digest,) = page_digests(opener.open(entry), range(page.number, page.number + 1))
    return tables.Origin(entry.address, page.number, length, json.dumps(entry), digest)
