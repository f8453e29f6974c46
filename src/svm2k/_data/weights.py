"""How much each row and each class counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from svm2k._utils.checks import positive


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """One finite weight, zero or more, for each row."""
    if sample_weight is None:
        return np.broadcast_to(1.0, n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, dtype=float, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight needs one entry for each of the {n_rows} rows, labeled or not; got "
            f"shape {weights.shape}."
        )
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative, first at row {np.argmax(weights < 0)}.")
    if not weights.any():
        raise ValueError("sample_weight is zero on all rows; some weights must be positive.")
    return weights


def class_weights(class_weight: Any, classes: list[Any], totals: np.ndarray) -> np.ndarray:
    """Each class's factor on C. `totals` holds the weight of each class's labeled rows."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.mean() / totals
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    unknown = [label for label in class_weight if label not in classes]
    if unknown and any(label not in class_weight for label in classes):
        raise ValueError(f"class_weight names {unknown}, but the classes are {classes}.")
    return np.array([positive(f"class_weight[{c!r}]", class_weight.get(c, 1.0)) for c in classes])
