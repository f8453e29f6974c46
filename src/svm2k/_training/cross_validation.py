"""The one loop that cross-validates, and SVM_2K's scores on the rows that a fold holds out."""

from collections.abc import Callable, Sequence

import numpy as np

from svm2k._training.features import Features
from svm2k._training.folds import Fold
from svm2k._training.hyperparameters import Hyperparameters
from svm2k._training.model import train
from svm2k._training.scores import score_shifts_and_scales
from svm2k._utils.parallel import run_with_progress


def cross_validate(
    methods: Sequence[Callable[[Fold], np.ndarray]],
    folds: Sequence[Fold],
    *,
    parallel: bool = False,
    n_jobs: int | None = None,
) -> list[np.ndarray]:
    """Each method's predictions for all the test rows, in the order of `tested_rows`.

    A method fits to a fold's training rows, and returns an array with a row for each test row.
    With `parallel` the fits go through joblib, under its settings and `n_jobs`, and a long run
    shows a progress bar.
    """
    calls = [(method, fold) for method in methods for fold in folds]
    if not parallel:
        results = iter([method(fold) for method, fold in calls])
    else:
        results = iter(run_with_progress("cross-validation", _call, calls, n_jobs))
    return [np.concatenate([next(results) for _ in folds]) for _ in methods]


def _call(method: Callable[[Fold], np.ndarray], fold: Fold) -> np.ndarray:
    return method(fold)


def tested_rows(folds: Sequence[Fold]) -> np.ndarray:
    """The indices of the test rows, fold after fold."""
    return np.concatenate([np.empty(0, dtype=int), *(fold.test for fold in folds)])


def held_out_scores(
    features: Features, path: Sequence[Hyperparameters], fold: Fold, standardize: bool = False
) -> np.ndarray:
    """Train on a fold under each of the settings in `path`, and score its test rows.

    The result has the shape (test rows, settings, views, problems), with NaN where a row lacks the
    view. `standardize` applies `score_shifts_and_scales`.
    """
    training, result, all_scores = features.training_on(fold.train), None, []
    for settings in path:
        # Separate SVMs are solved in less time than it takes to prepare a warm start.
        result = train(training, settings, start=result if settings.C_eta > 0 else None)
        scores = result.scores
        if standardize:
            centers, units = score_shifts_and_scales(scores, training.data)
            scores = (scores - centers[:, None]) / units
        all_scores.append(scores[:, fold.test])
    has_view = features.data.present[:, fold.test, None]
    return np.moveaxis(np.where(has_view, all_scores, np.nan), 2, 0)
