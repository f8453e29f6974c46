"""From fitted models to the arrays that the calculators take."""

from collections.abc import Hashable
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from svm2k._estimators.svm2k import SVM2K
from svm2k._estimators.svm2k_cv import SVM2KCV
from svm2k._utils.checks import one_of
from svm2k._utils.memory import require_memory
from svm2k._views.grams import dense_block, whole
from svm2k.bounds._checks import Array, Seed, Views
from svm2k.bounds._grams import Grams, checked, from_features
from svm2k.bounds._printed import printed_D_hat
from svm2k.bounds._rademacher import ball_complexity, rademacher_complexity
from svm2k.bounds._results import Complexity


class TrainingRows:
    """One binary problem of a two-view model, on its training rows with the labeled ones first."""

    def __init__(self, model: SVM2K, X: Views, positive_class: Hashable = None) -> None:
        if not isinstance(model, SVM2K):
            raise TypeError(
                f"This bound needs a fitted SVM2K; got {type(model).__name__}. From a pipeline or "
                "a search, pass the SVM2K inside it and the rows as that model receives them."
            )
        check_is_fitted(model)
        fitted = model._model
        if len(fitted.views) != 2:
            raise ValueError(
                f"This bound is proved for two views, and the model has {len(fitted.views)}. "
                "report(model, X, y) gives the bounds that hold for any number of views."
            )
        self.positive = _positive_code(model.classes_, positive_class)
        self.n_labeled, self.order = int(model.labeled_.sum()), labeled_first(model)
        scores = training_scores(model, X)
        if np.isnan(scores).any():
            raise ValueError(
                "This bound is proved for two views that every row has, but some rows lack a "
                "view. report(model, X, y) gives the bounds that hold with missing views."
            )
        problem = self.positive if len(model.classes_) > 2 else 0
        # A threshold counts as a part of both biases, so that the bounds are about `predict`.
        threshold = model.thresholds_.mean() if len(model.classes_) == 2 else 0.0
        self.scores: Array = scores[:, self.order, problem] - threshold
        squared_norms = np.atleast_2d(model.weight_norms_)[problem] ** 2
        self.norms: Array = np.sqrt(squared_norms + (fitted.biases[:, problem] - threshold) ** 2)
        self.views, tables = fitted.views, model._read_views(X)[0]
        self._features = [view.transform(t) for view, t in zip(self.views, tables, strict=True)]

    @property
    def is_thin(self) -> bool:
        """Whether both views have explicit features, fewer than the rows."""
        return all(map(self._is_thin, range(2)))

    @cached_property
    def grams(self) -> Grams:
        n_rows = len(self.order)
        # The calculators hold about six arrays the size of a Gram matrix, or of the two factors.
        width = sum(table.shape[1] for table in self._features) if self.is_thin else n_rows
        task = f"Bounding a model of {n_rows:,} rows"
        require_memory(
            6 * 8 * n_rows * width, task, "Fit with a `rank`, or on fewer unlabeled rows."
        )
        first, second = (
            from_features(dense_block(self._features[k][self.order]))
            if self._is_thin(k)
            else checked(f"view {k + 1}", self.matrix(k))
            for k in range(2)
        )
        return first, second

    def matrix(self, k: int) -> Array:
        gram = whole(self.views[k].gram(self._features[k], hold_whole=True))
        return gram.matrix[np.ix_(self.order, self.order)]

    @property
    def observed(self) -> float:
        """The mean of |f_1 - f_2| on the unlabeled rows."""
        return float(np.abs(self.scores[0] - self.scores[1])[self.n_labeled :].mean())

    def _is_thin(self, k: int) -> bool:
        is_linear = self.views[k].kernel.kind == "linear"
        return is_linear and self._features[k].shape[1] < len(self.order)


def labeled_first(model: SVM2K | SVM2KCV) -> np.ndarray:
    if model.labeled_.all():
        raise ValueError("The model was fitted with no unlabeled rows; the bounds need some.")
    return np.argsort(~model.labeled_, kind="stable")


def training_scores(model: SVM2K, X: Views) -> Array:
    """Scores of shape (views, rows, problems), if every row of X scores as it did in the fit."""
    scores = model.view_decision_function(X)
    if len(scores) != len(model.labeled_):
        raise ValueError(
            f"X must be the {len(model.labeled_)} rows that the model was fitted on, labeled "
            f"and unlabeled; got {len(scores)} rows."
        )
    n_views, n_problems = model._model.biases.shape
    scores = np.moveaxis(scores, -1, 0).reshape(n_views, -1, n_problems)
    counted = model._layout.counted_rows
    if not model._fingerprint.has_scores(scores if counted is None else scores[:, counted]):
        raise ValueError("X is not the table that the model was fitted on, in the same order.")
    return scores


def _positive_code(classes: np.ndarray, positive_class: Hashable) -> int:
    names = classes.tolist()
    if len(names) == 2 and (positive_class is None or positive_class in names):
        return 1  # every bound is the same for either class
    if positive_class not in names:
        raise ValueError(
            "The bounds are about one class against the rest. Name it with positive_class=, "
            f"one of {names}; got {positive_class!r}."
        )
    return names.index(positive_class)


def svm2k_complexity(
    model: SVM2K,
    X: Views,
    *,
    disagreement: Literal["printed", "observed"] = "printed",
    delta: float = 0.05,
    positive_class: Hashable = None,
    n_draws: int = 200,
    random_state: Seed = 0,
) -> Complexity:
    r"""Estimate the Rademacher complexity of the smallest class that contains a fitted SVM2K.

    The hypothesis class is of the paper's kind: it limits the norms and the disagreement. Both
    views get the radius :math:`C = \max_k \|(w_k, b_k)\|`. The result is one way to compute the
    complexity in the paper's Table 1. The class is chosen after the fit, so the result describes
    the fit and guarantees nothing.

    Parameters
    ----------
    model : SVM2K
        A fitted model.
    X : list of two tables, or one table
        The rows that it was fitted on, labeled and unlabeled, in the same order.
    disagreement : {"printed", "observed"}, default="printed"
        The limit on the disagreement: :func:`printed_D_hat`, or the model's own mean
        :math:`|f_1 - f_2|` on the unlabeled rows.
    delta : float, default=0.05
        The probability of failure in the formula of :func:`printed_D_hat`.
    positive_class : label, optional
        With three or more classes, the one to take against the rest.
    n_draws, random_state
        As in :func:`rademacher_complexity`.

    Returns
    -------
    Complexity
    """
    one_of("disagreement", disagreement, ("printed", "observed"))
    rows = TrainingRows(model, X, positive_class)
    m, radius, limit = rows.n_labeled, rows.norms.max(), rows.observed
    grams = rows.grams
    if disagreement == "printed":
        limit = printed_D_hat(*grams, m, radius=radius, observed=limit, delta=delta).value
    return rademacher_complexity(
        *grams, m, radius, limit, n_draws=n_draws, random_state=random_state
    )


def svm_complexity(
    svm: SVC, K: ArrayLike, *, n_draws: int = 200, random_state: Seed = 0
) -> Complexity:
    """Estimate the Rademacher complexity of the smallest ball that contains a fitted SVM.

    The result is on the same scale as that of :func:`svm2k_complexity`. With the same seed, both
    functions draw the same random signs.

    Parameters
    ----------
    svm : sklearn.svm.SVC
        A fitted SVM for two classes.
    K : array-like of shape (m_L, m_L)
        The Gram matrix of the rows that it was fitted on, under its own kernel.
    n_draws, random_state
        As in :func:`rademacher_complexity`.

    Returns
    -------
    Complexity
    """
    check_is_fitted(svm)
    if len(svm.classes_) != 2:
        raise ValueError(f"The SVM must have two classes; it has {len(svm.classes_)}.")
    K = checked("K", K).matrix
    if len(K) != svm.shape_fit_[0]:
        raise ValueError(
            f"K must be the Gram matrix of the SVM's {svm.shape_fit_[0]} training rows; "
            f"got shape {K.shape}."
        )
    g = np.ravel(svm.dual_coef_ @ np.eye(len(svm.support_)))  # dense, even after a sparse fit
    bias, products = svm.intercept_[0], K[:, svm.support_] @ g
    # At the optimum no support vector lies beyond the margin, and no other row inside it.
    scores = products + bias
    slack = 0.01 + 10 * svm.tol + 1e-6 * np.abs(g).sum() * K.max()  # LIBSVM caches K in float32
    is_beyond = np.sign(g) * scores[svm.support_] > 1 + slack
    if is_beyond.any() or np.any(np.abs(np.delete(scores, svm.support_)) < 1 - slack):
        raise ValueError(
            "The SVM is not a solution for K. K must use the SVM's own kernel and gamma, on its "
            "training rows in their order."
        )
    squared_norm = g @ products[svm.support_] + bias**2
    radius = np.sqrt(max(squared_norm, 0.0))
    return ball_complexity(K, radius=radius, n_draws=n_draws, random_state=random_state)
