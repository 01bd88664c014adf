"""Whether a process that wrote down its name is still alive."""

from pathlib import Path


def process_name(pid: int) -> str | None:
    """Unlike a process id, it is never given out again. None without /proc, or if the process has ended."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        started = fields[18]
        return None if state in "ZX" else f"{_machine()} {pid} {started}"
    except OSError:
        return None


def is_alive(name: str | None) -> bool | None:
    """None where that cannot be told from here, as on another machine or in another container."""
    try:
        if name and name.startswith(f"{_machine()} "):
            pid = int(name.split()[-2])
            # Other users' processes may be hidden.
            return process_name(pid) == name if Path("/proc/1").exists() else None
    except OSError:
        pass
    return None


def _machine() -> str:
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
