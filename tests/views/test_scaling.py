"""Each scaling on its own. How the search chooses one is tested in tests/search."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import pairwise_distances

from svm2k._views.scaling import SCALINGS, fit_scaling


@pytest.mark.parametrize("name", [name for name in SCALINGS if not SCALINGS[name].for_counts])
def test_typical_rows_end_a_squared_distance_of_two_apart_despite_an_outlier(blobs, name):
    view = blobs()[0][0]
    view[0] = 1e10
    distances = pairwise_distances(
        fit_scaling(name, view, "").transform(view), metric="sqeuclidean"
    )
    assert np.median(distances[np.triu_indices(len(view), 1)]) == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize("name", SCALINGS)
def test_sparse_and_dense_tables_are_scaled_alike_and_stay_sparse(name):
    rng = np.random.default_rng(0)
    table = np.c_[rng.poisson(0.1, (90, 40)), 1.7e9 + rng.uniform(0, 60, 90)]
    dense, thin = (fit_scaling(name, X, "").transform(X) for X in (table, sparse.csr_array(table)))
    assert thin.nnz <= np.count_nonzero(table)
    np.testing.assert_allclose(thin.toarray(), dense, atol=1e-9)


@pytest.mark.parametrize("name", SCALINGS)
def test_a_column_that_is_rarely_nonzero_is_kept(name):
    table = np.random.default_rng(0).poisson(0.1, (90, 40))
    assert (fit_scaling(name, table, "").weights > 0).all()
