"""Time `inkmill review` on a synthesised job of book pages and one of contracts, and watch its memory.

python -m benchmarks.review FOLDER [PAGES]. The job and its index stay in FOLDER, and a second run uses them.
Half of the pages are in volumes of 1,000, half in one folder. Only the first volume has scans.
"""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import requests

from harness.jobs import job_of
from harness.servers import INKMILL
from inkmill.page import Page, Region
from inkmill_worker.job import tables

COLUMNS, ROWS, PITCH, VOLUME = 15, 20, 80, 1000
SIZE = (COLUMNS + 2) * PITCH, (ROWS + 2) * PITCH
LISTS = ("", "name=77", "bin=19", "open=1", "order=job&start=900")
STATES = ("signed", "empty", "uncertain")
GLYPHS, GROUP = COLUMNS * ROWS, 100
ALPHABET = np.array([*"之不為也而以其人〓", *map(chr, range(0x5000, 0x5000 + 7000))])
FREQUENCIES = 1 / (np.arange(len(ALPHABET)) + 3)
PLACES = np.arange(GLYPHS)
CORNERS = np.column_stack([COLUMNS - PLACES // ROWS, 1 + PLACES % ROWS]) * PITCH


def regions_for(documents, rng):
    """Characters by Zipf's law, with a run of notes on one page in three."""
    count = len(documents) * GLYPHS

    def characters(size):
        return pa.array(ALPHABET).take(rng.choice(len(ALPHABET), size, p=FREQUENCIES / FREQUENCIES.sum()))

    def lists(values):
        return pa.ListArray.from_arrays(np.arange(0, 2 * count + 1, 2, dtype=np.int32), values)

    places, pages = np.tile(PLACES, len(documents)), np.arange(count) // GLYPHS
    boxes = np.hstack([CORNERS[places], CORNERS[places] + PITCH - 12]) + rng.integers(0, 9, (count, 4))
    labels = pa.array(["body", "note"]).take(((pages % 3 == 0) & (places % 100 > 79)).astype(int))
    columns = [documents.take(pages), np.ones(count), places, GLYPHS + places // ROWS, places]
    columns += [pa.repeat("glyph", count), *boxes.T, labels, characters(count), (1 - rng.random(count) ** 30).round(4)]
    columns += [lists(characters(2 * count)), lists(rng.random(2 * count).round(2)), pa.nulls(count)]
    return pa.table(columns, names=tables.REGIONS.names).cast(tables.REGIONS)


def build(folder, count):
    rng, (width, height) = np.random.default_rng(0), SIZE
    names = [f"{at // VOLUME if at < max(count // 2, VOLUME) else 999:03}/{at:06}.jpg" for at in range(count)]
    scan = np.full((height, width), 225, np.uint8)
    cv2.polylines(
        scan, (CORNERS[:, None] + rng.integers(8, PITCH - 12, (GLYPHS, 12, 2))).astype(np.int32), False, (30,), 3
    )
    (folder / "scans/000").mkdir(parents=True)
    picture = cv2.imencode(".jpg", scan)[1].tobytes()
    for name in names[:VOLUME]:
        (folder / "scans" / name).write_bytes(picture + name.encode())  # Equal files would share corrections.
    blank = Page("", 1, width=width, height=height)
    pages = (replace(blank, document=name, confidence=1 - rng.random() ** 8) for name in names)
    job_of(folder / "job", pages, sources=folder / "scans")
    # The regions go straight into the tables, since making 30 million objects would take minutes.
    for path in sorted((folder / "job/pages").glob("*.parquet")):
        rows = pq.read_table(path)
        counts = pa.repeat(pa.scalar(GLYPHS, pa.int32()), len(rows))
        pq.write_table(rows.set_column(rows.column_names.index("regions"), "regions", counts), path, 1024)
        with pq.ParquetWriter(folder / "job/regions" / path.name, tables.REGIONS, compression="zstd") as writer:
            for start in range(0, len(rows), GROUP):
                writer.write_table(regions_for(rows["document"][start : start + GROUP], rng))


def build_contracts(folder, count):
    """Of four pages each, with two places to sign on the last."""
    rng = np.random.default_rng(0)

    def place(at, contract):
        state, box = rng.choice(STATES, p=(0.9, 0.08, 0.02)).item(), (50, 400 + 150 * at, 350, 480 + 150 * at)
        details = {"party": f"Party{contract % (7 + 990 * at)} Ltd", "role": "party"}
        return Region(at, "signature_field", box, 1 - rng.random() / 2, order=at, label=state, details=details)

    pages = (
        Page(f"{at:06}.pdf", number, width=600, height=900, regions=[place(0, at), place(1, at)] if number == 4 else ())
        for at in range(count // 4)
        for number in range(1, 5)
    )
    job_of(folder / "contracts", pages, "signatures")


class ReviewServer:
    def __init__(self, job):
        environment = os.environ | {"XDG_CACHE_HOME": str(job.parent / "cache")}
        command = [*INKMILL, "review", job, "--port", "0"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
        self.url, token = self.process.stdout.readline().split()[-1].split("?token=")
        self.session = requests.Session()
        self.session.trust_env, self.session.headers["Authorization"] = False, f"Bearer {token}"

    def cpu(self):
        """Seconds, of all its threads."""
        return time.clock_gettime((~self.process.pid << 3) | 2)

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) // 1024

    def ask(self, path, body=None):
        answer = self.session.request("POST" if body else "GET", self.url + path, json=body)
        answer.raise_for_status()
        return answer

    def wait(self, name, path, busy):
        cpu = self.cpu()
        while busy(self.ask(path).json()):
            time.sleep(5)
        print(f"{name:42} {self.cpu() - cpu:6.1f} CPU s", flush=True)

    def time(self, name, paths, body=None):
        cpus, walls = [], []
        for path in paths:
            cpu, wall = self.cpu(), time.perf_counter()
            answer = self.ask(path, body)
            walls.append(1000 * (time.perf_counter() - wall))
            cpus.append(1000 * (self.cpu() - cpu))
        print(
            f"{name:42} ms: median {statistics.median(walls):4.0f}, worst {max(walls):4.0f}; worst CPU {max(cpus):4.0f}"
        )
        return answer.json() if body else None


def measure(server):
    server.wait("Indexing", "api/state", lambda state: state["indexing"])
    server.time("Overview", ["api/overview"])
    server.time("Lists of pages", [f"api/pages?{query}" for query in LISTS])
    worst = server.ask("api/pages").json()["pages"][:9]
    server.time("A page, anywhere", [f"api/page?document={page['document']}" for page in worst])
    server.time("Its scan", [f"scan?document=000/{at:06}.jpg" for at in range(3)])
    long = server.ask("api/search?q=之不为").json()["hits"][0]
    queries = ["之", "为", "之不", "之之之之", ALPHABET[-1], "之" * 9, long["text"] + long["after"], "为&exact=1"]
    server.time("Search", [f"api/search?q={query}" for query in queries])
    server.time("List of volumes", ["api/volumes"])
    server.time("A volume's characters", [f"api/volume?volume={name}" for name in ("999/&section=1", "000/")])
    server.wait("Cutting a volume's crops", "api/cutting?volume=000/", lambda cutting: cutting["uncut"])
    texts = [ALPHABET[300], "為", "之", "〓", "unsure"]
    server.time("All crops of a character", [f"api/character?volume=000/&text={text}" for text in texts])
    grid = server.ask("api/character?volume=000/&text=為").json()
    cells = grid["groups"][0]["cells"]
    server.time("300 of their pictures", ["api/glyphs?" + "&".join(f"id={cell[2]}" for cell in cells[:300])])
    changes = [
        {"document": grid["pages"][cell[0]][1], "page": 1, "do": "set", "box": cell[4:8], "was": "為", "text": "烏"}
        for cell in cells[:1001]
    ]
    server.time("One correction", ["api/changes"], {"changes": changes[:1]})
    saved = server.time("1,000 corrections at once", ["api/changes"], {"changes": changes[1:]})
    server.time("History", ["api/history"])
    server.time("Undoing them", ["api/undo"], {"number": saved["number"]})
    print(f"Peak memory {server.peak_megabytes()} MB")


def measure_contracts(server):
    server.wait("Indexing contracts", "api/state", lambda state: state["indexing"])
    server.time("Their overview", ["api/overview"])
    server.time("The queue", [f"api/contracts?{query}" for query in ("", "verdict=signed", "name=77", "name=party")])
    server.time("The audit", ["api/audit"])
    names = [contract["document"] for contract in server.ask("api/audit").json()["contracts"][:9]]
    server.time("A contract", [f"api/contract?document={name}" for name in names])
    ruling = {"document": names[0], "page": 1, "do": "verdict", "text": "unsigned"}
    server.time("A verdict", ["api/changes"], {"changes": [ruling]})


def main(folder, count=100_000):
    for name, make, run in (("job", build, measure), ("contracts", build_contracts, measure_contracts)):
        if not (folder / name).exists():
            make(folder, count)
        server = ReviewServer(folder / name)
        try:
            run(server)
        finally:
            server.process.terminate()
            server.process.wait()
    for path in sorted(folder.glob("cache/**/*.sqlite")):
        print(f"{path.name.partition('-')[0]}: {path.stat().st_size >> 20} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:]))
