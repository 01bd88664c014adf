"""Every pipeline through every interface, beside its peer in the same run. Prints the tables of docs/benchmarks.md.

    python -m benchmarks.speed [WORKLOAD...] [--pages 1000] [--masters 1000] [--peer-pages 100] [--command-only]

Needs ../shared, Redis and the `peers` extra, and MinIO for fair figures on Celery. Run it on an idle machine.
"""

import argparse
import shutil
from collections import defaultdict
from statistics import median

from inkmill_worker.system.limits import keep_to_one_thread

keep_to_one_thread()

from benchmarks.forms import enrol_real_forms  # noqa: E402
from benchmarks.job_cluster import cluster  # noqa: E402
from benchmarks.speed import runs  # noqa: E402
from benchmarks.speed.datasets import DATA, WORKLOADS, write_pages  # noqa: E402
from benchmarks.speed.floors import floor_seconds, operations_a_second  # noqa: E402
from harness.servers import INKMILL  # noqa: E402
from inkmill.nets.models import Models  # noqa: E402

ROUNDS = 3
PARTS = ("fetching", "decoding", "networks", "Tesseract", "Python", "writing")
HEADINGS = {
    "CPU milliseconds a page": ("Pages", "Count", "Peer", "Command", "Python", "Celery", "Times the peer"),
    "Their parts": ("Pages", "Runner", *PARTS),
    "Networks, milliseconds a page": ("Pages", "Network", "Taken", "Floor"),
    "One page, seconds on the clock": ("Page", "Cold peer", "Cold command", "Cold Python", "Warm Celery worker"),
    "Other, seconds on the clock": ("Measure", "Result"),
}
tables = defaultdict(list)


def note(table, *cells):
    shown = (f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in cells)
    tables[table].append(f"| {' | '.join(shown)} |")
    print(table, tables[table][-1], flush=True)


def median_timing(measure):
    return runs.Timing(*map(median, zip(*(measure() for _ in range(ROUNDS)), strict=True)))


def split(seconds):
    networks = sum(seconds[name] for name in Models().names())
    return [networks if part == "networks" else seconds[part] for part in PARTS]


def leading(source, count, folder):
    folder.mkdir()
    for image in sorted(source.iterdir())[:count]:
        shutil.copy(image, folder)
    return folder


def measure(name, masters, count, peer_pages, machines, command_only):
    """A page's cost is that of `count` pages less that of the first alone, which holds the start-up."""
    workload, label = WORKLOADS[name], f"{name} (20 MP)" if masters else name
    (scratch := machines.folder / label).mkdir()
    options = {"forms": str(machines.folder / "enrolled")} if name == "forms" else {}
    task, many = runs.RunSpec(workload.pipeline, options, scratch), write_pages(name, scratch / "many", count, masters)
    one, each = leading(many, 1, scratch / "one"), 1000 / (count - 1)
    peer = 1000 * runs.peer(*workload.peer, leading(many, peer_pages, scratch / "sample"), scratch)

    (first, before), (whole, after) = runs.embedded(task, one), runs.embedded(task, many)
    seconds, elements = after[0] - before[0], after[1] - before[1]
    if command_only:
        cost = each * (whole.cpu - first.cpu)
        note("CPU milliseconds a page", label, count, peer, cost, "", "", peer / cost)
        shutil.rmtree(scratch)
        return
    cold_python = median_timing(lambda: runs.from_python(task, one))
    python = runs.from_python(task, many).cpu - cold_python.cpu
    _, (warm, _), (celery, celery_seconds) = runs.on_celery(task, [one, one, many], machines)
    costs = [each * cost for cost in (whole.cpu - first.cpu, python, celery.cpu - warm.cpu)]
    note("CPU milliseconds a page", label, count, peer, *costs, " / ".join(f"{peer / cost:.1f}" for cost in costs))
    note("Their parts", label, "embedded", *(round(each * part, 1) for part in split(seconds)))
    note("Their parts", label, "Celery", *(round(1000 / count * part, 1) for part in split(celery_seconds)))
    for network in () if masters else elements:
        floor = floor_seconds(network, elements[network])
        note("Networks, milliseconds a page", label, network, each * seconds[network], each * floor)

    cold_peer = median_timing(lambda: runs.time_commands(runs.cold_peer(workload.peer[0], next(one.iterdir()))))
    cold = median_timing(lambda: runs.time_commands(runs.command(task, one)))
    note("One page, seconds on the clock", label, cold_peer.wall, cold.wall, cold_python.wall, warm.wall)
    if name == "books" and not masters:
        scaling_and_small_commands(task, leading(many, 300, scratch / "some"))
    shutil.rmtree(scratch)


def scaling_and_small_commands(task, many):
    """Two separate jobs at once show what the machine's second core is worth."""
    one, two = (runs.time_commands(runs.command(task, many, workers)).wall for workers in (1, 2))
    apart = runs.time_commands(runs.command(task, many), last := runs.command(task, many)).wall
    note("Other, seconds on the clock", "Two workers against one", f"{one / two:.2f} times ({two:.1f} s, {one:.1f} s)")
    note("Other, seconds on the clock", "Two separate jobs at once against one", f"{2 * one / apart:.2f} times")
    for arguments in (["--help"], ["status", last[last.index("--out") + 1]]):
        seconds = median_timing(lambda arguments=arguments: runs.time_commands([*INKMILL, *arguments])).wall
        note("Other, seconds on the clock", f"`inkmill {arguments[0]}`", seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--pages", type=int, default=1000)
    parser.add_argument("--masters", type=int, default=1000, help="pages of 20 megapixels; 0 for none")
    parser.add_argument("--peer-pages", type=int, default=100, help="the peer reads this many, and a fifth of masters")
    parser.add_argument("--command-only", action="store_true", help="leave out Python, Celery and single pages")
    args = parser.parse_args()
    print(f"Matrix rate: {operations_a_second() / 1e9:.0f} billion 8-bit operations a second")
    with cluster() as machines:
        for name in args.workloads or WORKLOADS:
            if name == "forms":
                enrol_real_forms(DATA, machines.folder / "enrolled")
            for masters, count in ((False, args.pages), (True, args.masters)):
                if count:
                    measure(
                        name, masters, count, args.peer_pages // (5 if masters else 1) or 1, machines, args.command_only
                    )
    for title, headings in HEADINGS.items():
        print(f"\n{title}\n", f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *tables[title], sep="\n")


main()
