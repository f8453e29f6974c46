"""LowRankMap against scikit-learn's kernel PCA."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import KernelPCA
from sklearn.metrics import pairwise
from sklearn.utils.estimator_checks import parametrize_with_checks

from svm2k._views import components
from svm2k.kernels import LowRankMap

X = np.random.default_rng(0).uniform(size=(400, 5)) * [3, 2, 1, 1, 0.5]
K = pairwise.rbf_kernel(X, gamma=0.5)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
@pytest.mark.parametrize("n_rows", [4, 60, 390])
def test_the_map_is_kernel_pca(kernel, n_rows):
    table = K[:, :n_rows] if kernel == "precomputed" else X
    ours = LowRankMap(3, kernel, 0.5).fit(table[:n_rows]).transform(table[390:])
    reference = KernelPCA(3, kernel=kernel, gamma=0.5, eigen_solver="dense").fit(table[:n_rows])
    expected = reference.transform(table[390:])
    assert_allclose(ours * np.sign(ours[0] * expected[0]), expected, atol=1e-8)


def test_nystroem_is_close_to_exact_and_ignores_row_order(monkeypatch):
    exact = LowRankMap(8, gamma=0.2).fit_transform(X)
    monkeypatch.setattr(components, "_EXACT_ROWS", 100)
    monkeypatch.setattr(components, "_LANDMARKS", 100)
    mapped = LowRankMap(8, gamma=0.2).fit_transform(X)
    assert_allclose(LowRankMap(8, gamma=0.2).fit(X[::-1]).transform(X), mapped, atol=1e-8)
    distances = pairwise.euclidean_distances(mapped), pairwise.euclidean_distances(exact)
    assert 1e-6 < np.abs(distances[0] - distances[1]).mean() < 0.02


def test_the_map_keeps_no_more_components_than_exist():
    assert LowRankMap(30, "linear").fit_transform(np.hstack([X, X])).shape == (400, 5)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_constant_view_maps_to_zero(kernel):
    assert not LowRankMap(5, kernel, normalize=True).fit_transform(np.full((400, 3), 0.1)).any()


def test_normalize_gives_unit_rows():
    assert_allclose(np.linalg.norm(LowRankMap(4, normalize=True).fit_transform(X), axis=1), 1)


@parametrize_with_checks([LowRankMap(2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
