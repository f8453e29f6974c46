"""The fitted search: a weighted average of models, for whichever views a row has."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from svm2k._data.tables import Table
from svm2k._search.average import Average, Averages, Member
from svm2k._search.stacking import Stacker
from svm2k._search.subsets import Imitator
from svm2k._training.scores import mean_over_views, per_class
from svm2k._training.view_sets import (
    prepared_and_other_sets,
    usual_view_sets,
    view_set_name,
    view_sets,
)
from svm2k._views.view import features_in_blocks


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The members, and their averages for the usual sets of views. `stacker` makes any other."""

    members: list[Member]
    prepared: dict[str, Average]
    stacker: Stacker | Imitator | None

    def view_scores(self, tables: list[Table], present: np.ndarray) -> np.ndarray:
        """Of shape (views, rows, problems), such that the mean over a row's views is its score."""
        sets, set_of_row = view_sets(present)
        return self._scores(tables, present, self._averages(sets, with_slopes=False), set_of_row)

    def probabilities(self, tables: list[Table], present: np.ndarray) -> np.ndarray:
        sets, set_of_row = view_sets(present)
        averages = self._averages(sets, with_slopes=True)
        mean = mean_over_views(self._scores(tables, present, averages, set_of_row), present)
        return softmax(per_class(averages.slopes[set_of_row, None] * mean), axis=1)

    def _averages(self, sets: np.ndarray, with_slopes: bool) -> Averages:
        """Without `with_slopes`, a slope that only probabilities need may be left at 1."""
        weights = np.empty((len(sets), len(self.members), sets.shape[1]))
        offsets, slopes = np.empty((len(sets), len(self.members[0].units))), np.empty(len(sets))
        numbers_per_set = self.stacker.numbers_per_set if self.stacker else 0
        prepared, batches = prepared_and_other_sets(sets, self.prepared, numbers_per_set)
        for i, name in prepared.items():
            one = self.prepared[name]
            weights[i], offsets[i], slopes[i] = one.weights, one.offsets, one.slope
        for batch in batches:
            assert self.stacker is not None
            new = self.stacker.averages(sets[batch], with_slopes)
            weights[batch], offsets[batch], slopes[batch] = new.weights, new.offsets, new.slopes
        return Averages(weights, offsets, slopes)

    def _scores(
        self, tables: list[Table], present: np.ndarray, averages: Averages, set_of_row: np.ndarray
    ) -> np.ndarray:
        scores = np.tile(averages.offsets[set_of_row], (len(tables), 1, 1))
        n_views = present.sum(axis=0)
        for k in np.flatnonzero(present.any(axis=1)).tolist():
            weights = averages.weights[:, :, k]
            used = np.flatnonzero(weights.any(axis=0)).tolist()
            own_views = [self.members[i].model.views[k] for i in used]
            for rows, features in features_in_blocks(own_views, tables[k], present[k]):
                shares = n_views[rows, None] * weights[set_of_row[rows]]
                for i, table in zip(used, features, strict=True):
                    scores[k, rows] += shares[:, i, None] * self.members[i].scores(k, table)
        return scores


def make_ensemble(members: list[Member], stacker: Stacker, weights: np.ndarray) -> Ensemble:
    """`members` are the candidates to which `weights` gives any weight."""
    chosen, n_views = weights.any(axis=1), weights.shape[1]
    held_out = replace(stacker.held_out, scores=stacker.held_out.scores[chosen])
    stacker = replace(stacker, held_out=held_out)
    prepared = {}
    for views in usual_view_sets(n_views):
        prepared[view_set_name(views)] = (
            stacker.average(weights[chosen]) if views.all() else stacker.averages(views[None])[0]
        )
    # With two views the usual sets are all that there are.
    return Ensemble(members, prepared, stacker if n_views > 2 else None)
