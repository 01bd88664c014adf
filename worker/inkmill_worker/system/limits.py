"""What this machine or container lets us use."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inkmill_worker.system.faults import disk_faults

_CGROUP = Path("/sys/fs/cgroup")
_WORKER_BYTES = 700 * 2**20
_THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


def keep_to_one_thread() -> None:
    """Parallelism comes from processes. Call it before the numeric libraries load; children inherit it."""
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, "1"))


def default_workers(cgroup: Path = _CGROUP) -> int:
    """One for each core, within the container's CPU quota and memory limit."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    quota = _numbers(cgroup, "cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    if len(quota) == 2:
        limits.append(quota[0] // quota[1])
    limits += [limit // _WORKER_BYTES for limit in _numbers(cgroup, "memory.max", "memory/memory.limit_in_bytes")]
    return max(1, min(limits))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with disk_faults("the temporary folder"):
        folder = tempfile.TemporaryDirectory(prefix="inkmill-", ignore_cleanup_errors=True)
    with folder as path:
        yield Path(path)


def _numbers(cgroup: Path, *names: str) -> list[int]:
    """The limits in whichever of these files exist. No limit is written as `max` or -1."""
    files = [cgroup / name for name in names]
    return [int(word) for file in files if file.exists() for word in file.read_text().split() if word.isdigit()]
