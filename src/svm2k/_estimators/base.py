"""What SVM2K and SVM2KCV share: from each view's scores to predictions."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from svm2k._data.columns import are_strings, check_same_index
from svm2k._data.labels import Labels, labeled_accuracy
from svm2k._data.layout import Layout
from svm2k._storage.state import VersionedEstimator
from svm2k._training.calibration import per_class
from svm2k._training.model import mean_over_views
from svm2k._utils.checks import is_sequence


class MultiviewClassifier(ClassifierMixin, VersionedEstimator):
    """A subclass supplies `fit` and `_score_views`."""

    kernel: Any
    unlabeled: Any
    feature_names_in_: np.ndarray

    def view_decision_function(self, X: Any) -> np.ndarray:
        """Each view's score :math:`f_k`; NaN where a row lacks the view, or it is ``None``.

        The shape is (n, n_views), or (n, n_classes, n_views) for three classes or more.
        """
        scores, _ = self._scores(X)
        return np.moveaxis(scores[:, :, 0] if len(self.classes_) == 2 else scores, 0, -1)

    def decision_function(self, X: Any) -> np.ndarray:
        """The mean score of the views that each row has, positive for ``classes_[1]``.

        With three classes or more there is a column for each.
        """
        mean = mean_over_views(*self._scores(X))
        return mean[:, 0] if len(self.classes_) == 2 else mean

    def predict(self, X: Any) -> np.ndarray:
        """The class that :meth:`decision_function` favors."""
        scores = per_class(mean_over_views(*self._scores(X)))
        return self.classes_[scores.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labeled rows of ``X``; unlabeled rows do not count."""
        predicted = self.predict(X)
        check_same_index(X, y=y, sample_weight=sample_weight)
        return labeled_accuracy(predicted, y, self.classes_, self.unlabeled, sample_weight)

    def _score_views(self, tables: list[Any], present: np.ndarray) -> np.ndarray:
        """Scores of shape (views, rows, problems). Those of missing views are ignored."""
        raise NotImplementedError

    def split_views(self, X: Any) -> tuple[list[Any], np.ndarray]:
        # Internal, like `read_views`: each view's part of X, and which rows have each view.
        check_is_fitted(self)
        return self._layout.split(X, type(self).__name__)

    def read_views(self, X: Any) -> tuple[list[Any], np.ndarray]:
        # The same after `preprocess`, as tables of numbers. A view that no row has is None.
        parts, present = self.split_views(X)
        return self._layout.tables(parts, present), present

    def _scores(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        tables, present = self.read_views(X)
        scores = self._score_views(tables, present)
        scores[~present] = np.nan
        return scores, present

    def _record_input(self, params: dict[str, Any], layout: Layout, labels: Labels) -> None:
        # Internal, but read by the bounds, which must not trust parameters that were set since.
        self.fitted_params_: dict[str, Any] = {
            name: copy(value) if is_sequence(value) else value for name, value in params.items()
        }
        self._layout = layout
        self.classes_, self.labeled_ = labels.classes, labels.is_labeled
        self.preprocess_ = layout.transformers
        self.n_features_in_ = layout.table_width or sum(layout.widths)
        if hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if are_strings(layout.table_names):
            self.feature_names_in_ = np.array(layout.table_names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        kernels = self.kernel if is_sequence(self.kernel) else [self.kernel]
        tags.input_tags.pairwise = all(kind == "precomputed" for kind in kernels)
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags


def view_sets(present: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each set of views that some rows have, as a mask of the views and a mask of those rows."""
    is_left = np.ones(present.shape[1], dtype=bool)
    while is_left.any():
        views = present[:, is_left.argmax()]
        rows = (present == views[:, None]).all(axis=0)
        is_left &= ~rows
        yield views, rows


def usual_view_sets(n_views: int) -> np.ndarray:
    """All views together, and each alone. A fit prepares these; the others come on demand."""
    return np.vstack([np.ones(n_views, dtype=bool), np.eye(n_views, dtype=bool)])


def set_name(views: Any) -> str:
    """A key such as "101", which every serializer can store."""
    return "".join(str(int(is_in)) for is_in in views)
