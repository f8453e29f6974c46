"""A model against its own simpler versions, on folds of the user's labels."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from svm2k._data.groups import effective_size
from svm2k._data.labels import warn_unless_unlabeled
from svm2k._data.training_set import TrainingSet
from svm2k._estimators.labeled_kfold import require_folds
from svm2k._estimators.refit import Refit, Refitter
from svm2k._estimators.svm2k import SVM2K
from svm2k._estimators.svm2k_cv import SVM2KCV
from svm2k._training.cross_validation import cross_validate, tested_rows
from svm2k._training.features import learn_features
from svm2k._training.folds import Fold
from svm2k._training.scores import per_class
from svm2k._utils.advice import silenced
from svm2k._utils.checks import view_name
from svm2k._utils.memory import require_memory
from svm2k._views.canonical import MOST_COMPONENTS, held_out_correlations
from svm2k._views.diffusion import DiffusionMap
from svm2k._views.grams import dense_block, whole
from svm2k.diagnosis._result import JOINED, MODEL, NO_AGREEMENT, NO_UNLABELED, Diagnosis


def diagnose(
    model: SVM2K | SVM2KCV,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: int = 5,
    n_jobs: int | None = None,
) -> Diagnosis:
    """Find out from your own labels whether agreement and the unlabeled rows help.

    The model is compared with simpler versions of itself, by cross-validation on the same folds.
    The versions are each view alone, one SVM on the sum of the views' kernels, the model without
    agreement, and the model without unlabeled rows. If there is only one view, only the last of
    these is used.

    An ``SVM2KCV`` chooses its hyperparameters again in every fold, while an ``SVM2K`` keeps its
    ``C`` throughout. A version that uses one view predicts the most common class for the rows that
    lack that view. See :ref:`sec-own-data-diagnose`.

    Parameters
    ----------
    model : SVM2K or SVM2KCV
        Fitted or not. Only its parameters are read.
    X, y, groups
        As in :meth:`SVM2K.fit`. A group, or by default a row with its exact copies, stays in one
        fold. The confidence intervals assume that the groups are independent, and count each group
        like a single row.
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
    model._check_params()
    data, _ = model._read_training_set(X, y, None, groups, needs_folds=True)
    if model.agreement != "labeled":
        warn_unless_unlabeled(data.labels)
    folds = require_folds(data.labels, data.groups, cv, random_state=0)
    correlations = _canonical_correlations(model, data)

    refitter = Refitter(model, X, data.groups)
    if isinstance(model.class_weight, dict):  # The refits get the classes' numbers for labels.
        refitter.estimator.set_params(class_weight=dict(enumerate(data.class_weights)))
    codes = np.where(data.labels.is_labeled, data.labels.code_of_row, np.nan)
    every_version = partial(_predict_by_each_version, refitter, codes)
    [predicted] = cross_validate([every_version], folds, parallel=True, n_jobs=n_jobs)

    tested = tested_rows(folds)
    versions = [NO_UNLABELED, MODEL]
    if data.n_views > 1:
        alone = [f"{view_name(k)} alone" for k in range(data.n_views)]
        versions = [*alone, JOINED, NO_AGREEMENT, *versions]
    is_right = pd.DataFrame(predicted == codes[tested, None], index=tested, columns=versions)
    return Diagnosis(is_right.sort_index(), correlations, effective_size(data.groups[tested]))


def _predict_by_each_version(refitter: Refitter, y: np.ndarray, fold: Fold) -> np.ndarray:
    """The test rows' classes, with a column for each version of the model."""
    train, test = fold
    labeled = train[~np.isnan(y[train])]
    commonest = int(np.bincount(y[labeled].astype(int)).argmax())

    def predicted(refit: Refit) -> np.ndarray:
        return refit.predict(refitter.parts, refitter.present, test, otherwise=commonest)

    columns: list[np.ndarray] = []
    # A version that collapses or learns nothing shows as such in the table.
    with silenced():
        if len(refitter.parts) > 1:
            full, separate = refitter.fit_with_and_without_agreement(train, y)
        else:
            full, separate = refitter.fit(train, y), None
        no_agreement: dict[str, Any] = {"C_etas": [0]}
        no_unlabeled: dict[str, Any] = {}
        if isinstance(full.model, SVM2K):
            # If the model raised its own C, the simpler versions get the same.
            same_C = {"C": full.model.C_[0]} if full.model._may_raise_C else {}
            no_agreement, no_unlabeled = {"C_eta": 0, **same_C}, {"map_rows": "auto", **same_C}
        if separate is not None:
            if _holds_each_view_alone(separate, refitter):
                scores, _ = separate.model._scores(separate.input(refitter.parts, test))
                columns.extend(separate.model.classes_[per_class(scores).argmax(axis=-1)])
            else:
                for k, has_view in enumerate(refitter.present):
                    if len(set(y[labeled[has_view[labeled]]])) > 1:
                        columns.append(predicted(refitter.fit(train, y, [k], **no_agreement)))
                    else:
                        columns.append(np.full(len(test), commonest))
            columns.append(_predict_by_joined_views(refitter, separate, y, labeled, test))
            columns.append(predicted(separate))
        columns.append(predicted(refitter.fit(labeled, y, **no_unlabeled)))
        columns.append(predicted(full))
    return np.column_stack(columns)


def _holds_each_view_alone(separate: Refit, refitter: Refitter) -> bool:
    """Whether each view's SVM in the model without agreement is the one it would get alone.

    A search weighs its views together, and diffusion features come from a walk through all views.
    Where rows lack views, a view alone has other landmarks and other class weights.
    """
    if not (isinstance(separate.model, SVM2K) and refitter.present.all()):
        return False
    return not any(isinstance(view.map, DiffusionMap) for view in separate.model._model.views)


def _predict_by_joined_views(
    refitter: Refitter, separate: Refit, y: np.ndarray, labeled: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """The test rows' classes by one SVM on the features of `separate`, side by side."""
    rows, n_labeled, model = np.r_[labeled, test], len(labeled), separate.model
    require_memory(4 * 8 * len(rows) ** 2, f"Joining {len(rows):,} labeled rows", "Label fewer.")
    tables, present = model._read_views(separate.input(refitter.parts, rows))
    members = model.estimators_ if isinstance(model, SVM2KCV) else [model]
    kernel = np.zeros((len(rows), len(rows)))
    for member in members:
        for k in np.flatnonzero(present.any(axis=1)).tolist():
            view = member._model.views[k]
            if view.is_precomputed:
                gram = dense_block(refitter.parts[separate.views[k]][np.ix_(rows, rows)])
            else:
                gram = whole(view.gram(view.transform(tables[k]), hold_whole=True)).matrix
            kernel += np.where(np.outer(present[k], present[k]), gram, 0) / len(members)

    svm: SVM2K | SVM2KCV
    if isinstance(model, SVM2KCV):
        svm = SVM2KCV(Cs=list(map(np.mean, model.Cs)), C_etas=[0], ranks=[None])
    else:
        svm = SVM2K(C=np.mean(model.C_), C_eta=0)
    svm.set_params(kernel="precomputed", class_weight=model.class_weight, unlabeled=np.nan)
    svm.fit([kernel[:n_labeled, :n_labeled]], y[labeled], groups=refitter.groups_of(labeled))
    return svm.predict([kernel[n_labeled:, :n_labeled]])


def _canonical_correlations(model: SVM2K | SVM2KCV, data: TrainingSet) -> np.ndarray:
    """Between the views' leading kernel principal components; for a search, its first kind."""
    if data.n_views == 1:
        return np.empty(0)
    if isinstance(model, SVM2KCV):
        settings = model._candidates(data, model._choose_scalings(data))[0]
    else:
        settings = model._hyperparameters(data)
    views = tuple(replace(view, rank=view.rank or MOST_COMPONENTS) for view in settings.views)
    [features] = learn_features(replace(data, map_rows="auto"), [views])
    return held_out_correlations(features.data.tables, data.present)
