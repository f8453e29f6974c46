"""Keeping work within memory: blocks of rows, and a refusal of what cannot fit."""

from collections.abc import Iterator

import psutil

# Needs below this are not checked, because the check takes longer than a small fit of a search.
_NEGLIGIBLE_BYTES = 2**25
_BLOCK_ENTRIES = 2**19  # 4 MB of float64
USE_A_RANK = (
    "Set `rank` to a small number (such as rank=100) with solver='auto': time and memory are then "
    "linear in the number of rows."
)


def row_blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Cut a table into blocks of rows that are cheap to copy and stay in the CPU's cache."""
    # Every prediction calls this, and scikit-learn's gen_batches takes twenty times as long.
    step = max(1, _BLOCK_ENTRIES // max(1, n_columns))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def require_memory(n_bytes: float, task: str, advice: str = USE_A_RANK) -> None:
    """Refuse work that cannot fit, before any of it is done."""
    if n_bytes <= _NEGLIGIBLE_BYTES:
        return
    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise MemoryError(
            f"{task} needs about {n_bytes / 1e9:,.2f} GB of memory, and {available / 1e9:,.2f} GB "
            f"is available. {advice}"
        )
