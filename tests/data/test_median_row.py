import numpy as np
import pytest
from scipy import sparse

from svm2k._data.tables import median_row


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [1, 6, 7])
def test_the_median_row_is_numpys(n_rows, dtype, form):
    table = np.random.default_rng(0).normal(size=(n_rows, 4)).astype(dtype)
    table[0, :2] = np.nan, np.inf
    np.testing.assert_array_equal(median_row(form(table)), np.median(table.astype(float), axis=0))
