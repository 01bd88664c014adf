"""How much of one large PDF in S3 the shards of a job fetch between them.

python -m benchmarks.job_pdf [PAGES]
"""

import io
import sys
from unittest.mock import patch

import numpy as np
from PIL import Image

from benchmarks.job_cluster import cluster
from harness.servers import PLUGIN
from harness.trivial_jobs import put
from inkmill.pipeline import STAGES
from inkmill_worker.execution.batches import WorkerContext
from inkmill_worker.execution.crash_counts import LocalCrashCounts
from inkmill_worker.execution.shard import run_stages
from inkmill_worker.job.model import JobRequest
from inkmill_worker.runners.driver import planned
from inkmill_worker.store.s3 import S3Store

sys.path.append(str(PLUGIN))
pages = int(sys.argv[1]) if sys.argv[1:] else 3000
page = Image.fromarray(np.random.default_rng(0).integers(0, 256, (560, 400), np.uint8))
page.save(book := io.BytesIO(), "PDF", save_all=True, append_images=[page] * (pages - 1))
fetched, read = [], S3Store.read


def counted_read(store, key, *extent):
    data = read(store, key, *extent)
    if key.endswith(".pdf"):
        fetched[-1].append(len(data))
    return data


with cluster() as machines:
    source = put(machines.s3.new_bucket(), {"book.pdf": book.getvalue()})
    request = JobRequest("trivial", [source], str(machines.folder / "out"), {"decode": True})
    with planned(request, workers=2) as run, patch.object(S3Store, "read", counted_read):
        context = WorkerContext(run.scratch, "cpu", 120, LocalCrashCounts(run.scratch))
        for shard in run.missing():
            fetched.append([])
            assert run_stages(run.job, shard, STAGES, context).counts.ok == shard.pages

size = len(book.getvalue())
print(f"{pages:,} pages, {size >> 20} MB, {len(fetched)} shards.")
print(f"All shards fetched {sum(map(sum, fetched)) / size:.2f} times the file, in {sum(map(len, fetched)):,} requests.")
print(f"The hungriest fetched {max(map(sum, fetched)) / size:.1%} of it.")
