"""The proxy bounds on whatever a model predicts, for any number of classes and views."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svm2k._data.layout import fit_transformers, split_training_views
from svm2k._estimators.refit import Refitter
from svm2k._utils.advice import silenced
from svm2k.bounds._partitions import namings, partitions
from svm2k.bounds._proxy import (
    least_bound,
    limit_on_new_rows,
    limit_on_unlabeled_rows,
    transfer_to_new_rows,
)
from svm2k.bounds._results import Bound

ON_NEW_ROWS = " on new rows"


@dataclass(frozen=True, eq=False)
class Spare:
    """Rows that the fit never saw, cut into views, and the classifier's classes for them."""

    parts: list[Any]
    present: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True, eq=False)
class Deployed:
    """A classifier on its training rows. Classes are numbers from 0, and -1 is no label."""

    name: str
    training: Refitter
    codes: np.ndarray
    predicted: np.ndarray

    @property
    def labeled(self) -> np.ndarray:
        return np.flatnonzero(self.codes >= 0)

    @property
    def unlabeled(self) -> np.ndarray:
        return np.flatnonzero(self.codes < 0)

    @property
    def n_classes(self) -> int:
        return int(self.codes.max()) + 1


def hold_out_bound(
    deployed: Deployed, spare: Spare | None, delta: float, rng: np.random.Generator
) -> Bound:
    """With `spare` the bound is on new rows, and otherwise on the unlabeled ones."""
    proxy, test = hold_out_proxy(deployed, spare, rng)
    return _bound(
        "hold-out proxy bound", deployed, spare, test, proxy[None], np.array([delta]), delta
    )


def hold_out_proxy(
    deployed: Deployed, spare: Spare | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Fit again on some labels. Returns the classes of all rows and the spare, and the test rows.

    Every choice that the estimator makes from labels is made again, from these few.
    """
    training, labeled = deployed.training, deployed.labeled
    parts = 3 if deployed.n_classes == 2 else 2  # more classes take more labels to learn
    is_test = rng.permutation(len(labeled)) >= len(labeled) // parts
    shown, test, everyone = labeled[~is_test], labeled[is_test], np.arange(len(deployed.codes))
    commonest = np.bincount(deployed.codes[shown], minlength=1).argmax()
    constant = np.full(len(everyone) + (len(spare.predicted) if spare else 0), commonest)
    if len(set(deployed.codes[shown])) < 2:
        return constant, test

    changes: dict[str, Any] = {}
    if "C" in training.params:  # fewer labels at a higher price keep the objective's balance
        changes["C"] = tuple(parts * C for C in training.params["C"])
    if not isinstance(training.params["class_weight"], str):
        changes["class_weight"] = None  # its keys are not these classes
    # Shuffled, so that a row's place cannot tell whether it is a test row.
    rows = rng.permutation(np.setdiff1d(everyone, test) if spare else everyone)
    y = np.where(np.isin(everyone, shown), deployed.codes, np.nan)
    try:
        with silenced():
            refit = training.fit(rows, y, **changes)  # a poor proxy only loosens the bound
    except ValueError as error:
        message = f"The hold-out proxy is a constant, as its fit was refused: {error}"
        warnings.warn(message, stacklevel=4)
        return constant, test
    proxy = refit.predict(training.parts, training.present, everyone, commonest)
    if spare:
        rows = np.arange(len(spare.predicted))
        proxy = np.append(proxy, refit.predict(spare.parts, spare.present, rows, commonest))
    return proxy.astype(int), test


def cluster_bound(
    deployed: Deployed, spare: Spare | None, delta: float, rng: np.random.Generator
) -> Bound:
    """With `spare` the bound is on new rows, and otherwise on the unlabeled ones."""
    labeled, unlabeled = deployed.labeled, deployed.unlabeled
    seen = rng.permutation(unlabeled if spare else len(deployed.codes))
    tables, present = _tables(deployed.training, spare, seen)
    proxies, weights, n_classes = [], [], deployed.n_classes
    found = partitions(tables, present, deployed.training.is_kernel, seen, n_classes)
    for clusters, size, weight in found:
        labels, predictions = np.zeros((2, size, n_classes))
        np.add.at(labels, (clusters[labeled], deployed.codes[labeled]), 1)
        np.add.at(predictions, (clusters[unlabeled], deployed.predicted[unlabeled]), 1)
        for names, share in namings(labels, predictions):
            proxies.append(names[clusters])
            weights.append(weight * share)
    shares = delta * np.array(weights)
    return _bound("cluster proxy bound", deployed, spare, labeled, np.array(proxies), shares, delta)


def _bound(
    name: str,
    deployed: Deployed,
    spare: Spare | None,
    test: np.ndarray,
    proxies: np.ndarray,
    shares: np.ndarray,
    delta: float,
) -> Bound:
    """`shares` has each proxy's part of `delta`."""
    unlabeled, m = deployed.unlabeled, len(test)
    errors = np.sum(proxies[:, test] != deployed.codes[test], axis=1)
    transfer = np.mean(proxies[:, unlabeled] != deployed.predicted[unlabeled], axis=1)
    if spare is None:
        limit = limit_on_unlabeled_rows(errors, m, len(unlabeled), shares)
        covers = f"the error of {deployed.name} on the unlabeled rows"
        return least_bound(name, covers, errors / m, limit, transfer)
    limit = limit_on_new_rows(errors, m, shares)
    # The spare rows have no say in this choice, so they are tested on one proxy and not on all.
    best = [np.argmin(limit + transfer)]
    differences = np.sum(proxies[best, len(deployed.codes) :] != spare.predicted, axis=1)
    transfer = transfer_to_new_rows(differences, len(spare.predicted), delta)
    covers = f"the error of {deployed.name}{ON_NEW_ROWS}"
    return least_bound(name + ON_NEW_ROWS, covers, errors[best] / m, limit[best], transfer)


def _tables(
    training: Refitter, spare: Spare | None, seen: np.ndarray
) -> tuple[list[Any], np.ndarray]:
    """The training rows and then the spare ones, with `preprocess` learned from those seen."""
    how = None, training.params["kernel"], training.params["preprocess"]
    parts, present, layout = split_training_views(training.parts, *how)
    is_seen = present & np.isin(np.arange(present.shape[1]), seen)
    # A view that none of those rows has plays no part, whatever it is learned from.
    is_seen |= present & ~is_seen.any(axis=1, keepdims=True)
    layout = fit_transformers(layout, parts, is_seen)
    tables = layout.tables(parts, present)
    if spare is None:
        return tables, present
    stand_ins = np.zeros(len(spare.predicted), dtype=int)
    for k, more in enumerate(layout.tables(spare.parts, spare.present)):
        pair = [tables[k], tables[k][stand_ins] if more is None else more]
        is_sparse = any(map(sparse.issparse, pair))
        tables[k] = (
            sparse.vstack(list(map(sparse.csr_array, pair))) if is_sparse else np.vstack(pair)
        )
    return tables, np.hstack([present, spare.present])
