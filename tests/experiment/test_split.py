import numpy as np
import pytest
from scipy import stats

from svm2k.experiment import draw_labeled


def test_splits_are_seeded_uniform_and_hold_both_classes():
    y = np.repeat([1, -1], [40, 60])
    draws = np.array([draw_labeled(y, 0.2, seed) for seed in range(400)])
    np.testing.assert_array_equal(draws[7], draw_labeled(y, 0.2, 7))
    assert set(draws.sum(axis=1)) == {20}
    assert np.abs(draws.mean(axis=0) - 0.2).max() < 0.08
    assert draws[:, :40].sum(axis=1).std() == pytest.approx(stats.hypergeom.std(100, 40, 20), 0.15)
    rare = np.repeat([1, -1], [1, 30])
    assert all(draw_labeled(rare, 0.01, seed)[0] for seed in range(10))


@pytest.mark.parametrize(
    ("y", "fraction", "seed", "message"),
    [
        ([1, 1, 1], 0.5, 0, "two classes"),
        ([1, -1], 0.5, 0, "three images"),
        ([1, -1, 1], 5, 0, "between 0 and 1"),
        ([1, -1, 1], 0.5, -1, "seed"),
    ],
)
def test_an_impossible_split_is_refused(y, fraction, seed, message):
    with pytest.raises(ValueError, match=message):
        draw_labeled(y, fraction, seed)
