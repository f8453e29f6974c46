"""A model against its own simpler versions, on folds of the user's labels."""

from typing import Any

import numpy as np
import pandas as pd

from svm2k._data.training_set import read_sample
from svm2k._estimators.labeled_kfold import LabeledKFold
from svm2k._estimators.refit import Refit, Refitter
from svm2k._estimators.svm2k import SVM2K
from svm2k._estimators.svm2k_cv import SVM2KCV
from svm2k._utils.advice import silenced
from svm2k._utils.jobs import run_with_progress
from svm2k._utils.memory import require_memory
from svm2k._views.canonical import MOST_COMPONENTS, held_out_correlations
from svm2k._views.grams import dense_block, whole
from svm2k._views.learning import learn_views, read_ranks, read_view_settings
from svm2k.diagnosis._result import JOINED, MODEL, NO_AGREEMENT, NO_UNLABELED, Diagnosis


def diagnose(
    model: SVM2K | SVM2KCV, X: Any, y: Any, *, cv: int = 5, n_jobs: int | None = None
) -> Diagnosis:
    """Find out from your own labels whether agreement and the unlabeled rows help.

    The model's settings are cross-validated beside simpler ones on the same folds: each view alone,
    one SVM on the sum of the views' kernels, no agreement, and no unlabeled rows. A search makes
    its choices again in every fold, while an ``SVM2K`` keeps its ``C`` throughout. A view alone
    gives the commonest class to the rows that lack it. See :ref:`sec-own-data-diagnose`.

    Parameters
    ----------
    model : SVM2K or SVM2KCV
        Fitted or not. Only its parameters are read.
    X, y
        As in :meth:`SVM2K.fit`. The intervals take the labeled rows to be independent.
    cv : int
        The number of folds, as in :class:`LabeledKFold`.
    n_jobs : int, optional
        How many folds joblib runs at once.

    Returns
    -------
    svm2k.diagnosis.Diagnosis
    """
    if not isinstance(model, SVM2K | SVM2KCV):
        raise TypeError(
            f"diagnose needs an SVM2K or an SVM2KCV; got {type(model).__name__}. From a pipeline, "
            "pass the model inside it and the rows as that model receives them."
        )
    params = model.get_params(deep=False)
    sample, _ = read_sample(X, y, None, params, wants_agreement=True)
    codes = np.full(sample.n_rows, np.nan)
    codes[sample.labels.is_labeled] = sample.labels.codes
    if isinstance(params["class_weight"], dict):
        params["class_weight"] = dict(enumerate(sample.class_weights))
    folds = list(LabeledKFold(cv).split(None, codes))
    training = Refitter.of(type(model), params, X)
    correlations = _correlations(training, codes)
    calls = [(training, codes, train, test) for train, test in folds]
    is_right = pd.concat(run_with_progress("folds", _fold, calls, n_jobs)).sort_index()
    return Diagnosis(is_right, correlations)


def _no_agreement(training: Refitter) -> dict[str, Any]:
    return {"C_eta": 0} if "C_eta" in training.params else {"C_etas": [0]}


def _fold(training: Refitter, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> pd.DataFrame:
    """For each test row and each version of the model, whether it was classified rightly."""
    labeled, separate = train[~np.isnan(y[train])], _no_agreement(training)
    commonest = np.bincount(y[labeled].astype(int)).argmax()
    own_maps = {"map_rows": "all"} if "map_rows" in training.params else {}

    def predicted(refit: Refit) -> np.ndarray:
        return refit.predict(training.parts, training.present, test, commonest)

    found = {}
    # A version that collapses or learns nothing shows as such in the table.
    with silenced():
        for k, has_view in enumerate(training.present):
            can_learn = len(set(y[labeled[has_view[labeled]]])) > 1
            found[f"view {k + 1} alone"] = (
                predicted(training.fit(train, y, [k], **separate)) if can_learn else commonest
            )
        apart = training.fit(train, y, **separate)
        found[JOINED] = _joined(training, apart, y, labeled, test)
        found[NO_AGREEMENT] = predicted(apart)
        found[NO_UNLABELED] = predicted(training.fit(labeled, y, **own_maps))
        found[MODEL] = predicted(training.fit(train, y))
    return pd.DataFrame({name: classes == y[test] for name, classes in found.items()}, index=test)


def _joined(
    training: Refitter, apart: Refit, y: np.ndarray, labeled: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """The test rows' classes by one SVM on the features of `apart`, side by side."""
    rows, n, params = np.r_[labeled, test], len(labeled), training.params
    require_memory(4 * 8 * len(rows) ** 2, f"Joining {len(rows):,} labeled rows", "Label fewer.")
    tables, present = apart.model.read_views(apart.input(training.parts, rows))
    members = getattr(apart.model, "estimators_", [apart.model])
    kernel = np.zeros((len(rows), len(rows)))
    for member in members:
        for k in np.flatnonzero(present.any(axis=1)).tolist():
            view = member.model_.views[k]
            if view.is_precomputed:
                gram = dense_block(training.parts[apart.views[k]][np.ix_(rows, rows)])
            else:
                gram = whole(view.gram(view.transform(tables[k]), hold_whole=True)).matrix
            kernel += np.where(np.outer(present[k], present[k]), gram, 0) / len(members)
    shared = {"kernel": "precomputed", "class_weight": params["class_weight"]}
    svm = (
        SVM2K(C=np.mean(params["C"]), C_eta=0, **shared)
        if "C" in params
        else SVM2KCV(Cs=list(map(np.mean, params["Cs"])), C_etas=[0], ranks=[None], **shared)
    )
    return svm.fit([kernel[:n, :n]] * 2, y[labeled]).predict([kernel[n:, :n]] * 2)


def _correlations(training: Refitter, y: np.ndarray) -> np.ndarray:
    """Between the views' leading kernel principal components; for a search, its first kind."""
    with silenced():
        model = training.fit(np.arange(len(y)), y, **_no_agreement(training)).model
    params = model.cv_results_["params"][0] if isinstance(model, SVM2KCV) else model.fitted_params_
    tables, present = model.read_views(training.parts)
    ranks = tuple(r or MOST_COMPONENTS for r in read_ranks("rank", params["rank"], len(tables)))
    [views] = learn_views(read_view_settings(params, len(tables)), [ranks], tables, present)
    features = [view.transform(table) for view, table in zip(views, tables, strict=True)]
    return held_out_correlations(features, present)
