"""What a row of Table 1 is, how its hyperparameters are picked, and the baselines that we add.

The paper's own two methods are in `_protocol`. To add a baseline, write its learner in this file,
and give it a record in `OTHER_BASELINES`, at the end. A learner takes a `Split` and its
hyperparameters, and scores every row of the task.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.cross_decomposition import PLSSVD
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from svm2k import CollapseWarning
from svm2k._training.cross_validation import Fold, cross_validate, tested_rows
from svm2k.experiment._settings import AUTO, Settings
from svm2k.experiment._split import Split

_FOLDS = 4
# CCA finds perfect correlations by chance when the columns are many, so it gets only the leading
# principal components.
_MOST_CCA_INPUTS = 60
_SELF_TRAINING_ROUNDS = 3
_LIBSVM_STEPS_PER_LABEL = 10_000  # An ordinary fit takes a few dozen.

# A learner's keyword arguments, whose names and types are each learner's own.
MethodSettings = dict[str, Any]


@dataclass(frozen=True, eq=False)
class MethodFit:
    """The scores of every row, with a column for each view if there are two, and the model.

    The fit's `warnings` are kept, so that they can be given again when it is reused.
    """

    view_scores: NDArray
    model: BaseEstimator | None = None
    warnings: "tuple[warnings.WarningMessage, ...]" = ()

    @property
    def scores(self) -> NDArray:
        return self.view_scores.reshape(len(self.view_scores), -1).mean(axis=1)


@dataclass(frozen=True)
class Method:
    """One row of Table 1.

    Attributes
    ----------
    title : str
        The row's name in tables and figures.
    learner : callable
        It takes a `Split` and the hyperparameters, and returns a `MethodFit`.
    candidates : sequence of dict
        The hyperparameters that are tried on each split's labeled rows, unless they are given.
        The first wins a tie, so it should be the safest choice. ``C`` is for views of unit
        variance, and ``C_eta`` is in units of C m_L / m_U.
    tuned : dict
        For each recipe, the best hyperparameters that book/benchmarks/tuning.py found.
        `Settings.rivals` names the recipe to use.
    from_settings : callable
        The hyperparameters that the experiment's `Settings` decide.
    whitens : bool
        Whether the learner brings the views to unit variance itself.
    needs_files : bool
        Whether it reads `Split.sizes` or `Split.sharpness`, and is left out where there are none.
    """

    title: str
    learner: Callable[..., MethodFit]
    candidates: Sequence[MethodSettings] = ({},)
    tuned: Mapping[str, MethodSettings] = field(default_factory=dict)
    from_settings: Callable[[Settings], MethodSettings] = lambda settings: {}
    whitens: bool = False
    needs_files: bool = False

    def given(self, settings: Settings) -> MethodSettings:
        """What `settings` fixes. Whatever is missing or "auto" is picked from the candidates."""
        return self.from_settings(settings) | self.tuned.get(settings.rivals, {})


def choose(split: Split, method: Method, given: MethodSettings) -> MethodSettings:
    """Complete `given` with the candidate that does best in cross-validation."""
    fixed = {name: value for name, value in given.items() if value != AUTO}
    candidates = _candidates(split, method, fixed)
    rows = np.flatnonzero(split.labeled)
    y = split.labels[rows]
    n_folds = min(_FOLDS, int(np.sum(y > 0)), int(np.sum(y < 0)))
    if len(candidates) == 1 or n_folds < 2:
        return candidates[0]
    # The book's stored results were picked on these folds, which are scikit-learn's.
    splits = StratifiedKFold(n_folds).split(rows, y)
    folds = [Fold(rows[train], rows[test]) for train, test in splits]
    truth = split.labels[tested_rows(folds)]

    def merit(scores: NDArray) -> tuple[int, float]:
        """The number of labels that it gets right. Ties are common, and the AUC breaks them."""
        return np.sum(np.sign(scores) == truth), roc_auc_score(truth, scores)

    def best() -> MethodSettings:
        methods = [partial(_test_scores, split, method, candidate) for candidate in candidates]
        # A candidate that collapses loses the comparison, so it needs no warning.
        with warnings.catch_warnings(action="ignore", category=CollapseWarning):
            merits = list(map(merit, cross_validate(methods, folds)))
        return candidates[merits.index(max(merits))]

    return split.maps.once(("choice", split.key, method.learner, repr(candidates)), best)


def _test_scores(split: Split, method: Method, settings: MethodSettings, fold: Fold) -> NDArray:
    """The test rows stay in the fit as unlabeled rows, as the experiment's own test rows do."""
    return method.learner(split.hiding(fold.test), **settings).scores[fold.test]


def _candidates(split: Split, method: Method, fixed: MethodSettings) -> list[MethodSettings]:
    """The method's distinct candidates, with the `fixed` values, in the units of this split."""
    n_labeled = int(split.labeled.sum())
    distinct = []
    for relative in method.candidates:
        candidate = relative | fixed
        picked = relative.keys() - fixed.keys()
        # The low-rank map brings a view to unit variance.
        has_unit_variance = candidate.get("rank") is not None or method.whitens
        if "C" in picked and not has_unit_variance:
            C = np.divide(candidate["C"], split.maps.variance or 1.0)
            candidate["C"] = tuple(C.tolist()) if C.ndim else float(C)
        if "C_eta" in picked:
            labeled_per_unlabeled = n_labeled / (len(split.labels) - n_labeled)
            candidate["C_eta"] *= float(np.min(candidate["C"])) * labeled_per_unlabeled
        if candidate not in distinct:
            distinct.append(candidate)
    return distinct


def kernel_svm(split: Split, kernel: NDArray, C: float) -> MethodFit:
    """libsvm, given the kernel between all rows and the labeled ones."""
    training = kernel[split.labeled], split.labels[split.labeled]
    limit = _LIBSVM_STEPS_PER_LABEL * len(training[1])
    svm = SVC(C=C, kernel="precomputed", class_weight=split.class_weight, max_iter=limit)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm.set_params(tol=1e-8).fit(*training)
    if svm.fit_status_:
        # libsvm holds the kernel in single precision, so the tight tolerance can be out of reach.
        svm.set_params(tol=1e-3).fit(*training)
    return MethodFit(svm.decision_function(kernel), svm)


def first_view_svm(split: Split, rank: int | None, C: float) -> MethodFit:
    return kernel_svm(split, split.kernels(rank)[0], C)


def second_view_svm(split: Split, rank: int | None, C: float) -> MethodFit:
    return kernel_svm(split, split.kernels(rank)[1], C)


def separate_svms(split: Split, rank: int | None, C: float) -> MethodFit:
    """The paper's problem with no agreement."""
    return MethodFit(np.column_stack([kernel_svm(split, K, C).scores for K in split.kernels(rank)]))


def coregularized_least_squares(
    split: Split, rank: int | None, C: float, coupling: float
) -> MethodFit:
    """The paper's problem with both of its losses squared, which one linear system solves.

    It minimizes, over both views, |w|^2 + C sum (y - f)^2, plus `coupling` C m_L times the mean of
    (f_1 - f_2)^2 on the unlabeled rows.
    """
    views = [np.column_stack([view, np.ones(len(view))]) for view in split.features(rank)]
    labeled, unlabeled = split.labeled, split.seen & ~split.labeled
    y = split.labels[labeled]
    weights = C * compute_sample_weight(split.class_weight, y)
    losses = linalg.block_diag(*(view[labeled].T * weights @ view[labeled] for view in views))
    # The last column of each view is its bias, which is not penalized.
    ridge = np.concatenate([np.r_[np.ones(view.shape[1] - 1), 0] for view in views])
    gaps = np.hstack([views[0][unlabeled], -views[1][unlabeled]])
    system = losses + np.diag(ridge) + coupling * C * len(y) / len(gaps) * (gaps.T @ gaps)
    targets = np.concatenate([view[labeled].T @ (weights * y) for view in views])
    solution = np.split(linalg.cho_solve(linalg.cho_factor(system), targets), [views[0].shape[1]])
    return MethodFit(np.column_stack([view @ w for view, w in zip(views, solution, strict=True)]))


def cca_then_svm(split: Split, rank: int | None, n_pairs: int, C: float) -> MethodFit:
    """An SVM on the leading pairs of canonical variates."""
    key = "canonical", rank, split.left_out.tobytes()
    variates = split.maps.once(key, partial(_canonical_variates, split, rank))
    joined = np.hstack([view[:, :n_pairs] for view in variates]) / np.sqrt(n_pairs)
    return kernel_svm(split, joined @ joined[split.labeled].T, C)


def _canonical_variates(split: Split, rank: int | None) -> list[NDArray]:
    """CCA, as the singular vectors of the whitened views' cross-covariance."""
    rows, whitened = ~split.left_out, []
    for view in split.features(rank):
        pca = PCA(min(_MOST_CCA_INPUTS, *view[rows].shape), whiten=True, random_state=0)
        with np.errstate(invalid="ignore"):  # PCA divides by a constant view's zero variance.
            variances = pca.fit(view[rows]).explained_variance_
        n_varying = np.sum(variances > 1e-10 * variances[0])  # The rest is rounding error.
        whitened.append(pca.transform(view)[:, :n_varying])
    n_pairs = min(view.shape[1] for view in whitened)
    if n_pairs == 0:
        return [np.zeros((len(rows), 1))] * 2
    cca = PLSSVD(n_pairs, scale=False).fit(whitened[0][rows], whitened[1][rows])
    return list(cca.transform(*whitened))


def self_training(split: Split, rank: int | None, C: float, margin: float) -> MethodFit:
    """The concatenated SVM, which in each round adopts its own labels for scores past `margin`."""

    def kernel(first: NDArray, second: NDArray) -> NDArray:
        """The SVM is given row numbers, so that the task's Gram matrices can serve it."""
        rows, columns = first.ravel().astype(int), second.ravel().astype(int)
        return np.add(*split.maps.kernels(rank, split.left_out, columns))[rows]

    numbers, seen = np.arange(len(split.labels))[:, None], split.seen
    svm = _MarginSVC(C=C, kernel=kernel, class_weight=split.class_weight)
    model = SelfTrainingClassifier(svm, threshold=expit(margin), max_iter=_SELF_TRAINING_ROUNDS)
    model.fit(numbers[seen], np.where(split.labeled, split.labels > 0, -1)[seen])
    return MethodFit(model.decision_function(numbers))


class _MarginSVC(SVC):
    """An SVC whose scores pass for probabilities, since SelfTrainingClassifier needs those."""

    def predict_proba(self, X: NDArray) -> NDArray:
        return expit(np.outer(self.decision_function(X), [-1, 1]))


def two_clusters(split: Split, rank: int | None) -> MethodFit:
    """k-means with two centers. The labels decide only which cluster is the class."""

    def sides() -> NDArray:
        joined = np.hstack(split.features(rank))
        clusters = KMeans(2, n_init=10, random_state=0).fit(joined[~split.left_out])
        return np.subtract(*clusters.transform(joined).T)

    side = split.maps.once(("clusters", rank, split.left_out.tobytes()), sides)
    return MethodFit(side if np.sign(side) @ split.labels >= 0 else -side)


def size_only(split: Split) -> MethodFit:
    return MethodFit(shortcut_scores(np.asarray(split.sizes), split.labels, split.labeled))


def sharpness_only(split: Split) -> MethodFit:
    column = np.asarray(split.sharpness)[:, None]
    return MethodFit(shortcut_scores(column, split.labels, split.labeled))


def shortcut_scores(columns: NDArray, y: NDArray, labeled: NDArray) -> NDArray:
    """Predict from a property of the files. Two levels of a tree can pick out an interval."""
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    return tree.fit(columns[labeled], y[labeled]).predict(columns)


def _at_each_rank(*candidates: MethodSettings) -> list[MethodSettings]:
    return [{"rank": rank, **candidate} for rank in (40, 10, None) for candidate in candidates]


def _one_view(settings: Settings) -> MethodSettings:
    """The concatenated SVM's settings with twice its C, as one view's kernel is half as large."""
    return {"rank": settings.svm_rank, "C": AUTO if settings.svm_C == AUTO else 2 * settings.svm_C}


# For a fair comparison, every method with a regularization parameter has four candidates at each
# rank.
SVM_CANDIDATES = _at_each_rank({"C": 1.0}, {"C": 0.2}, {"C": 5.0}, {"C": 25.0})
SVM2K_CANDIDATES = _at_each_rank(
    {"C": 1.0, "C_eta": 0.01},
    {"C": 10.0, "C_eta": 0.3},
    # A weak view spoils the mean of the two scores, unless a small C keeps its scores small.
    {"C": (1.0, 0.03), "C_eta": 0.01},
    {"C": (0.03, 1.0), "C_eta": 0.01},
)

ONE_VIEW_BASELINES = {
    "svm_view1": Method(
        "SVM, view 1 alone", first_view_svm, SVM_CANDIDATES, from_settings=_one_view
    ),
    "svm_view2": Method(
        "SVM, view 2 alone", second_view_svm, SVM_CANDIDATES, from_settings=_one_view
    ),
    "svm_averaged": Method(
        "Two SVMs, averaged", separate_svms, SVM_CANDIDATES, from_settings=_one_view
    ),
}
OTHER_BASELINES = {
    "coregularized_ls": Method(
        "Co-regularized least squares",
        coregularized_least_squares,
        _at_each_rank(*({"C": C, "coupling": c} for C in (1.0, 10.0) for c in (0.1, 3.0))),
        tuned={
            "halves": {"rank": 60, "C": 20.0, "coupling": 3.0},
            "keypoints": {"rank": None, "C": 0.005, "coupling": 0.1},
        },
    ),
    "cca_svm": Method(
        "CCA, then SVM",
        cca_then_svm,
        _at_each_rank(*({"n_pairs": n, "C": C} for n in (10, 3) for C in (0.3, 3.0))),
        tuned={
            "halves": {"rank": 25, "n_pairs": 2, "C": 1.0},
            "keypoints": {"rank": None, "n_pairs": 5, "C": 20.0},
        },
        whitens=True,
    ),
    "self_training": Method(
        "Self-training",
        self_training,
        _at_each_rank(*({"C": C, "margin": m} for C in (1.0, 0.2) for m in (0.75, 0.4))),
        tuned={
            "halves": {"rank": 150, "C": 0.5, "margin": 0.4},
            "keypoints": {"rank": None, "C": 0.005, "margin": 0.4},
        },
    ),
    "two_clusters": Method(
        "Two clusters",
        two_clusters,
        _at_each_rank({}),
        tuned={"halves": {"rank": 15}, "keypoints": {"rank": None}},
    ),
    "size_only": Method("Image size only", size_only, needs_files=True),
    "sharpness_only": Method("Sharpness only", sharpness_only, needs_files=True),
}
