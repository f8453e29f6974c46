"""The kernels against scikit-learn's, and the test of whether a matrix is a kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

from svm2k._views.kernel_functions import fit_kernel
from svm2k._views.validation import checked_gram

X = np.random.default_rng(0).uniform(size=(400, 5)) * [3, 2, 1, 1, 0.5]
K = pairwise.rbf_kernel(X, gamma=0.5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("linear", pairwise.linear_kernel(X, X[:9])),
        ("rbf", pairwise.rbf_kernel(X, X[:9], gamma=7)),
        ("poly", pairwise.polynomial_kernel(X, X[:9], gamma=7, degree=2, coef0=1)),
        ("chi2", pairwise.chi2_kernel(X, X[:9], gamma=7)),
    ],
)
def test_kernels_are_scikit_learns(name, expected, form):
    kernel = fit_kernel(name, 7, 2, 1, form(X), "view 1")
    assert_allclose(kernel(form(X), form(X[:9])), expected, rtol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_gamma_scale_is_svcs_on_centered_data_wherever_the_origin_is(form):
    table = np.where(X > 0.7, X, 0)
    svcs = 1 / (5 * (table - table.mean(axis=0)).var())
    assert fit_kernel("rbf", "scale", 3, 0, form(table), "").gamma == pytest.approx(svcs)
    assert fit_kernel("poly", "scale", 3, 0, form(table), "").gamma == pytest.approx(
        1 / (5 * table.var())
    )


def test_rbf_keeps_its_digits_far_from_the_origin():
    assert_allclose(fit_kernel("rbf", 0.5, 3, 0, X + 1e8, "")(X + 1e8, X + 1e8), K, atol=1e-7)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("far_rows", [[7], [7, 8], slice(0, 150), slice(None)])
@pytest.mark.parametrize("far", [1e4, 1.7e9, -1e15])
def test_rbf_is_right_whichever_rows_are_far_out(form, far_rows, far):
    table = np.where(X > 0.7, X, 0)
    table[far_rows, 0] += far
    kernel = fit_kernel("rbf", 0.5, 3, 0, form(table), "")
    expected = np.exp(-0.5 * cdist(table, table, "sqeuclidean"))
    assert_allclose(kernel.gram(form(table)).matrix, expected, atol=1e-9)
    assert_allclose(kernel(table[:9], form(table)), expected[:9], atol=1e-9)


def spoilt(rows, columns, value):
    matrix = K.copy()
    matrix[rows, columns] = value
    return matrix


SIGNS = np.random.default_rng(1).choice([-1, 1], 400)
LOCAL_FAULT = np.eye(400)
LOCAL_FAULT[3:6, 3:6] = [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (spoilt(3, 351, K[3, 351] + 0.01), "not symmetric"),
        (K[::-1], "not symmetric"),
        (spoilt(7, 9, np.nan), "NaN or infinity"),
        (spoilt(7, 7, np.inf), "NaN or infinity"),
        (spoilt([1, 399], [399, 1], 1.5), "indefinite"),
        (spoilt(5, 5, -1), "indefinite"),
        (K - 0.001 * np.outer(SIGNS, SIGNS), "indefinite"),
        (LOCAL_FAULT, "indefinite"),
        (np.roll(LOCAL_FAULT, 43, axis=(0, 1)), "indefinite"),
        (pairwise.euclidean_distances(X), "indefinite"),
        (pairwise.sigmoid_kernel(X, gamma=1, coef0=-2), "indefinite"),
        (K[:, :9], r"square; got shape \(400, 9\)"),
    ],
)
def test_matrices_that_are_no_kernel_are_refused(matrix, message):
    with pytest.raises(ValueError, match=f"view 2.*{message}"):
        checked_gram(matrix, "view 2")


def test_single_precision_kernels_pass():
    for matrix in (pairwise.rbf_kernel(X.astype(np.float32)), X.astype("f4") @ X.astype("f4").T):
        checked = checked_gram(matrix, "view 1")
        assert_allclose(checked, checked.T, atol=1e-10)
        assert_allclose(checked, matrix, atol=1e-5)
