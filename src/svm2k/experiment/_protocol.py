"""The protocol of Table 1: one random split of one task, scored by every method."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

from svm2k import bounds
from svm2k._estimators.svm2k import SVM2K
from svm2k.experiment import _methods as methods
from svm2k.experiment._choice import choose
from svm2k.experiment._maps import mapped_views
from svm2k.experiment._methods import Learner, Sample
from svm2k.experiment._settings import AUTO, RIVALS, Settings
from svm2k.images._tables import Task

METHODS = {
    "svm_concatenated": "SVM, concatenated views",
    "svm2k": "SVM_2K",
    "svm2k_vote": "SVM_2K, vote of signs",
    "svm_view1": "SVM, view 1 alone",
    "svm_view2": "SVM, view 2 alone",
    "svm_averaged": "Two SVMs, averaged",
    "svm_concatenated_full_rank": "SVM, concatenated at full rank",
    "svm2k_full_rank": "SVM_2K at full rank",
    "coregularized_ls": "Co-regularized least squares",
    "cca_svm": "CCA, then SVM",
    "self_training": "Self-training",
    "two_clusters": "Two clusters",
    "size_only": "Image size only",
    "sharpness_only": "Sharpness only",
}
LEARNERS: dict[str, Learner] = {
    "svm_concatenated": methods.concatenated_svm,
    "svm2k": methods.svm2k,
    "svm_view1": methods.first_view_svm,
    "svm_view2": methods.second_view_svm,
    "svm_averaged": methods.separate_svms,
    "svm_concatenated_full_rank": methods.concatenated_svm,
    "svm2k_full_rank": methods.svm2k,
    "coregularized_ls": methods.coregularized_least_squares,
    "cca_svm": methods.cca_then_svm,
    "self_training": methods.self_training,
    "two_clusters": methods.two_clusters,
}

_INDUCTIVE_FOLDS = 5


def draw_labeled(y: NDArray, fraction: float, seed: int) -> NDArray[np.bool_]:
    """Mark a uniformly random subset of the rows as labeled.

    The subset has at least two rows, leaves at least one, and is drawn again until it holds
    both classes.
    """
    if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"A seed must be a whole number, 0 or more; got {seed!r}.")
    if not 0 < fraction < 1:
        raise ValueError(f"The labeled fraction must lie between 0 and 1; got {fraction!r}.")
    y = np.asarray(y)
    if len(y) < 3 or len(np.unique(y)) != 2:
        raise ValueError("A split needs two classes, and three images or more.")
    rng = np.random.default_rng(seed)
    n_labeled = min(max(round(fraction * len(y)), 2), len(y) - 1)
    while True:
        chosen = rng.choice(len(y), n_labeled, replace=False)
        if len(np.unique(y[chosen])) == 2:
            return np.isin(np.arange(len(y)), chosen)


def make_model(settings: Settings) -> SVM2K:
    """The SVM_2K of Table 1, ready to fit on ``task.views``. No setting may be "auto"."""
    return SVM2K(
        C=settings.C,
        C_eta=settings.C_eta,
        kernel="linear",
        rank=settings.rank,
        normalize=settings.rank is not None,
        class_weight=settings.class_weight,
    )


def given_settings(settings: Settings) -> dict[str, dict[str, Any]]:
    """What `settings` fixes for each of the LEARNERS."""
    one_view_C = AUTO if settings.svm_C == AUTO else 2 * settings.svm_C
    one_view = {"rank": settings.svm_rank, "C": one_view_C}
    return {
        **{method: {} for method in LEARNERS},
        "svm_concatenated": {"rank": settings.svm_rank, "C": settings.svm_C},
        "svm2k": {"rank": settings.rank, "C": settings.C, "C_eta": settings.C_eta},
        **dict.fromkeys(("svm_view1", "svm_view2", "svm_averaged"), one_view),
        "svm_concatenated_full_rank": {"rank": None, "C": settings.full_rank_C},
        "svm2k_full_rank": {"rank": None},
        **RIVALS[settings.rivals],
    }


def draw_samples(task: Task, seed: int, settings: Settings) -> tuple[Sample, Sample | None]:
    """The split of this seed, and the same with a fifth of the rows left out, if it has enough."""
    labeled = draw_labeled(task.y, settings.labeled_fraction, seed)
    sample = Sample.of(mapped_views(task.views), task.y, labeled, settings.class_weight)
    fold = np.arange(len(labeled)) % _INDUCTIVE_FOLDS == seed % _INDUCTIVE_FOLDS
    can_hold_out = 0 < np.sum(fold & ~labeled) < np.sum(~labeled)
    return sample, replace(sample, left_out=fold) if can_hold_out else None


def run_split(task: Task, seed: int, settings: Settings) -> pd.DataFrame:
    """Draw the labeled rows from ``seed``, and fit and score every method in ``METHODS``.

    Returns
    -------
    DataFrame
        One row a method. ``accuracy`` is the percentage right among the unlabeled rows, where a
        tie counts as half. ``inductive_accuracy`` comes from a second fit with the same labels,
        in which a fifth of the unlabeled rows take no part, not even in the low-rank map; it is
        scored on those. ``tie_rate`` is the percentage of ties in the paper's vote.
        ``rademacher`` is the complexity of SVM_2K and of the concatenated SVM. If any setting was
        picked from the labeled rows, ``picked`` gives the method's settings. ``data`` is the
        task's fingerprint.
    """
    sample, inductive = draw_samples(task, seed, settings)
    given, unlabeled = given_settings(settings), ~sample.labeled
    # One choice serves both fits, so it must not see the rows that the second leaves out.
    chosen = {m: choose(inductive or sample, LEARNERS[m], given[m]) for m in LEARNERS}
    scores = _scores(task, sample, chosen)
    columns = {
        "accuracy": {method: accuracy(f, task.y, unlabeled) for method, f in scores.items()},
        "inductive_accuracy": {},
        "tie_rate": {"svm2k_vote": 100 * np.mean(scores["svm2k_vote"][unlabeled] == 0)},
        "rademacher": _complexities(sample, chosen, settings.radius, seed),
    }
    if inductive:
        for method, f in _scores(task, inductive, chosen).items():
            columns["inductive_accuracy"][method] = accuracy(f, task.y, ~inductive.seen)

    names = [method for method in METHODS if method in scores]
    rows = pd.DataFrame({"class": task.name, "seed": seed, "method": names})
    for name, by_method in columns.items():
        rows[name] = [float(by_method.get(method, np.nan)) for method in names]
    if picked := {m: _as_text(chosen[m]) for m in chosen if chosen[m] != given[m]}:
        rows["picked"] = [picked.get(method, "") for method in names]
    return rows.assign(data=task.fingerprint)


def check_same_data(rows: pd.DataFrame) -> None:
    """Refuse to pool rows of one class that were measured on different images or features."""
    if "data" not in rows:
        return
    n_versions = rows.groupby("class")["data"].nunique(dropna=False)
    if mixed := n_versions.index[n_versions > 1].tolist():
        raise ValueError(
            f"The rows of {', '.join(map(repr, mixed))} come from different images or features, as "
            "the column 'data' shows; it is empty for an earlier release. Summarize them apart."
        )


def accuracy(scores: NDArray, y: NDArray, rows: NDArray) -> float:
    """The percentage of `rows` whose score has the sign of y; a zero counts as half."""
    return float(50 * np.mean(1 + np.sign(scores[rows]) * y[rows]))


def _scores(task: Task, sample: Sample, chosen: Mapping[str, dict[str, Any]]) -> dict[str, NDArray]:
    fits = {method: sample.fit(LEARNERS[method], **chosen[method]) for method in LEARNERS}
    for method, fit in fits.items():
        for warning in fit.warnings:
            warnings.warn(f"{METHODS[method]}: {warning.message}", warning.category, stacklevel=3)
    scores = {method: fit.scores for method, fit in fits.items()}
    scores["svm2k_vote"] = np.where(fits["svm2k"].view_scores > 0, 0.5, -0.5).sum(axis=1)
    if task.sizes.any():
        accidents = {"size_only": task.sizes, "sharpness_only": task.sharpness[:, None]}
        for method, columns in accidents.items():
            scores[method] = shortcut_scores(columns, sample.labels, sample.labeled)
    return scores


def _complexities(
    sample: Sample, chosen: Mapping[str, dict[str, Any]], radius: float | None, seed: int
) -> dict[str, float]:
    """Both Rademacher complexities under the printed D-hat, from the same draws of the signs."""
    svm, pair = (sample.fit(LEARNERS[m], **chosen[m]) for m in ("svm_concatenated", "svm2k"))
    gram = np.add(*sample.kernels(chosen["svm_concatenated"]["rank"]))[sample.labeled]
    _, tables, _ = methods.svm2k_inputs(sample, chosen["svm2k"]["rank"])
    if radius is None:
        ball = bounds.svm_complexity(svm.model, gram, random_state=seed)
        agreeing = bounds.svm2k_complexity(pair.model, tables, random_state=seed)
    else:
        order, m_L = np.argsort(~sample.labeled, kind="stable"), len(gram)
        K1, K2 = (K[np.ix_(order, order)] for K in pair.model.view_kernels(tables))
        observed = np.abs(np.diff(pair.view_scores[~sample.labeled])).mean()
        limit = bounds.printed_D_hat(K1, K2, m_L, radius=radius, observed=observed).value
        ball = bounds.ball_complexity(gram, radius=radius, random_state=seed)
        agreeing = bounds.rademacher_complexity(K1, K2, m_L, radius, limit, random_state=seed)
    return {"svm_concatenated": ball.value, "svm2k": agreeing.value}


def _as_text(settings: Mapping[str, Any]) -> str:
    def spelled(value: Any) -> str:
        if isinstance(value, tuple):
            return f"({', '.join(map(spelled, value))})"
        return f"{value:g}" if isinstance(value, float) else str(value)

    return ", ".join(f"{name}={spelled(value)}" for name, value in settings.items())


def shortcut_scores(columns: NDArray, y: NDArray, labeled: NDArray) -> NDArray:
    """Predict from an accident of the files. Two levels of a tree can pick out an interval."""
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    return tree.fit(columns[labeled], y[labeled]).predict(columns)


def paired_difference(
    rows: pd.DataFrame,
    method: str = "svm2k",
    baseline: str = "svm_concatenated",
    column: str = "accuracy",
) -> pd.DataFrame:
    """Compare two methods on the same splits.

    The interval covers the choice of labeled rows among these images, and not the choice of
    the images.

    Returns
    -------
    DataFrame
        Indexed by class: the ``mean`` of ``method`` minus ``baseline``, and the ``low`` and
        ``high`` ends of its 95% Student interval. They are NaN for a single split, and when every
        split gives the same difference.
    """
    check_same_data(rows)
    wide = rows.pivot(index=["class", "seed"], columns="method", values=column)
    for name in (method, baseline):
        if name not in wide:
            raise ValueError(f"Unknown method {name!r}. The rows hold: {', '.join(wide.columns)}.")
    differences = (wide[method] - wide[baseline]).dropna().groupby("class")
    table = pd.DataFrame.from_dict(
        {name: mean_and_interval(values) for name, values in differences},
        orient="index",
        columns=["mean", "low", "high"],
    )
    return table.reindex(pd.Index(rows["class"].unique(), name="class"))


def mean_and_interval(values: ArrayLike) -> tuple[float, float, float]:
    """The mean, and the ends of Student's 95% interval for it.

    Values that are all equal give no estimate of their spread, and so no interval.
    """
    values = np.asarray(values, dtype=float)
    if np.allclose(values, values[0], rtol=1e-12):
        return values[0], np.nan, np.nan
    return values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()
