"""Arrays of few distinct values, packed as small indices. No bit of them changes."""

from typing import TypeGuard

import numpy as np

_FEWEST_ENTRIES = 256  # A smaller array takes little more room than its description.
_BLOCK_ENTRIES = 2**17
_MOST_LEVELS = 2**16


def as_levels(value: object) -> tuple[np.ndarray, np.ndarray] | None:
    """The `levels` and small `indices` such that `levels[indices]` is this array.

    None unless it takes few values, as pixels, counts and dual variables at their bounds do.
    """
    if not is_large_array(value):
        return None
    # Bits tell -0.0 from 0.0, and make a NaN equal to itself.
    bits = value.reshape(-1).view(f"u{value.itemsize}")
    blocks = [slice(start, start + _BLOCK_ENTRIES) for start in range(0, len(bits), _BLOCK_ENTRIES)]
    levels = bits[:0]
    for block in blocks:
        merged = np.sort(np.append(levels, bits[block]))
        levels = merged[np.append(True, merged[1:] != merged[:-1])]
        if len(levels) > min(_MOST_LEVELS, len(bits) // 4):
            return None
    indices = np.empty(len(bits), dtype=np.min_scalar_type(len(levels) - 1))
    for block in blocks:
        indices[block] = np.searchsorted(levels, bits[block])
    return levels.view(value.dtype), indices.reshape(value.shape)


def is_large_array(value: object) -> TypeGuard[np.ndarray]:
    """Only in C order, because a copy in another order would round its products differently."""
    return (
        type(value) is np.ndarray
        and value.dtype in (np.float32, np.float64)
        and value.size >= _FEWEST_ENTRIES
        and value.flags.c_contiguous
    )
