"""What `warm_start=True` carries from one fit to the next."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from svm2k._data.tables import Table
from svm2k._data.training_set import TrainingSet
from svm2k._training.features import Features
from svm2k._training.hyperparameters import Hyperparameters
from svm2k._training.model import TrainingResult


@dataclass(frozen=True, eq=False)
class WarmStart:
    """The last fit. `data` holds copies, as the caller may change their tables in place."""

    data: TrainingSet
    features: Features
    result: TrainingResult

    def features_for(self, data: TrainingSet, settings: Hyperparameters) -> Features | None:
        """The last features with their Gram matrices, if they would be learned the same again."""
        are_same = (
            settings.views == self.result.settings.views
            and not any(callable(view.kernel) for view in settings.views)  # It may have changed.
            and np.array_equal(data.feature_rows, self.data.feature_rows)
            and data.map_rows == self.data.map_rows
            and self._has_same_labels_if_used(data)
            and all(map(_are_equal, data.tables, self.data.tables))
        )
        if not are_same:
            return None
        return replace(self.features, data=replace(data, tables=self.features.data.tables))

    def _has_same_labels_if_used(self, data: TrainingSet) -> bool:
        if any(view.map_rows == "auto" for view in self.features.views):
            return np.array_equal(data.labels.code_of_row, self.data.labels.code_of_row)
        return True

    def start_for(self, data: TrainingSet) -> TrainingResult | None:
        """The last solutions, if they solve problems of the same shape."""
        has_same_shape = (
            data.n_views == self.data.n_views
            and len(data.labels.classes) == len(self.data.labels.classes)
            and np.array_equal(data.labels.is_labeled, self.data.labels.is_labeled)
            and np.array_equal(data.agreeing, self.features.data.agreeing)
        )
        return self.result if has_same_shape else None


def _are_equal(first: Table, second: Table) -> bool:
    if first.shape != second.shape or sparse.issparse(first) != sparse.issparse(second):
        return False
    return (first != second).nnz == 0 if sparse.issparse(first) else np.array_equal(first, second)
