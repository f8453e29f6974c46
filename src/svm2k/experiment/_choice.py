"""Picking a method's settings from the labeled rows of one split."""

import warnings
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from svm2k import CollapseWarning
from svm2k.experiment import _methods as methods
from svm2k.experiment._methods import Learner, Sample
from svm2k.experiment._settings import AUTO

_FOLDS = 4
_RANKS = (40, 10, None)
# Four candidates at each rank for every method that has a price. The first is the most cautious,
# and wins a tie. C is for views of unit variance, and C_eta is in units of C m_L / m_U.
_SVM = [{"C": C} for C in (1.0, 0.2, 5.0, 25.0)]
_CANDIDATES: dict[Learner, list[dict[str, Any]]] = {
    methods.svm2k: [
        {"C": 1.0, "C_eta": 0.01},
        {"C": 10.0, "C_eta": 0.3},
        # The mean of two scores suffers from a weak view, unless a low price keeps that one flat.
        {"C": (1.0, 0.03), "C_eta": 0.01},
        {"C": (0.03, 1.0), "C_eta": 0.01},
    ],
    methods.concatenated_svm: _SVM,
    methods.first_view_svm: _SVM,
    methods.second_view_svm: _SVM,
    methods.separate_svms: _SVM,
    methods.coregularized_least_squares: [
        {"C": C, "coupling": coupling} for C in (1.0, 10.0) for coupling in (0.1, 3.0)
    ],
    methods.cca_then_svm: [{"n_pairs": n, "C": C} for n in (10, 3) for C in (0.3, 3.0)],
    methods.self_training: [{"C": C, "margin": m} for C in (1.0, 0.2) for m in (0.75, 0.4)],
    methods.two_clusters: [{}],
}


def choose(sample: Sample, learner: Learner, given: Mapping[str, Any]) -> dict[str, Any]:
    """Complete `given` with the candidates that do best on labels that their fit did not see."""
    fixed = {name: value for name, value in given.items() if value != AUTO}
    candidates = _candidates(sample, learner, fixed)
    rows = np.flatnonzero(sample.labeled)
    y = sample.labels[rows]
    n_folds = min(_FOLDS, int(np.sum(y > 0)), int(np.sum(y < 0)))
    if len(candidates) == 1 or n_folds < 2:
        return candidates[0]
    folds = [rows[hidden] for _, hidden in StratifiedKFold(n_folds).split(rows, y)]

    def merit(settings: dict[str, Any]) -> tuple[int, float]:
        """The labels that it gets right. So few often tie, and then its ranking decides."""
        scores = np.zeros(len(sample.labels))
        for hidden in folds:
            scores[hidden] = learner(sample.hiding(hidden), **settings).scores[hidden]
        return np.sum(np.sign(scores[rows]) == y), roc_auc_score(y, scores[rows])

    def best() -> dict[str, Any]:
        with warnings.catch_warnings(action="ignore", category=CollapseWarning):  # it just loses
            return max(candidates, key=merit)

    return sample.once(("choice", learner, *fixed.items()), best)


def _candidates(sample: Sample, learner: Learner, fixed: dict[str, Any]) -> list[dict[str, Any]]:
    n_labeled, distinct = int(sample.labeled.sum()), {}
    for rank, candidate in product(_RANKS, _CANDIDATES[learner]):
        settings = {"rank": rank} | candidate | fixed
        # The low-rank map and CCA bring a view to unit variance themselves.
        is_as_given = settings["rank"] is None and learner is not methods.cca_then_svm
        if "C" in candidate and "C" not in fixed and is_as_given:
            C = np.divide(settings["C"], sample.maps.variance or 1.0)
            settings["C"] = tuple(C.tolist()) if C.ndim else float(C)
        if "C_eta" in candidate and "C_eta" not in fixed:
            labeled_per_unlabeled = n_labeled / (len(sample.labels) - n_labeled)
            settings["C_eta"] *= float(np.min(settings["C"])) * labeled_per_unlabeled
        distinct[tuple(settings.values())] = settings
    return list(distinct.values())
