"""Whether the rows look as randomly sampled as the bounds assume.

The fitted model has seen the labeled rows, so its scores differ on them even if they were drawn at
random. The tests therefore use only features that were learned without labels, and the predictions
of the hold-out proxy on the rows whose labels it was not shown.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.utils.extmath import randomized_svd

from svm2k._data.tables import Table
from svm2k._views.grams import dense_block, table_product
from svm2k.bounds._arguments import Array
from svm2k.bounds._deployed_proxies import HoldOutProxy
from svm2k.bounds._models import Deployed, Spare
from svm2k.bounds._results import Bound

# The false alarm rates of the three tests, which add up to 1%.
_FEATURES_LEVEL = 0.004
_PREDICTIONS_LEVEL = 0.004
_SPARE_LEVEL = 0.002
_MOST_LANDMARKS = 200  # a precomputed kernel enters as each row's similarities to so many rows

_LABELED_ROWS_DIFFER = (
    "the labeled rows do not look like a random sample: they differ from the unlabeled rows in "
    "{difference}. The error on the other rows can then be far above any bound. Draw the rows to "
    "label uniformly at random, and fit again. Or keep this model, and measure its error on a new "
    "random sample of the unlabeled rows."
)
_SPARE_ROWS_DIFFER = (
    "the spare rows do not look like the training rows: they differ in {difference}. So the labels "
    "say little about rows like the spare ones. Set the spare rows aside at random, and keep one "
    "copy of each example. If new rows really come from another source, label a sample of those."
)


def sampling_violations(
    bounds: list[Bound],
    deployed: Deployed,
    proxy: HoldOutProxy,
    spare: Spare | None,
    rng: np.random.Generator,
) -> dict[str, str]:
    """For each proved bound that the choice of the rows invalidates, the reason.

    `proxy` must have been fitted with its test rows among the unlabeled ones.
    """
    proved = [bound for bound in bounds if bound.proved]
    difference = labeled_rows_difference(deployed, proxy, rng)
    if difference is not None:
        return {bound.name: _LABELED_ROWS_DIFFER.format(difference=difference) for bound in proved}
    difference = None if spare is None else spare_rows_difference(deployed, spare, rng)
    if difference is not None:
        reason = _SPARE_ROWS_DIFFER.format(difference=difference)
        return {bound.name: reason for bound in proved if bound.on_new_rows}
    return {}


def labeled_rows_difference(
    deployed: Deployed, proxy: HoldOutProxy, rng: np.random.Generator
) -> str | None:
    """How the labeled rows differ from the unlabeled ones, or None if no difference is found."""
    # The proxy treated its test rows just as it did the unlabeled rows, so they are exchangeable.
    pool = pooled(proxy.test, deployed.unlabeled, rng)
    statistics = prediction_statistics(proxy.predicted[pool.rows], proxy.scores[pool.rows])
    in_predictions = significant_difference(pool, statistics, _PREDICTIONS_LEVEL, rng)
    if in_predictions is not None:
        return in_predictions
    pool = pooled(deployed.labeled, deployed.unlabeled, rng)
    everyone = rng.permutation(len(deployed.codes))
    return _difference_in_features(deployed, None, pool, everyone, _FEATURES_LEVEL, rng)


def spare_rows_difference(deployed: Deployed, spare: Spare, rng: np.random.Generator) -> str | None:
    """How the spare rows differ from the training rows, or None if no difference is found."""
    # A row that `preprocess` was learned from, or that is a landmark, differs from a new row for
    # that reason alone. So the features are learned from half of the training rows, and the other
    # half is compared with the spare rows.
    n_training = len(deployed.codes)
    learned_from, compared = np.array_split(rng.permutation(n_training), 2)
    pool = pooled(compared, n_training + np.arange(len(spare.predicted)), rng)
    return _difference_in_features(deployed, spare, pool, learned_from, _SPARE_LEVEL, rng)


def _difference_in_features(
    deployed: Deployed,
    spare: Spare | None,
    pool: "Pool",
    learned_from: np.ndarray,
    level: float,
    rng: np.random.Generator,
) -> str | None:
    """`learned_from` lists, in random order, the rows for `preprocess` and for the landmarks."""
    tables, present = deployed.tables(spare, learned_from)
    for k, is_kernel in enumerate(deployed.is_kernel):
        usable = learned_from[present[k, learned_from]]
        if len(usable) == 0:
            tables[k] = np.zeros((present.shape[1], 1))
        elif is_kernel:
            tables[k] = tables[k][:, usable[:_MOST_LANDMARKS]]
    statistics = feature_statistics(tables, present, pool.rows, rng)
    return significant_difference(pool, statistics, level, rng)


# A two-sample permutation test that looks at several statistics at once.

# A statistic takes a 0/1 matrix, each row of which marks one choice of the smaller sample. It
# returns a value for each choice, which is large if the two samples differ.
Statistic = Callable[[sparse.csr_array], Array]

_BATCH = 100
_N_PERMUTATIONS = 3000
# The test ends after one batch if the p-value is above this. That saves most of the time, and can
# only make a rejection rarer.
_UNREMARKABLE = 0.1

# Larger samples are thinned at random, which keeps their rows exchangeable and limits the time.
_MOST_OF_THE_SMALLER = 5000
_LARGER_PER_SMALLER = 4  # beyond this ratio, more rows of one sample add little power
_FEWEST_OF_THE_LARGER = 1000


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows of two samples in random order, and the positions of the smaller sample in them."""

    rows: np.ndarray
    smaller: np.ndarray


def pooled(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> Pool:
    """Pool two disjoint lists of row numbers."""
    smaller, larger = sorted([first, second], key=len)
    smaller = rng.permutation(smaller)[:_MOST_OF_THE_SMALLER]
    n_larger = max(_LARGER_PER_SMALLER * len(smaller), _FEWEST_OF_THE_LARGER)
    rows = rng.permutation(np.r_[smaller, rng.permutation(larger)[:n_larger]])
    return Pool(rows, np.flatnonzero(np.isin(rows, smaller)))


def significant_difference(
    pool: Pool, statistics: dict[str, Statistic], level: float, rng: np.random.Generator
) -> str | None:
    """Return the name of the most extreme statistic if the samples differ, and otherwise None.

    Suppose that the smaller sample is a uniformly random subset of the pool, and that the
    statistics were built without knowing which. Then a name is returned with probability at most
    `level`, however many statistics there are and however they depend on each other.
    """
    n_rows, size = len(pool.rows), len(pool.smaller)

    def evaluate(subsets: list[np.ndarray]) -> Array:
        starts = size * np.arange(len(subsets) + 1)
        entries = np.ones(starts[-1]), np.concatenate(subsets), starts
        members = sparse.csr_array(entries, shape=(len(subsets), n_rows))
        return np.column_stack([statistic(members) for statistic in statistics.values()])

    def random_batch() -> Array:
        return evaluate([rng.choice(n_rows, size, replace=False) for _ in range(_BATCH)])

    values = np.vstack([evaluate([pool.smaller]), random_batch()])
    if _combined_p_value(values)[0] > _UNREMARKABLE:
        return None
    values = np.vstack([values, *(random_batch() for _ in range(_N_PERMUTATIONS // _BATCH - 1))])
    p_value, most_extreme = _combined_p_value(values)
    return list(statistics)[most_extreme] if p_value <= level else None


def _combined_p_value(values: Array) -> tuple[float, int]:
    """The p-value of the first row by the min-p method, and that row's most extreme column.

    `values` has a row for each subset and a column for each statistic.
    """
    # Equal values must tie, in whatever order their sums were taken.
    values = values.round(9)
    n_as_large = rankdata(-values, method="max", axis=0)
    # Each statistic ranks some subset first. The standard score breaks those ties: the term that is
    # subtracted lies between 0 and 1, so it never reorders different ranks.
    standard_scores = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9)
    ranks = n_as_large - (0.5 + np.arctan(standard_scores) / np.pi)
    best_ranks = ranks.min(axis=1)
    return float(np.mean(best_ranks <= best_ranks[0])), int(ranks[0].argmin())


# Statistics that tell two samples apart. None of them is told which row is in which sample.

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
    first, second = np.transpose(KDTree(points).query(points, k=2, eps=1)[1])
    nearest = np.where(first == rows, second, first)  # among copies, a row may not come first
    graph: sparse.csr_array = sparse.eye_array(len(rows), format="csr")[nearest]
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
        projection += has_view * table_product(table, rng.normal(size=table.shape[1:]))
    mantissa, exponent = np.frexp(projection)
    rounded = np.ldexp(mantissa.round(12), exponent)  # equal rows may be summed in different orders
    _, groups, sizes = np.unique(rounded, return_inverse=True, return_counts=True)
    return sizes[groups] > 1


def _view_scores(table: Table, has_view: np.ndarray, width: int, rng: np.random.Generator) -> Array:
    """Normal scores of the `width` columns with the fewest zeros, and 0 where a row lacks them."""
    if not has_view.any():
        return np.zeros((len(has_view), 1))
    table = table[np.flatnonzero(has_view)]
    n_nonzero = np.ravel(table.astype(bool).sum(axis=0))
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
