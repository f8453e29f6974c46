"""A quick trial of agreement, which decides whether a large search pays for it.

Ridge regression stands in for the SVMs. It fits all classes at once, so it can test every label in
the time that a few binary SVMs with agreement would take.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from svm2k._data.training_set import TrainingSet
from svm2k._training.cross_validation import cross_validate, tested_rows
from svm2k._training.folds import Fold, deal_folds
from svm2k._training.scores import mean_over_views

# A smaller gain in accuracy is often a matter of one or two held-out rows.
CLEAR_GAIN = 0.03
_RIDGE = 1.0  # for rows of unit length
_MOST_PAIRED_ROWS = 500


def pilot_gain(agreeing: TrainingSet, separate: Iterable[TrainingSet], n_folds: int) -> float:
    """The held-out accuracy with agreement, less the best one without; 0 if none can be measured.

    The training sets hold the same rows in different features.
    """
    # Unshuffled folds leave the search's random numbers as they would be without a pilot.
    folds = deal_folds(agreeing.labels, agreeing.groups, n_folds, rng=None)
    if not folds:
        return 0.0
    methods = [partial(_held_out_classes, agreeing, agrees=True)]
    methods += [partial(_held_out_classes, data, agrees=False) for data in separate]
    tested = tested_rows(folds)
    is_right = np.array(cross_validate(methods, folds)) == agreeing.labels.code_of_row[tested]
    accuracies = np.average(is_right, axis=1, weights=agreeing.weights[tested])
    return float(accuracies[0] - accuracies[1:].max())


def _held_out_classes(data: TrainingSet, fold: Fold, *, agrees: bool) -> np.ndarray:
    training = data.training_on(fold.train)
    paired = np.flatnonzero(training.is_paired & agrees)
    paired = paired[:: 1 + len(paired) // _MOST_PAIRED_ROWS]
    coefficients = ridge_coefficients(training, paired)
    tables = _centered_rows(data, fold.test)
    scores = np.array([table @ own for table, own in zip(tables, coefficients, strict=True)])
    return mean_over_views(scores, data.present[:, fold.test]).argmax(axis=1)


def ridge_coefficients(data: TrainingSet, paired: np.ndarray) -> list[np.ndarray]:
    """Each view's coefficients, of shape (features, classes).

    They minimize the squared errors on the labeled rows, the ridge, and the squared distances of
    the views' scores from their mean on the rows `paired`. Those rows together weigh as much as
    the labeled ones.
    """
    targets = np.eye(len(data.labels.classes))[data.labels.codes]
    targets /= data.label_weights @ targets  # Every class counts alike, however many labels it has.
    targets -= np.average(targets, axis=0, weights=data.label_weights)
    pulls = data.weights[paired] * data.label_weights.sum()
    pulls /= data.weights[paired].sum()

    # Given the mean scores, each view is a regression of its own: `alone + response @ means`.
    on_labeled = _centered_rows(data, np.flatnonzero(data.labels.is_labeled))
    on_paired = _centered_rows(data, paired)
    alone, responses = [], []
    for L, U in zip(on_labeled, on_paired, strict=True):
        weighted_L, weighted_U = L.T * data.label_weights, U.T * pulls
        inverse = np.linalg.inv(weighted_L @ L + weighted_U @ U + _RIDGE * np.eye(L.shape[1]))
        alone.append(inverse @ (weighted_L @ targets))
        responses.append(inverse @ weighted_U)

    # The means must be those of the scores that they lead to, which is one linear system.
    averaging = np.hstack(on_paired) / data.present[:, paired].sum(axis=0)[:, None]
    feedback = averaging @ np.vstack(responses)
    means = np.linalg.solve(np.eye(len(paired)) - feedback, averaging @ np.vstack(alone))
    return [own + response @ means for own, response in zip(alone, responses, strict=True)]


def _centered_rows(data: TrainingSet, rows: np.ndarray) -> list[np.ndarray]:
    """Each view's features on these rows. A row that lacks the view gets zeros."""
    return [
        (table[rows] - has_view @ table / has_view.sum()) * has_view[rows, None]
        for table, has_view in zip(data.tables, data.present, strict=True)
    ]
