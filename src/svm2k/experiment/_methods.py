"""SVM_2K and its rivals. Each learns from a `Sample`, and scores every row of the task."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.cross_decomposition import PLSSVD
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from svm2k._estimators.svm2k import SVM2K
from svm2k.experiment._maps import MappedViews

# CCA finds perfect correlations by chance when the columns are many, so it gets only the leading
# principal components.
_MOST_CCA_INPUTS = 60
_SELF_TRAINING_ROUNDS = 3
_MOVES_PER_LABEL = 10_000  # a fit of libsvm takes a few dozen


@dataclass(frozen=True, eq=False)
class Sample:
    """All that a method may know of a split.

    `labels` is +1 or -1, and 0 for an unlabeled row. No map is learned from the rows `left_out`,
    and the unlabeled ones among them take no part in any fit.
    """

    maps: MappedViews
    labels: NDArray
    left_out: NDArray
    class_weight: str | None

    @classmethod
    def of(cls, maps: MappedViews, y: NDArray, labeled: NDArray, class_weight: str | None) -> Self:
        return cls(maps, np.where(labeled, y, 0), np.zeros_like(labeled), class_weight)

    @property
    def labeled(self) -> NDArray:
        return self.labels != 0

    @property
    def seen(self) -> NDArray:
        return self.labeled | ~self.left_out

    def hiding(self, rows: NDArray) -> Self:
        """The same sample with the labels of `rows` hidden."""
        labels = self.labels.copy()
        labels[rows] = 0
        return replace(self, labels=labels)

    def features(self, rank: int | None) -> list[NDArray]:
        return self.maps.features(rank, self.left_out)

    def kernels(self, rank: int | None) -> list[NDArray]:
        """Each view's kernel between all rows and the labeled ones."""
        return self.maps.kernels(rank, self.left_out, self.labeled)

    def fit(self, learner: "Learner", **settings: Any) -> "Fit":
        """Run `learner`, unless another method or setting has asked for the same fit."""

        def compute() -> Fit:
            with warnings.catch_warnings(
                record=True, action="always", category=UserWarning
            ) as seen:
                fit = learner(self, **settings)
            return replace(fit, warnings=tuple(seen))

        return self.once((learner, *sorted(settings.items())), compute)

    def once(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Compute something that depends on this sample, and otherwise on `key` alone."""
        split = self.labels.astype(np.int8).tobytes(), self.left_out.tobytes(), self.class_weight
        return self.maps.once((key, split), compute)


@dataclass(frozen=True, eq=False)
class Fit:
    """The scores of every row, with a column for each view if there are two, and the model."""

    view_scores: NDArray
    model: Any = None
    warnings: tuple[Any, ...] = ()  # kept, since a fit that is reused must warn again

    @property
    def scores(self) -> NDArray:
        return self.view_scores.reshape(len(self.view_scores), -1).mean(axis=1)


Learner = Callable[..., Fit]


def svm2k(sample: Sample, rank: int | None, C: Any, C_eta: Any, tol: float = 1e-6) -> Fit:
    """The paper's problem."""
    kernel, training, every_row = svm2k_inputs(sample, rank)
    model = SVM2K(C=C, C_eta=C_eta, kernel=kernel, tol=tol, class_weight=sample.class_weight)
    model.fit(training, np.where(sample.labeled, sample.labels, np.nan)[sample.seen])
    return Fit(model.view_decision_function(every_row), model)


def svm2k_inputs(sample: Sample, rank: int | None) -> tuple[str, list[NDArray], list[NDArray]]:
    """The kernel for `SVM2K`, and its tables of the training rows and of every row."""
    seen = slice(None) if sample.seen.all() else sample.seen  # a slice copies nothing
    if rank is None and sample.maps.grams is not None:
        kernel, tables = "precomputed", [K[:, seen] for K in sample.maps.grams]
    else:
        kernel, tables = "linear", sample.features(rank)
    return kernel, [table[seen] for table in tables], tables


def concatenated_svm(sample: Sample, rank: int | None, C: float) -> Fit:
    """The paper's baseline."""
    return kernel_svm(sample, np.add(*sample.kernels(rank)), C)


def first_view_svm(sample: Sample, rank: int | None, C: float) -> Fit:
    return kernel_svm(sample, sample.kernels(rank)[0], C)


def second_view_svm(sample: Sample, rank: int | None, C: float) -> Fit:
    return kernel_svm(sample, sample.kernels(rank)[1], C)


def separate_svms(sample: Sample, rank: int | None, C: float) -> Fit:
    """The paper's problem with no agreement."""
    return Fit(np.column_stack([kernel_svm(sample, K, C).scores for K in sample.kernels(rank)]))


def kernel_svm(sample: Sample, kernel: NDArray, C: float) -> Fit:
    """libsvm, given the kernel between all rows and the labeled ones."""
    training = kernel[sample.labeled], sample.labels[sample.labeled]
    limit = _MOVES_PER_LABEL * len(training[1])
    svm = SVC(C=C, kernel="precomputed", class_weight=sample.class_weight, max_iter=limit)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm.set_params(tol=1e-8).fit(*training)
    if svm.fit_status_:  # libsvm holds the kernel in single precision, and can circle for ever
        svm.set_params(tol=1e-3).fit(*training)
    return Fit(svm.decision_function(kernel), svm)


def coregularized_least_squares(sample: Sample, rank: int | None, C: float, coupling: float) -> Fit:
    """The paper's problem with both of its losses squared, which one linear system solves.

    It minimizes, over both views, |w|^2 + C sum (y - f)^2, plus `coupling` C m_L times the mean of
    (f_1 - f_2)^2 on the unlabeled rows.
    """
    views = [np.column_stack([view, np.ones(len(view))]) for view in sample.features(rank)]
    labeled, unlabeled = sample.labeled, sample.seen & ~sample.labeled
    y = sample.labels[labeled]
    weights = C * compute_sample_weight(sample.class_weight, y)
    losses = linalg.block_diag(*(view[labeled].T * weights @ view[labeled] for view in views))
    ridge = np.concatenate([np.r_[np.ones(view.shape[1] - 1), 0] for view in views])  # no bias
    gaps = np.hstack([views[0][unlabeled], -views[1][unlabeled]])
    system = losses + np.diag(ridge) + coupling * C * len(y) / len(gaps) * (gaps.T @ gaps)
    targets = np.concatenate([view[labeled].T @ (weights * y) for view in views])
    solution = np.split(linalg.cho_solve(linalg.cho_factor(system), targets), [views[0].shape[1]])
    return Fit(np.column_stack([view @ w for view, w in zip(views, solution, strict=True)]))


def cca_then_svm(sample: Sample, rank: int | None, n_pairs: int, C: float) -> Fit:
    """An SVM on the leading pairs of canonical variates."""
    key = "canonical", rank, sample.left_out.tobytes()
    variates = sample.maps.once(key, partial(_canonical_variates, sample, rank))
    joined = np.hstack([view[:, :n_pairs] for view in variates]) / np.sqrt(n_pairs)
    return kernel_svm(sample, joined @ joined[sample.labeled].T, C)


def _canonical_variates(sample: Sample, rank: int | None) -> list[NDArray]:
    """CCA, as the singular vectors of the whitened views' cross-covariance."""
    rows, whitened = ~sample.left_out, []
    for view in sample.features(rank):
        pca = PCA(min(_MOST_CCA_INPUTS, *view[rows].shape), whiten=True, random_state=0)
        with np.errstate(invalid="ignore"):  # a constant view has no shares of variance
            variances = pca.fit(view[rows]).explained_variance_
        n_varying = np.sum(variances > 1e-10 * variances[0])  # the others are rounding
        whitened.append(pca.transform(view)[:, :n_varying])
    n_pairs = min(view.shape[1] for view in whitened)
    if n_pairs == 0:
        return [np.zeros((len(rows), 1))] * 2
    cca = PLSSVD(n_pairs, scale=False).fit(whitened[0][rows], whitened[1][rows])
    return list(cca.transform(*whitened))


def self_training(sample: Sample, rank: int | None, C: float, margin: float) -> Fit:
    """The concatenated SVM, which in each round adopts its own labels for scores past `margin`."""
    joined, seen = np.hstack(sample.features(rank)), sample.seen
    svm = _MarginSVC(C=C, kernel=_inner_products, class_weight=sample.class_weight)
    model = SelfTrainingClassifier(svm, threshold=expit(margin), max_iter=_SELF_TRAINING_ROUNDS)
    model.fit(joined[seen], np.where(sample.labeled, sample.labels > 0, -1)[seen])
    return Fit(model.decision_function(joined))


class _MarginSVC(SVC):
    """Gives self-training its margins in the form of probabilities, which is all that it takes."""

    def predict_proba(self, X: NDArray) -> NDArray:
        return expit(np.outer(self.decision_function(X), [-1, 1]))


def _inner_products(first: NDArray, second: NDArray) -> NDArray:
    return first @ second.T  # several times quicker than libsvm's own linear kernel


def two_clusters(sample: Sample, rank: int | None) -> Fit:
    """k-means with two centers. The labels decide only which cluster is the class."""

    def sides() -> NDArray:
        joined = np.hstack(sample.features(rank))
        clusters = KMeans(2, n_init=10, random_state=0).fit(joined[~sample.left_out])
        return np.subtract(*clusters.transform(joined).T)

    side = sample.maps.once(("clusters", rank, sample.left_out.tobytes()), sides)
    return Fit(side if np.sign(side) @ sample.labels >= 0 else -side)


def retuned(view_scores: NDArray, labels: NDArray) -> NDArray:
    """Move each column's threshold to the middle of those that get the most labels right.

    The authors' code for the supervised SVM-2K does this to each view, by a search over a grid.
    """
    columns = view_scores.reshape(len(labels), -1)
    known = labels != 0
    return columns - [_best_threshold(column[known], labels[known]) for column in columns.T]


def _best_threshold(scores: NDArray, y: NDArray) -> float:
    # The two outer intervals are unbounded; a margin's width stands for each.
    ends = np.unique(np.r_[scores.min() - 1, scores, scores.max() + 1])
    n_right = np.sum(np.sign(scores - (ends[:-1, None] + ends[1:, None]) / 2) == y, axis=1)
    lengths = np.diff(ends) * (n_right == n_right.max())
    covered = np.cumsum(lengths)
    middle = np.searchsorted(covered, covered[-1] / 2)
    return float(ends[middle + 1] - (covered[middle] - covered[-1] / 2))
