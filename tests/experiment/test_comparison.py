import numpy as np
import pandas as pd
import pytest
from scipy import stats

from svm2k.experiment import paired_difference


def test_paired_interval_is_scipys():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 8))
    rows = pd.concat(
        pd.DataFrame({"class": "a", "seed": range(8), "method": method, "accuracy": values})
        for method, values in (("svm2k", ours), ("svm_concatenated", theirs))
    ).sample(frac=1, random_state=0)
    expected = [np.mean(ours - theirs), *stats.ttest_rel(ours, theirs).confidence_interval()]
    np.testing.assert_allclose(paired_difference(rows).loc["a"], expected)
    with pytest.raises(ValueError, match="Unknown method 'svm'"):
        paired_difference(rows, baseline="svm")


def test_two_splits_with_the_same_gain_give_no_interval():
    rows = pd.DataFrame({"class": "a", "seed": [0, 0, 1, 1], "accuracy": [91.0, 90.0, 81.0, 80.0]})
    rows["method"] = ["svm2k", "svm_concatenated"] * 2
    np.testing.assert_array_equal(paired_difference(rows).loc["a"], [1, np.nan, np.nan])
