import numpy as np
import pytest

from svm2k.experiment import Settings


@pytest.mark.parametrize(
    ("name", "value"),
    [("labeled_fraction", 5), ("C", 0), ("C_eta", "x"), ("rank", 2.5), ("svm_C", np.nan)],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        Settings(**{name: value})
