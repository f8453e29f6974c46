"""Picking a method's hyperparameters from the labeled rows of one split."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from svm2k import CollapseWarning
from svm2k.experiment._methods import Method, MethodFit, MethodSettings
from svm2k.experiment._settings import AUTO
from svm2k.experiment._split import Split

_FOLDS = 4


def choose(split: Split, method: Method, given: MethodSettings) -> MethodSettings:
    """Complete `given` with the candidate that does best in cross-validation."""
    fixed = {name: value for name, value in given.items() if value != AUTO}
    candidates = _candidates(split, method, fixed)
    rows = np.flatnonzero(split.labeled)
    y = split.labels[rows]
    n_folds = min(_FOLDS, int(np.sum(y > 0)), int(np.sum(y < 0)))
    if len(candidates) == 1 or n_folds < 2:
        return candidates[0]
    folds = [rows[hidden] for _, hidden in StratifiedKFold(n_folds).split(rows, y)]

    def merit(candidate: MethodSettings) -> tuple[int, float]:
        """The number of labels that it gets right. Ties are common, and the AUC breaks them."""
        scores = _held_out_scores(split, method.learner, candidate, folds)[rows]
        return np.sum(np.sign(scores) == y), roc_auc_score(y, scores)

    def best() -> MethodSettings:
        # A candidate that collapses loses the comparison, so it needs no warning.
        with warnings.catch_warnings(action="ignore", category=CollapseWarning):
            return max(candidates, key=merit)

    return split.maps.once(("choice", split.key, method.learner, repr(candidates)), best)


def _held_out_scores(
    split: Split,
    learner: Callable[..., MethodFit],
    hyperparameters: MethodSettings,
    folds: list[NDArray],
) -> NDArray:
    """Score the rows of each fold by a fit from which their labels are hidden."""
    scores = np.zeros(len(split.labels))
    for hidden in folds:
        scores[hidden] = learner(split.hiding(hidden), **hyperparameters).scores[hidden]
    return scores


def _candidates(split: Split, method: Method, fixed: MethodSettings) -> list[MethodSettings]:
    """The method's distinct candidates, with the `fixed` values, in the units of this split."""
    n_labeled = int(split.labeled.sum())
    distinct = []
    for relative in method.candidates:
        candidate = relative | fixed
        picked = relative.keys() - fixed.keys()
        # The low-rank map brings a view to unit variance.
        has_unit_variance = candidate.get("rank") is not None or method.whitens
        if "C" in picked and not has_unit_variance:
            C = np.divide(candidate["C"], split.maps.variance or 1.0)
            candidate["C"] = tuple(C.tolist()) if C.ndim else float(C)
        if "C_eta" in picked:
            labeled_per_unlabeled = n_labeled / (len(split.labels) - n_labeled)
            candidate["C_eta"] *= float(np.min(candidate["C"])) * labeled_per_unlabeled
        if candidate not in distinct:
            distinct.append(candidate)
    return distinct
