"""What the report needs from a fitted model: its rows, its predictions, and a way to refit it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from svm2k._data.labels import read_labels
from svm2k._data.layout import fit_layout, split_training_views
from svm2k._data.tables import Table
from svm2k._estimators.refit import Refitter
from svm2k._estimators.svm2k import SVM2K
from svm2k._estimators.svm2k_cv import SVM2KCV
from svm2k._utils.advice import silenced
from svm2k.bounds._checks import Array, Views
from svm2k.bounds._models import labeled_first, training_scores

Model = SVM2K | SVM2KCV


@dataclass(frozen=True, eq=False)
class Spare:
    """Rows that the fit never saw, cut into views, and the classifier's classes for them."""

    parts: list[Table | pd.DataFrame | pd.Series | None]
    present: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True, eq=False)
class Deployed:
    """A classifier on its training rows. Classes are numbers from 0, and -1 is no label."""

    name: str
    training: Refitter
    codes: np.ndarray
    predicted: np.ndarray

    @property
    def labeled(self) -> np.ndarray:
        return np.flatnonzero(self.codes >= 0)

    @property
    def unlabeled(self) -> np.ndarray:
        return np.flatnonzero(self.codes < 0)

    @property
    def n_classes(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def is_kernel(self) -> list[bool]:
        """Whether each view is a precomputed kernel."""
        return self.training.is_precomputed

    def tables(self, spare: Spare | None, seen: np.ndarray) -> tuple[list[Table], np.ndarray]:
        """Each view of the training rows and then the spare ones, and which rows have each view.

        `preprocess` is learned again, from the rows that `seen` lists.
        """
        estimator = self.training.estimator
        parts, present, layout = split_training_views(
            self.training.parts, None, estimator.kernel, estimator.preprocess, estimator._prepares
        )
        is_seen = present & np.isin(np.arange(present.shape[1]), seen)
        # Callers ignore a view that none of those rows has. Its transformer must still be fitted,
        # so it gets all the rows.
        is_seen |= present & ~is_seen.any(axis=1, keepdims=True)
        layout, tables = fit_layout(layout, parts, present, is_seen)
        if spare is None:
            return tables, present
        for k, spare_table in enumerate(layout.tables(spare.parts, spare.present)):
            if spare_table is None:  # no spare row has this view, so any row can fill its place
                spare_table = tables[k][np.zeros(len(spare.predicted), dtype=int)]
            tables[k] = _stacked(tables[k], spare_table)
        return tables, np.hstack([present, spare.present])

    def refit(
        self, rows: np.ndarray, shown: np.ndarray, C_factor: float, spare: Spare | None
    ) -> tuple[np.ndarray, Array]:
        """Fit the model's settings to `rows`, with only the labels of the rows `shown`.

        Returns the predicted classes of all the training rows and then the spare ones, and the
        decision function of the training rows. A row that has none of the views of this fit gets
        the commonest class shown, and scores of zero.
        """
        training, everyone = self.training, np.arange(len(self.codes))
        changes: dict[str, Any] = {}
        if isinstance(training.estimator, SVM2K) and not training.estimator._is_automatic:
            C = training.estimator._C_of_each_view(len(training.parts))
            changes["C"] = tuple(C_factor * value for value in C)
        if not isinstance(training.estimator.class_weight, str):
            changes["class_weight"] = None  # a dict is keyed by the user's labels, not by codes
        y = np.where(np.isin(everyone, shown), self.codes, np.nan)
        with silenced():  # a poor fit only loosens the bound, so its warnings would mislead
            refit = training.fit(rows, y, **changes)

        commonest = int(np.bincount(self.codes[shown]).argmax())
        predicted = refit.predict(training.parts, training.present, everyone, commonest)
        if spare is not None:
            spare_rows = np.arange(len(spare.predicted))
            on_spare = refit.predict(spare.parts, spare.present, spare_rows, commonest)
            predicted = np.append(predicted, on_spare)
        scored = np.flatnonzero(training.present[refit.views].any(axis=0))
        values = refit.model.decision_function(refit.input(training.parts, scored))
        scores = np.zeros((len(everyone), *values.shape[1:]))
        scores[scored] = values
        return predicted.astype(int), scores


def _stacked(first: Table, second: Table) -> Table:
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([sparse.csr_array(first), sparse.csr_array(second)], format="csr")
    return np.vstack([first, second])


def checked_codes(model: Model, X: Views, y: ArrayLike) -> np.ndarray:
    """Each row's index in ``classes_`` or -1, if these are the rows and labels of the fit."""
    if not isinstance(model, SVM2K | SVM2KCV):
        raise TypeError(
            f"The report needs a fitted SVM2K or SVM2KCV; got {type(model).__name__}. From a "
            "pipeline, pass the model inside it and the rows as that model receives them."
        )
    check_is_fitted(model)
    labeled_first(model)
    # A search that was saved in format 1 kept nothing to compare the rows with.
    members = [model] if isinstance(model, SVM2K) else getattr(model, "estimators_", [])[:1]
    for member in members:
        training_scores(member, X)
    labels = read_labels(
        y, model._unfitted_copy().unlabeled, len(model.labeled_), wants_unlabeled=False
    )
    counted = model._layout.counted_rows
    counted_codes = labels.codes if counted is None else labels.take(counted).codes
    are_same = (
        np.array_equal(labels.is_labeled, model.labeled_)
        and np.array_equal(labels.classes, model.classes_)
        and all(member._fingerprint.has_labels(counted_codes) for member in members)
    )
    if not are_same:
        raise ValueError(
            "y is not the labels that the model was fitted on, with the same rows unlabeled."
        )
    return labels.code_of_row


def predicted_codes(model: Model, X: Views, against_rest: int | None) -> np.ndarray:
    """Each row's predicted index in ``classes_``, or 1 and 0 for one class against the rest."""
    if against_rest is None:
        return np.searchsorted(model.classes_, model.predict(X))
    return (np.nanmean(model.view_decision_function(X)[:, against_rest], axis=1) > 0).astype(int)


def read_spare(model: Model, X: Views, spare: Views, against_rest: int | None) -> Spare:
    def fingerprints(rows: Views) -> pd.Series:
        scores = model.view_decision_function(rows)
        rounded = pd.DataFrame(scores.reshape(len(scores), -1).round(8))
        return pd.util.hash_pandas_object(rounded, index=False)

    try:
        new = fingerprints(spare)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`spare` must be rows that the model can predict: {error}") from error
    seen = fingerprints(X)
    # Discrete data repeat by chance, but then as often among the training rows. Allow that rate,
    # and three standard errors more.
    share, by_chance = new.isin(seen).mean(), seen.duplicated(keep=False).mean()
    if share > by_chance + 3 * np.sqrt((by_chance + 1 / len(new)) / len(new)):
        raise ValueError(
            f"{share:.0%} of the spare rows are also in X. `spare` must be rows that the fit never "
            "saw: set some unlabeled rows aside, and fit without them."
        )
    parts, present = model._split_views(spare)
    return Spare(parts, present, predicted_codes(model, spare, against_rest))
