"""Choosing each view's scaling: the unlabeled rows propose one, and the labels may overrule it.

No one scaling suits all tables: standardizing rescues columns in different units, and ruins
pixels or principal components, whose small columns are noise.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.metrics import euclidean_distances

from svm2k._data.training_set import Sample
from svm2k._utils.checks import view_name
from svm2k._views.learning import anchor_rows
from svm2k._views.scaling import fit_scaling

# Half of scikit-learn's gamma="scale" on a scaled view: narrow kernels are left to diffusion.
GAMMA = 0.5
_TEST_ROWS = 500  # of each kind, unlabeled and labeled; the tests cost their square and cube
_NEIGHBORS = 10
_TEXT_DENSITY = 0.25  # non-negative tables with fewer nonzero entries may be counts of words
# A scaling must win the neighbor test by this much. Where it is blind, standardizing is the safest.
_HANDICAPS = {"standard": 0.0, "range": 0.002, "uniform": 0.006, "log": 0.01, "tf-idf": 0.0}
_RIDGE = 0.3  # on a kernel of unit variance; it ranks scalings alike over a wide range
# With few labels the neighbor test is the better judge, so they must overrule it by this many
# standard errors.
_OVERRULING_ERRORS = 1.0


def choose_scalings(sample: Sample, asked: list[str]) -> list[str]:
    """Replace each "auto" in `asked` by the name of a scaling."""
    if "auto" not in asked:
        return asked
    anchors = anchor_rows(sample.present)
    has_say = np.flatnonzero(sample.label_weights > 0)
    voters = np.random.RandomState(0).permutation(has_say)[:_TEST_ROWS]
    labeled = np.flatnonzero(sample.labels.is_labeled)[voters]
    rows = np.union1d(anchors[:_TEST_ROWS], labeled)
    is_neighbor_test = np.isin(rows, anchors[:_TEST_ROWS])
    trials = []
    for k, (table, has_view) in enumerate(zip(sample.tables, sample.present, strict=True)):
        learned_from = table[anchors[has_view[anchors]]]
        names = _plausible(learned_from) if asked[k] == "auto" else [asked[k]]
        scaled = (
            fit_scaling(name, learned_from, view_name(k)).transform(table[rows]) for name in names
        )
        trials.append(
            [
                _Trial(name, euclidean_distances(X, squared=True), has_view[rows], is_neighbor_test)
                for name, X in zip(names, scaled, strict=True)
            ]
        )
    chosen = []
    for k, proposed in enumerate(_proposals(trials)):
        has_view = sample.present[k, labeled]
        places = np.searchsorted(rows, labeled[has_view])
        codes = sample.labels.codes[voters[has_view]]
        chosen.append(_unless_overruled(proposed, trials[k], places, codes).name)
    return chosen


def _plausible(table: Any) -> list[str]:
    n_filled = table.count_nonzero() if sparse.issparse(table) else np.count_nonzero(table)
    is_mostly_zero = 0 < n_filled < _TEXT_DENSITY * table.shape[0] * table.shape[1]
    names = ["standard", "range", "uniform", "log"]
    if not (is_mostly_zero and table.min() >= 0):
        return names
    # A column that holds much of the mass is a measurement among indicators, and no count.
    mass = np.asarray(table.sum(axis=0, dtype=float))
    return ["tf-idf", *names] if mass.max() <= mass.sum() / 4 else names


@dataclass(frozen=True, eq=False)
class _Trial:
    """Squared distances among the test rows in one view, under one scaling."""

    name: str
    distances: np.ndarray
    has_view: np.ndarray
    is_neighbor_test: np.ndarray

    @cached_property
    def _apart(self) -> np.ndarray:
        rows = self.is_neighbor_test
        distances = self.distances[np.ix_(rows, rows)].round(6)  # restores ties
        distances[~self.has_view[rows]] = distances[:, ~self.has_view[rows]] = np.inf
        np.fill_diagonal(distances, np.inf)
        return distances

    @cached_property
    def neighbors(self) -> tuple[np.ndarray, ...]:
        last = min(_NEIGHBORS, len(self._apart)) - 1
        reach = np.partition(self._apart, last)[:, last, None]
        return np.nonzero((self._apart <= reach) & (self._apart < np.inf))

    @cached_property
    def ranks(self) -> np.ndarray:
        """How far each row is from each other, from 0 (nearest) to 1; a half if that is unknown."""
        n_rows = max(1, self.has_view[self.is_neighbor_test].sum())
        return np.where(self._apart < np.inf, rankdata(self._apart, axis=1) / n_rows, 0.5)

    def mismatch(self, other: "_Trial") -> float:
        """How far, in the other view, this view's neighbors are."""
        ranks = other.ranks[self.neighbors]
        return (ranks.mean() if ranks.size else 0.5) + _HANDICAPS[self.name]

    def held_out_errors(self, labeled: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Each labeled row's squared error under kernel ridge regression on all the others."""
        kernel = np.exp(-GAMMA * self.distances)
        means = kernel.mean(axis=1, where=self.has_view)
        overall = means[self.has_view].mean()
        centred = kernel[np.ix_(labeled, labeled)] - means[labeled] - means[labeled, None] + overall
        inverse = np.linalg.inv(centred / max(1 - overall, 1e-6) + _RIDGE * np.eye(len(labeled)))
        targets = np.eye(codes.max() + 1)[codes]
        targets -= targets.mean(axis=0)
        predicted = targets - inverse @ targets / inverse.diagonal()[:, None]
        # The best stretch of the predictions, so that a kernel is not blamed for shrinking them.
        stretch = max(0, (predicted * targets).sum()) / max(np.square(predicted).sum(), 1e-12)
        return np.square(targets - stretch * predicted).sum(axis=1)


def _proposals(trials: list[list[_Trial]]) -> list[_Trial]:
    """Under a good scaling, rows that are neighbors in one view are close in the others too."""
    # Counts cannot take this test: two long documents are neighbors in all views, for length alone.
    entrants = [view[:1] if view[0].name == "tf-idf" else view for view in trials]

    def loss(trial: _Trial, k: int) -> float:
        others = entrants[:k] + entrants[k + 1 :]
        return sum(min(trial.mismatch(t) + t.mismatch(trial) for t in view) for view in others)

    return [
        view[np.argmin([loss(trial, k) for trial in view])] if len(view) > 1 else view[0]
        for k, view in enumerate(entrants)
    ]


def _unless_overruled(
    proposed: _Trial, trials: list[_Trial], labeled: np.ndarray, codes: np.ndarray
) -> _Trial:
    if len(trials) == 1 or np.sum(np.bincount(codes) > 1) < 2:
        return proposed
    errors = np.array([trial.held_out_errors(labeled, codes) for trial in trials])
    excess = errors - errors[trials.index(proposed)]
    at_worst = excess.mean(axis=1) + _OVERRULING_ERRORS * excess.std(axis=1) / np.sqrt(len(codes))
    return trials[at_worst.argmin()] if at_worst.min() < -1e-9 else proposed
