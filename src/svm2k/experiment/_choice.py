"""Picking a method's hyperparameters from the labeled rows of one split."""

import warnings
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from svm2k import CollapseWarning
from svm2k._training.cross_validation import Fold, cross_validate, tested_rows
from svm2k.experiment._methods import Method, MethodSettings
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
    # The book's stored results were picked on these folds, which are scikit-learn's.
    splits = StratifiedKFold(n_folds).split(rows, y)
    folds = [Fold(rows[train], rows[test]) for train, test in splits]
    truth = split.labels[tested_rows(folds)]

    def merit(scores: NDArray) -> tuple[int, float]:
        """The number of labels that it gets right. Ties are common, and the AUC breaks them."""
        return np.sum(np.sign(scores) == truth), roc_auc_score(truth, scores)

    def best() -> MethodSettings:
        methods = [partial(_test_scores, split, method, candidate) for candidate in candidates]
        # A candidate that collapses loses the comparison, so it needs no warning.
        with warnings.catch_warnings(action="ignore", category=CollapseWarning):
            merits = list(map(merit, cross_validate(methods, folds)))
        return candidates[merits.index(max(merits))]

    return split.maps.once(("choice", split.key, method.learner, repr(candidates)), best)


def _test_scores(split: Split, method: Method, settings: MethodSettings, fold: Fold) -> NDArray:
    """The test rows stay in the fit as unlabeled rows, as the experiment's own test rows do."""
    return method.learner(split.hiding(fold.test), **settings).scores[fold.test]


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
