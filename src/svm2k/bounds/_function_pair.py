"""A fitted pair of functions, as the bounds on its error see it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from svm2k.bounds._checks import Array, check_pair, check_signs
from svm2k.bounds._grams import Grams, checked_pair


@dataclass(frozen=True)
class FunctionPair:
    """Gram matrices, labels, the values of f_1 and f_2 on all rows, and the norms of (w_k, b_k)."""

    grams: Grams
    y: Array
    scores: Array
    norms: Array

    @property
    def margins(self) -> Array:
        """The values of y (f_1 + f_2) / 2 on the labeled rows."""
        return self.y * self.scores[:, : len(self.y)].mean(axis=0)

    def squared_norms(self, penalties: Array, rows: slice) -> Array:
        """Return the squared co-regularized norm for each penalty on the agreement ``rows``."""
        d = self.scores[0, rows] - self.scores[1, rows]
        return self.norms @ self.norms + penalties * (d @ d)


def checked_function_pair(
    K1: ArrayLike, K2: ArrayLike, y: ArrayLike, scores: ArrayLike, norms: ArrayLike
) -> FunctionPair:
    """Return the checked arguments of a bound on the error."""
    y = check_signs("y", y, ndim=1)
    grams = checked_pair(K1, K2, len(y))
    scores = np.asarray(scores, dtype=np.float64)
    if scores.shape != (2, grams[0].shape[0]):
        raise ValueError(
            f"scores must hold f1 and f2 on every row, in shape {(2, grams[0].shape[0])}; "
            f"got shape {scores.shape}."
        )
    if not np.isfinite(scores).all():
        raise ValueError("scores holds NaN or infinity.")
    norms = check_pair("norms", norms)
    for view, (K, f, norm) in enumerate(zip(grams, scores, norms, strict=True), start=1):
        # Cauchy-Schwarz gives the least norm that these scores allow. A smaller one is a mistake,
        # and would make every bound too small.
        least = np.max(np.abs(f) / np.sqrt(K.diagonal + 1))
        if least > norm * (1 + 1e-4):
            raise ValueError(
                f"The scores of view {view} need a norm of at least {least:.4g}, but norms gives "
                f"{norm:.4g}. It must be the norm of (w, b), with the bias."
            )
    return FunctionPair(grams, y, scores, norms)
