"""Keeping work within memory: blocks of rows, and a refusal of what cannot fit."""

import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUP_ROOT = Path("/sys/fs/cgroup")
# The files that give a control group's limit and its use, and the statistic of the page cache that
# can be reclaimed. The key is the controller's name, which is empty in version 2 of cgroups.
_GROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
# Needs below this are not checked, because the check takes longer than a small fit of a search.
_NEGLIGIBLE_BYTES = 2**25
_BLOCK_ENTRIES = 2**19  # 4 MB of float64
_USE_A_RANK = (
    "Set `rank` to a small number (such as rank=100) with solver='auto': time and memory are then "
    "linear in the number of rows."
)


def row_blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Cut a table into blocks of rows that are cheap to copy and stay in the CPU's cache."""
    # Every prediction calls this, and scikit-learn's gen_batches takes twenty times as long.
    step = max(1, _BLOCK_ENTRIES // max(1, n_columns))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def require_memory(n_bytes: float, task: str, advice: str = _USE_A_RANK) -> None:
    """Refuse work that cannot fit, before any of it is done."""
    if n_bytes <= _NEGLIGIBLE_BYTES:
        return
    available = available_memory()
    if n_bytes > available:
        raise MemoryError(
            f"{task} needs about {n_bytes / 1e9:,.2f} GB of memory, and {available / 1e9:,.2f} GB "
            f"is available. {advice}"
        )


def available_memory() -> int:
    """The least room that the machine, ``ulimit`` and the control groups leave this process."""
    rooms = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        rooms += [*_rooms_under_ulimit(), *_rooms_in_control_groups()]
    return max(0, min(rooms))


def _rooms_under_ulimit() -> Iterator[int]:
    process = psutil.Process()
    used = process.memory_info()
    for resource, in_use in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield limit - in_use


def _rooms_in_control_groups() -> Iterator[int]:
    """A container or a cluster's job may be limited in its own group, or in any above it."""
    for line in _read(_OWN_GROUPS).splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _GROUP_FILES:
            continue
        limit_file, use_file, cache_key = _GROUP_FILES[controller]
        own = Path(path.lstrip("/"))
        for name in (own, *own.parents):
            group = _GROUP_ROOT / controller / name
            limit = _number(group / limit_file)
            if limit:
                yield limit - _number(group / use_file) + _statistic(group, cache_key)


def _number(file: Path) -> int:
    """The number in a file, or 0 if the file is absent or says "max"."""
    text = _read(file).strip()
    return int(text) if text.isdigit() else 0


def _statistic(group: Path, key: str) -> int:
    words = _read(group / "memory.stat").split()
    return int(words[words.index(key) + 1]) if key in words else 0


def _read(file: Path) -> str:
    return file.read_text() if file.exists() else ""
