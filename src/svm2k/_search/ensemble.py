"""The fitted search: a weighted average of models, for whichever views a row has."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from svm2k._data.tables import Table
from svm2k._search.average import Average, Member
from svm2k._search.stacking import Stacker
from svm2k._search.subsets import Imitator
from svm2k._training.scores import (
    mean_over_views,
    per_class,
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

    def average(self, views: np.ndarray) -> Average:
        name = view_set_name(views)
        if name in self.prepared or self.stacker is None:
            return self.prepared[name]
        return self.stacker.average_of(views)

    def view_scores(self, tables: list[Table], present: np.ndarray) -> np.ndarray:
        """Of shape (views, rows, problems), such that the mean over a row's views is its score."""
        averages, which = [], np.empty(present.shape[1], dtype=int)
        for i, (views, rows) in enumerate(view_sets(present)):
            averages.append(self.average(views))
            which[rows] = i
        weights = np.array([average.weights for average in averages])
        offsets = np.array([average.offsets for average in averages])
        scores, n_views = np.tile(offsets[which], (len(tables), 1, 1)), present.sum(axis=0)
        for k in np.flatnonzero(present.any(axis=1)).tolist():
            used = np.flatnonzero(weights[:, :, k].any(axis=0)).tolist()
            own_views = [self.members[i].model.views[k] for i in used]
            for block, features in features_in_blocks(own_views, tables[k]):
                for i, table in zip(used, features, strict=True):
                    shares = n_views[block] * weights[which[block], i, k]
                    scores[k, block] += shares[:, None] * self.members[i].scores(k, table)
        return scores

    def probabilities(self, scores: np.ndarray, present: np.ndarray) -> np.ndarray:
        mean = mean_over_views(scores, present)
        for views, rows in view_sets(present):
            mean[rows] *= self.average(views).slope
        return softmax(per_class(mean), axis=1)


def make_ensemble(members: list[Member], stacker: Stacker, weights: np.ndarray) -> Ensemble:
    """`members` are the candidates to which `weights` gives any weight."""
    chosen, n_views = weights.any(axis=1), weights.shape[1]
    held_out = replace(stacker.held_out, scores=stacker.held_out.scores[chosen])
    stacker = replace(stacker, held_out=held_out)
    prepared = {}
    for views in usual_view_sets(n_views):
        average = stacker.average(weights[chosen]) if views.all() else stacker.average_of(views)
        prepared[view_set_name(views)] = average
    # With two views the usual sets are all that there are.
    return Ensemble(members, prepared, stacker if n_views > 2 else None)
