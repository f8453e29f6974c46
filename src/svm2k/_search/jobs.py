"""The fits that a search sends through joblib: one fold of a path of settings, or one refit."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from svm2k._data.training_set import Sample
from svm2k._search.candidates import Candidate
from svm2k._search.stacking import MOST_MODELS
from svm2k._training.model import FittedModel, Settings, fit_model, held_out_scores, prepare
from svm2k._utils.jobs import run_with_progress
from svm2k._utils.memory import require_memory
from svm2k._views.learning import ViewSettings, learn_views
from svm2k._views.view import View, transform_together

# Folds only rank the candidates, which a rough solution on a sample of the rows does as well.
_FOLD_TOL = 1e-2
_FOLD_UNLABELED_ROWS = 500
_FEW_LABELS = 300  # up to here SMO is the faster solver for SVMs that need not agree


@dataclass(frozen=True, eq=False)
class Space:
    """Views, and the training rows' features under them.

    The arrays travel inside this record because joblib's Dask backend scatters bare arrays, and
    scattered data is lost with the worker that holds it.
    """

    views: list[View]
    sample: Sample

    def take(self, rows: np.ndarray) -> "Space":
        return Space(self.views, self.sample.take(rows, [v.is_precomputed for v in self.views]))


def learn_spaces(
    families: dict[str, list[ViewSettings]], candidates: list[Candidate], sample: Sample
) -> dict[Any, Space]:
    width = sum(rank or 0 for _, ranks in {c.space for c in candidates} for rank in ranks)
    # A final fit also keeps about four numbers for each row, view and binary problem.
    kept = 4 * min(len(candidates), MOST_MODELS) * len(sample.tables) * len(sample.labels.signs)
    advice = "Try fewer or lower `ranks`, or fit to a sample of the unlabeled rows."
    require_memory(
        8 * sample.n_rows * (width + kept), f"A search on {sample.n_rows:,} rows", advice
    )
    spaces = {}
    for family, settings in families.items():
        ranks = list(dict.fromkeys(c.ranks for c in candidates if c.family == family))
        views = learn_views(settings, ranks, sample.tables, sample.present)
        features = [
            transform_together([entry[k] for entry in views], table)
            for k, table in enumerate(sample.tables)
        ]
        for i, entry in enumerate(ranks):
            tables = [of_view[i] for of_view in features]
            spaces[family, entry] = Space(views[i], replace(sample, tables=tables))
    return spaces


def settings_of(candidate: Candidate, sample: Sample, epsilon: float, tol: float) -> Settings:
    is_easy = candidate.C_eta == 0 and len(sample.labels.codes) <= _FEW_LABELS
    solver = "smo" if is_easy and None not in candidate.ranks else "auto"
    return Settings(candidate.C, candidate.C_eta, float(epsilon), tol, solver)


def cross_validate(
    spaces: dict[Any, Space],
    candidates: list[Candidate],
    folds: list[np.ndarray],
    unlabeled: np.ndarray,
    epsilon: float,
    recenter: bool,
    n_jobs: int | None,
) -> np.ndarray:
    """Held-out scores, of shape (candidates, views, rows, problems), fold after fold.

    `unlabeled` lists the unlabeled rows in the order in which the folds' sample takes them.
    """
    sample = next(iter(spaces.values())).sample
    if not folds:
        return np.empty((len(candidates), len(sample.tables), 0, len(sample.labels.signs)))
    labeled = np.flatnonzero(sample.labels.is_labeled)
    with_unlabeled = np.union1d(labeled, unlabeled[: max(_FOLD_UNLABELED_ROWS, len(labeled))])
    paths = [
        (
            spaces[space].take(with_unlabeled if agrees else labeled),
            [settings_of(candidate, sample, epsilon, _FOLD_TOL) for candidate in path],
        )
        for (space, agrees), path in groupby(candidates, lambda c: (c.space, c.C_eta > 0))
    ]
    ratio = sample.labels_per_agreeing_row
    calls = [(*path, hidden, ratio, recenter) for path in paths for hidden in folds]
    results = iter(run_with_progress("cross-validation", _fold, calls, n_jobs))
    return np.concatenate([np.concatenate([next(results) for _ in folds], axis=2) for _ in paths])


def _fold(
    space: Space, path: list[Settings], hidden: np.ndarray, ratio: float, recenter: bool
) -> np.ndarray:
    # Both penalties are sums. Keep their balance as it will be in the fit to all the rows.
    factor = space.sample.hiding(hidden).labels_per_agreeing_row / ratio if ratio else 0.0
    training = prepare(space.views, space.sample, path[-1])
    path = [replace(settings, C_eta=factor * settings.C_eta) for settings in path]
    return held_out_scores(training, path, hidden, recenter)


def refit(space: Space, settings: Settings) -> FittedModel:
    return fit_model(prepare(space.views, space.sample, settings), settings)
