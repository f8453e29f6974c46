import numpy as np
import pytest

from svm2k_book.thresholds import retuned


@pytest.mark.parametrize(
    ("scores", "labels", "threshold"),
    [
        ([1, 2, 4, 9], [-1, -1, 1, 0], 3),
        ([0, 1, 2, 5], [-1, 1, -1, 1], 3),  # the middle of [0, 1] and [2, 5] together
        ([2, 2, 2, 2], [-1, -1, -1, 1], 2.5),
    ],
)
def test_a_retuned_threshold_by_hand(scores, labels, threshold):
    moved = retuned(np.array(scores, dtype=float), np.array(labels))
    np.testing.assert_allclose(moved[:, 0], np.subtract(scores, threshold))
