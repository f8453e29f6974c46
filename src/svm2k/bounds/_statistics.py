"""Statistics that tell two samples apart. None of them is told which row is in which sample."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.utils.extmath import randomized_svd

from svm2k._data.tables import Table
from svm2k._views.grams import dense_block, table_product
from svm2k.bounds._checks import Array
from svm2k.bounds._permutation import Statistic

_MOST_ENTRIES = 1_000_000  # of all the views together; wider tables lose columns
_FEWEST_COLUMNS = 50  # of each view, however many rows there are
_N_COMPONENTS = 10
_N_FOURIER_FEATURES = 64


def feature_statistics(
    tables: list[Table], present: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> dict[str, Statistic]:
    """Statistics of the views on `rows`, each under a phrase that completes "They differ in"."""
    is_repeated = _has_a_copy(tables, present, rng)[rows]
    tables, present = [table[rows] for table in tables], present[:, rows]
    width = max(_MOST_ENTRIES // present.size, _FEWEST_COLUMNS)
    views = [
        _view_scores(table, has_view, width, rng)
        for table, has_view in zip(tables, present, strict=True)
    ]
    columns = np.hstack(views)
    # The leading components of the views together are what they share, which is often the class.
    components = _principal_components(np.hstack([_principal_components(view) for view in views]))
    weights = 1 / np.arange(1, components.shape[1] + 1)
    lengths = np.column_stack([np.linalg.norm(view, axis=1) for view in views])
    spreads = np.hstack([normal_scores(np.abs(components)) * weights, normal_scores(lengths) / 2])
    return {
        "which views they have": largest_shift(present.T.astype(float)),
        "how often they are repeated": total_shift(is_repeated[:, None].astype(float)),
        "the values of a single feature": largest_shift(np.hstack([columns, np.abs(columns)])),
        "the means of their features": total_shift(normal_scores(components) * np.sqrt(weights)),
        "the spread of their features": total_shift(spreads),
        "the shape of their distribution": total_shift(_fourier_features(components, rng)),
        "their nearest neighbors, as when rows are repeated or come in groups": (
            neighbors_in_the_sample(components)
        ),
    }


def prediction_statistics(predicted: np.ndarray, scores: Array) -> dict[str, Statistic]:
    """Statistics of a classifier's classes, and of its decision function of one column or more."""
    if scores.ndim == 1:
        margins = np.abs(scores)
    else:
        second, first = np.sort(scores, axis=1)[:, -2:].T
        margins = first - second
    indicators = (predicted[:, None] == np.unique(predicted)).astype(float)
    # A classifier may favor one class, so each margin is ranked among those of its own class.
    confidence = np.zeros((len(predicted), 1))
    for is_of_class in indicators.T > 0:
        confidence[is_of_class] = normal_scores(margins[is_of_class, None])
    return {
        "the shares of the predicted classes": total_shift(indicators / indicators.mean(0) ** 0.5),
        "the scores of the classes": total_shift(normal_scores(scores.reshape(len(scores), -1))),
        "how clear their predicted class is": total_shift(confidence),
    }


def total_shift(columns: Array) -> Statistic:
    """The squared distance between the sample's mean and the mean of all rows."""
    centered = columns - columns.mean(axis=0)
    return lambda members: np.square(members @ centered).sum(axis=1) / members.sum(axis=1)


def largest_shift(columns: Array) -> Statistic:
    """The largest distance between those means in any one column."""
    centered = np.ascontiguousarray(columns - columns.mean(axis=0))
    return lambda members: np.abs(members @ centered).max(axis=1)


def neighbors_in_the_sample(points: Array) -> Statistic:
    """The number of the sample's rows whose nearest neighbor is in the sample too."""
    rows = np.arange(len(points))
    # An approximate search is much quicker in ten dimensions, and still finds every copy.
    first, second = KDTree(points).query(points, k=2, eps=1)[1].T
    nearest = np.where(first == rows, second, first)  # among copies, a row may not come first
    graph = sparse.csr_array((np.ones(len(rows)), (rows, nearest)), shape=(len(rows), len(rows)))
    return lambda members: (members @ graph).multiply(members).sum(axis=1)


def normal_scores(columns: Array) -> Array:
    """Replace each column's ranks by normal quantiles, so that units and outliers do not matter."""
    n_rows = len(columns)
    # Tied values share their mean rank, so twice a rank is a whole number and can index a table.
    quantiles = ndtri(np.arange(2 * n_rows + 1) / (2 * n_rows + 2))
    scores = quantiles[(2 * rankdata(columns, axis=0)).astype(int)]
    return scores - scores.mean(axis=0)


def _has_a_copy(tables: list[Table], present: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whether each row equals another in all views, judged by a random projection."""
    projection = np.zeros(present.shape[1])
    for table, has_view in zip(tables, present, strict=True):
        projection += has_view * table_product(table, rng.normal(size=table.shape[1]))
    mantissa, exponent = np.frexp(projection)
    rounded = np.ldexp(mantissa.round(12), exponent)  # equal rows may be summed in different orders
    _, groups, sizes = np.unique(rounded, return_inverse=True, return_counts=True)
    return sizes[groups] > 1


def _view_scores(table: Table, has_view: np.ndarray, width: int, rng: np.random.Generator) -> Array:
    """Normal scores of the `width` columns with the fewest zeros, and 0 where a row lacks them."""
    if not has_view.any():
        return np.zeros((len(has_view), 1))
    table = table[np.flatnonzero(has_view)]
    n_nonzero = np.ravel((table != 0).sum(axis=0))
    kept = np.lexsort([rng.random(len(n_nonzero)), -n_nonzero])[:width]
    scores = np.zeros((len(has_view), len(kept)))
    scores[has_view] = normal_scores(dense_block(table[:, kept]))
    return scores


def _principal_components(centered: Array) -> Array:
    """The leading components, scaled to a total variance of 1 so that views weigh the same."""
    n_components = min(_N_COMPONENTS, *centered.shape)
    directions = randomized_svd(centered, n_components, n_iter=2, random_state=0)[2]
    components = centered @ directions.T
    return components / max(np.sqrt(components.var(axis=0).sum()), 1e-12)


def _fourier_features(points: Array, rng: np.random.Generator) -> Array:
    """Random features of an RBF kernel. Their `total_shift` is the maximum mean discrepancy."""
    angles = points @ rng.normal(scale=2, size=(points.shape[1], _N_FOURIER_FEATURES))
    return np.hstack([np.cos(angles), np.sin(angles)])
