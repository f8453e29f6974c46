"""The protocol of Table 1: one random split of one task, scored by every method."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svm2k import bounds
from svm2k._estimators.svm2k import SVM2K
from svm2k.bounds._arguments import checked_pair
from svm2k.experiment._choice import choose
from svm2k.experiment._methods import METHODS, VOTE, MethodFit, MethodSettings, svm2k_inputs
from svm2k.experiment._settings import Settings
from svm2k.experiment._split import Split, draw_split
from svm2k.images._tasks import Task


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
    split, inductive = draw_split(task, seed, settings)
    given = {
        name: method.given(settings)
        for name, method in METHODS.items()
        if split.sizes is not None or not method.needs_files
    }
    # One choice serves both fits, so it must not see the rows that the second leaves out.
    chosen = {name: choose(inductive or split, METHODS[name], given[name]) for name in given}

    fits, unlabeled = _fit_all(split, chosen), ~split.labeled
    scores = _scores(fits)
    columns = {
        "accuracy": {name: accuracy(scores[name], task.y, unlabeled) for name in scores},
        "inductive_accuracy": {},
        "tie_rate": {VOTE: 100 * np.mean(scores[VOTE][unlabeled] == 0)},
        "rademacher": _complexities(split, fits, chosen, settings.radius, seed),
    }
    if inductive:
        for name, values in _scores(_fit_all(inductive, chosen)).items():
            columns["inductive_accuracy"][name] = accuracy(values, task.y, ~inductive.seen)

    rows = pd.DataFrame({"class": task.name, "seed": seed, "method": list(scores)})
    for column, by_method in columns.items():
        rows[column] = [float(by_method.get(name, np.nan)) for name in scores]
    picked = {name: _as_text(chosen[name]) for name in chosen if chosen[name] != given[name]}
    if picked:
        rows["picked"] = [picked.get(name, "") for name in scores]
    return rows.assign(data=task.fingerprint)


def accuracy(scores: NDArray, y: NDArray, rows: NDArray) -> float:
    """The percentage of `rows` whose score has the sign of y; a zero counts as half."""
    return float(50 * np.mean(1 + np.sign(scores[rows]) * y[rows]))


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


def _fit_all(split: Split, chosen: Mapping[str, MethodSettings]) -> dict[str, MethodFit]:
    """Fit each method, and repeat its warnings under its title."""
    fits = {name: _fit(split, name, chosen[name]) for name in chosen}
    for name, fit in fits.items():
        for warning in fit.warnings:
            message = f"{METHODS[name].title}: {warning.message}"
            warnings.warn(message, warning.category, stacklevel=3)
    return fits


def _fit(split: Split, name: str, hyperparameters: MethodSettings) -> MethodFit:
    """Fit a method, unless another method has made the same fit."""
    learner = METHODS[name].learner

    def fit_and_record_warnings() -> MethodFit:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            fit = learner(split, **hyperparameters)
        return replace(fit, warnings=tuple(caught))

    key = "fit", split.key, learner, frozenset(hyperparameters.items())
    return split.maps.once(key, fit_and_record_warnings)


def _scores(fits: Mapping[str, MethodFit]) -> dict[str, NDArray]:
    """Each method's score of every row. SVM_2K has a second one, the paper's vote of signs."""
    scores = {}
    for name, fit in fits.items():
        scores[name] = fit.scores
        if name == "svm2k":
            scores[VOTE] = np.where(fit.view_scores > 0, 0.5, -0.5).sum(axis=1)
    return scores


def _complexities(
    split: Split,
    fits: Mapping[str, MethodFit],
    chosen: Mapping[str, MethodSettings],
    radius: float | None,
    seed: int,
) -> dict[str, float]:
    """Both Rademacher complexities under the printed D-hat, from the same draws of the signs."""
    svm, svm2k = fits["svm_concatenated"], fits["svm2k"]
    gram = np.add(*split.kernels(chosen["svm_concatenated"]["rank"]))[split.labeled]
    _, tables, _ = svm2k_inputs(split, chosen["svm2k"]["rank"])
    if radius is None:
        of_svm = bounds.svm_complexity(svm.model, gram, random_state=seed)
        of_svm2k = bounds.svm2k_complexity(svm2k.model, tables, random_state=seed)
    else:
        labeled_first, m_L = np.argsort(~split.labeled, kind="stable"), len(gram)
        reordered = np.ix_(labeled_first, labeled_first)
        kernels = (K[reordered] for K in svm2k.model.view_kernels(tables))
        K1, K2 = checked_pair(*kernels)  # Otherwise each calculator would factor them again.
        disagreement = np.abs(np.diff(svm2k.view_scores[~split.labeled])).mean()
        D_hat = bounds.printed_D_hat(K1, K2, m_L, radius=radius, observed=disagreement).value
        of_svm = bounds.ball_complexity(gram, radius=radius, random_state=seed)
        of_svm2k = bounds.rademacher_complexity(K1, K2, m_L, radius, D_hat, random_state=seed)
    return {"svm_concatenated": of_svm.value, "svm2k": of_svm2k.value}


def _as_text(hyperparameters: MethodSettings) -> str:
    def spelled(value: object) -> str:
        if isinstance(value, tuple):
            return f"({', '.join(map(spelled, value))})"
        return f"{value:g}" if isinstance(value, float) else str(value)

    return ", ".join(f"{name}={spelled(value)}" for name, value in hyperparameters.items())
