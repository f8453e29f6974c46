import numpy as np
import pytest
from scipy import stats

from svm2k.bounds._sampling import pooled, significant_difference, total_shift


def rejects(values, first, level, rng):
    pool = pooled(first, np.setdiff1d(np.arange(len(values)), first), rng)
    statistics = {str(j): total_shift(column[pool.rows, None]) for j, column in enumerate(values.T)}
    return significant_difference(pool, statistics, level, rng)


def test_the_level_holds_for_all_the_statistics_together(monkeypatch):
    monkeypatch.setattr("svm2k.bounds._sampling._N_PERMUTATIONS", 200)
    rng = np.random.default_rng(0)
    values = np.c_[rng.normal(size=(60, 4)), rng.random(60) < 0.1, np.ones(60)]
    alarms = [rejects(values, rng.permutation(60)[:15], 0.05, rng) for _ in range(400)]
    low, high = stats.binom.interval(0.999, 400, 0.05)
    assert low <= sum(alarm is not None for alarm in alarms) <= high


@pytest.mark.parametrize("n_ones", [5, 7, 8, 10])
def test_one_binary_column_gives_the_verdict_of_fishers_exact_test(n_ones):
    values = (np.arange(40) < 20).astype(float)[:, None]
    first = np.r_[:n_ones, 20 : 30 - n_ones]
    exact = stats.fisher_exact([[n_ones, 10 - n_ones], [20 - n_ones, 10 + n_ones]]).pvalue
    assert (rejects(values, first, 0.02, np.random.default_rng(0)) == "0") == (exact <= 0.02)


def test_large_samples_are_thinned_and_keep_their_identity():
    pool = pooled(np.arange(100, 10**5), np.arange(100), np.random.default_rng(0))
    assert len(set(pool.rows)) == len(pool.rows) == 1100
    assert sorted(pool.rows[pool.smaller]) == list(range(100))
