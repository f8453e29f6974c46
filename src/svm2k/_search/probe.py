"""A probe: ridge regression from the scaled columns to the labels, with no unlabeled row.

The search's features and its k-means models follow the bulk of the rows. They tend to cut a large
class in two, and to merge small ones. The probe has no such bias, so it makes up for them where the
classes differ much in size.

Its kernel is so wide that it is nearly linear among the data. Unlike a linear one, it cannot give
a wild row a wild score.
"""

import numpy as np
from scipy import linalg

from svm2k._data.labels import signs_of
from svm2k._search.scalings import GAMMA
from svm2k._training.features import Features
from svm2k._training.model import FittedModel
from svm2k._utils.checks import view_name
from svm2k._views.kernel_functions import Kernel
from svm2k._views.landmarks import class_by_class
from svm2k._views.scaling import Scaling
from svm2k._views.view import Expansion, View

_GAMMA = GAMMA / 10
_RIDGE = 4.0  # as a multiple of the labeled rows' variance in the kernel's feature space
_MOST_LABELS = 500


def probe_view(k: int, scaling: Scaling | None) -> View:
    return View(Kernel("rbf", view_name(k), gamma=_GAMMA), scaling)


def fit_probe(features: Features) -> FittedModel:
    """One regression on all the views, whose prediction is the mean of the views' scores.

    Every class counts alike, since the average adds the classes' prior afterwards.
    """
    data = features.data
    rows = class_by_class(np.flatnonzero(data.labels.is_labeled), data, _MOST_LABELS)
    tables, codes = [table[rows] for table in data.tables], data.labels.code_of_row[rows]
    weights = data.weights[rows] / np.bincount(codes, data.weights[rows])[codes]
    signs = signs_of(codes, len(data.labels.classes))
    # A view stands in for those that a row lacks, as it does in the mean.
    present = data.present[:, rows]
    factors = present / present.mean(axis=0)
    gram = np.zeros((len(rows), len(rows)))
    for view, table, own in zip(features.views, tables, factors, strict=True):
        gram += np.outer(own, own) * view.kernel(table, table) / data.n_views
    dual, bias = _kernel_ridge_with_bias(gram, signs, weights)
    expansions = [
        Expansion(own[:, None] * dual, table) for own, table in zip(factors, tables, strict=True)
    ]
    return FittedModel(features.views, expansions, np.tile(bias, (data.n_views, 1)))


def _kernel_ridge_with_bias(
    gram: np.ndarray, signs: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The dual coefficients and the bias, which is not penalized."""
    shares = weights / weights.sum()
    variance = max(shares @ gram.diagonal() - shares @ gram @ shares, 1e-6)
    factor = linalg.cho_factor(gram + np.diag(_RIDGE * variance / (len(shares) * shares)))
    for_signs = linalg.cho_solve(factor, signs)
    for_ones = linalg.cho_solve(factor, np.ones(len(signs)))
    # The bias is the one under which the dual coefficients sum to zero.
    bias = for_signs.sum(axis=0) / for_ones.sum()
    return for_signs - np.outer(for_ones, bias), bias
