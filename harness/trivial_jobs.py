"""Scans for the trivial pipeline, and ways to look at what a job made of them."""

import io
import subprocess
from functools import cache

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from harness.servers import INKMILL, WITHOUT_PRIVILEGES
from inkmill_worker.job.model import JobRequest
from inkmill_worker.runners.embedded import run_local
from inkmill_worker.store import open_store

BLANK, RAISES, CRASHES, HANGS, EXHAUSTS, BREAKS_GPU, FLAKY, UNFIT, BREAKS_GPU_ONCE = range(1, 10)
"""Widths at which a page misbehaves. Those from 10 up are ordinary."""
_SOURCE_COLUMNS = ("source", "source_entry")


@cache
def scan(*widths):
    """A PNG for one width, and a TIFF with a page for each of several."""
    first, *rest = (Image.new("L", (width, 8), 255) for width in widths)
    file = io.BytesIO()
    first.save(file, **({"format": "TIFF", "save_all": True, "append_images": rest} if rest else {"format": "PNG"}))
    return file.getvalue()


def put(folder, files):
    """`files` gives each name a width, several widths, or bytes."""
    store = open_store(folder)
    for name, content in files.items():
        store.write(
            name, content if isinstance(content, bytes) else scan(*([content] if isinstance(content, int) else content))
        )
    return str(folder)


def ordinary(count):
    return {f"{number}.png": 10 + number for number in range(count)}


def run(source, dest, options=None, watch=None, **settings):
    """`source` is one, or a list of several."""
    sources = list(map(str, source if isinstance(source, list) else [source]))
    return run_local(JobRequest("trivial", sources, str(dest), options or {}, **settings), watch)


def interrupt_at(pages):
    def watch(_, status):
        if status.pages - status.pending >= pages:
            raise KeyboardInterrupt

    return watch


def inkmill(*arguments, **settings):
    command = [*WITHOUT_PRIVILEGES, *INKMILL, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **settings)


def tables_of(dest):
    return {name: table(dest, name) for name in ("pages", "regions", "documents")}


def table(dest, name):
    """As any reader of the folder would see it."""
    store = open_store(dest)
    keys = sorted(found.key for found in store.list(name) if "/." not in found.key)
    return [row for key in keys for row in pq.ParquetFile(pa.BufferReader(store.read(key))).read().to_pylist()]


def rows(dest):
    """All three tables, less what depends on where the scans lie."""
    found = tables_of(dest)
    for page in found["pages"]:
        page.update(dict.fromkeys(_SOURCE_COLUMNS), evidence=[file["name"] for file in page["evidence"]])
    return found


def column(dest, *names):
    return [tuple(row[name] for name in names) if names[1:] else row[names[0]] for row in table(dest, "pages")]


def leftovers(dest):
    return [found.key for found in open_store(dest).list() if found.key.startswith("_job/work") or "/." in found.key]


class Journal:
    """What the trivial pipeline logs, and the files that steer it."""

    def __init__(self, folder):
        self.folder = folder
        self.options = {"journal": str(folder)}
        self.arguments = ["--option", f"journal={folder}"]

    def taken(self, stage="detect"):
        """The process, document and page number of each page that the stage has taken."""
        log = self.folder / stage
        lines = [line.split("\t") for line in log.read_text().splitlines()] if log.exists() else []
        return [(int(pid), document, int(number)) for pid, document, number in lines]

    def read_anew(self):
        """The pages that were read since this was last asked."""
        pages = sorted({(document, number) for _, document, number in self.taken()})
        (self.folder / "detect").unlink(missing_ok=True)
        return pages

    def set(self, name):
        (self.folder / name).touch()

    def unset(self, name):
        (self.folder / name).unlink()
