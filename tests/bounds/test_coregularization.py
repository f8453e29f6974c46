import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svm2k.bounds import ball_complexity, coregularized_kernel
from svm2k.bounds._arguments import checked_pair
from svm2k.bounds._coregularization import penalty_grid


@pytest.mark.parametrize("penalty", [0.0, 0.3, 50.0])
def test_kernel_is_the_inverse_of_the_quadratic_form(two_views, penalty):
    views, _ = two_views(0, 30)
    A, B = (np.column_stack([X, np.ones(30)]) for X in views)
    summed, contrast = np.hstack([A, B]), np.hstack([A, -B])[6:]
    expected = summed @ np.linalg.solve(np.eye(8) + penalty * contrast.T @ contrast, summed.T)
    found = coregularized_kernel(*(X @ X.T for X in views), 6, penalty=penalty)
    assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["rbf", "repeated"])
def test_grid_holds_the_diagonals_and_they_fall(grams, kind):
    K = tuple(grams(1, 40, kind))
    penalties, diagonals = penalty_grid(checked_pair(*K), slice(8, None))
    S, contrast = K[0] + K[1] + 2, (K[0] - K[1])[8:]
    for penalty, diagonal in zip(penalties, diagonals, strict=True):
        kernel = S - penalty * contrast.T @ np.linalg.solve(
            np.eye(32) + penalty * S[8:, 8:], contrast
        )
        assert_allclose(diagonal, kernel.diagonal(), atol=1e-8)
    assert np.all(np.diff(diagonals, axis=0) < 0)


def test_identical_views_gain_nothing(grams):
    K = grams(2, 20, "rbf")[0]
    assert_allclose(coregularized_kernel(K, K, 5, penalty=100), 2 * K + 2)


def test_complexity_lies_between_the_trace_bounds(grams):
    K = coregularized_kernel(*grams(3, 30, "rbf"), 8, penalty=1)[:8, :8]
    sigma = list(itertools.product([-1, 1], repeat=8))
    exact = ball_complexity(K, radius=0.5, bias=False, sigma=sigma).value
    assert np.sqrt(np.trace(K) / 2) / 8 <= exact <= np.sqrt(np.trace(K)) / 8
