"""A two-sample permutation test that looks at several statistics at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from svm2k.bounds._checks import Array

# A statistic takes a 0/1 matrix, each row of which marks one choice of the smaller sample. It
# returns a value for each choice, which is large if the two samples differ.
Statistic = Callable[[sparse.csr_array], Array]

_BATCH = 100
_N_PERMUTATIONS = 3000
# The test ends after one batch if the p-value is above this. That saves most of the time, and can
# only make a rejection rarer.
_UNREMARKABLE = 0.1

# Larger samples are thinned at random, which keeps their rows exchangeable and limits the time.
_MOST_OF_THE_SMALLER = 5000
_LARGER_PER_SMALLER = 4  # beyond this ratio, more rows of one sample add little power
_FEWEST_OF_THE_LARGER = 1000


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows of two samples in random order, and the positions of the smaller sample in them."""

    rows: np.ndarray
    smaller: np.ndarray


def pooled(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> Pool:
    """Pool two disjoint lists of row numbers."""
    smaller, larger = sorted([first, second], key=len)
    smaller = rng.permutation(smaller)[:_MOST_OF_THE_SMALLER]
    n_larger = max(_LARGER_PER_SMALLER * len(smaller), _FEWEST_OF_THE_LARGER)
    rows = rng.permutation(np.r_[smaller, rng.permutation(larger)[:n_larger]])
    return Pool(rows, np.flatnonzero(np.isin(rows, smaller)))


def significant_difference(
    pool: Pool, statistics: dict[str, Statistic], level: float, rng: np.random.Generator
) -> str | None:
    """Return the name of the most extreme statistic if the samples differ, and otherwise None.

    Suppose that the smaller sample is a uniformly random subset of the pool, and that the
    statistics were built without knowing which. Then a name is returned with probability at most
    `level`, however many statistics there are and however they depend on each other.
    """
    n_rows, size = len(pool.rows), len(pool.smaller)

    def evaluate(subsets: list[np.ndarray]) -> Array:
        starts = size * np.arange(len(subsets) + 1)
        entries = np.ones(starts[-1]), np.concatenate(subsets), starts
        members = sparse.csr_array(entries, shape=(len(subsets), n_rows))
        return np.column_stack([statistic(members) for statistic in statistics.values()])

    def random_batch() -> Array:
        return evaluate([rng.choice(n_rows, size, replace=False) for _ in range(_BATCH)])

    values = np.vstack([evaluate([pool.smaller]), random_batch()])
    if _combined_p_value(values)[0] > _UNREMARKABLE:
        return None
    values = np.vstack([values, *(random_batch() for _ in range(_N_PERMUTATIONS // _BATCH - 1))])
    p_value, most_extreme = _combined_p_value(values)
    return list(statistics)[most_extreme] if p_value <= level else None


def _combined_p_value(values: Array) -> tuple[float, int]:
    """The p-value of the first row by the min-p method, and that row's most extreme column.

    `values` has a row for each subset and a column for each statistic.
    """
    # Equal values must tie, in whatever order their sums were taken.
    values = values.round(9)
    n_as_large = rankdata(-values, method="max", axis=0)
    # Each statistic ranks some subset first. The standard score breaks those ties: the term that is
    # subtracted lies between 0 and 1, so it never reorders different ranks.
    standard_scores = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9)
    ranks = n_as_large - (0.5 + np.arctan(standard_scores) / np.pi)
    best_ranks = ranks.min(axis=1)
    return float(np.mean(best_ranks <= best_ranks[0])), int(ranks[0].argmin())
