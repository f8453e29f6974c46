"""The one-view SVM of the book's first two chapters, written to be read, and its toy data.

Everything here is for small dense problems with labels -1 and +1. For real work on one view,
use scikit-learn's ``SVC``.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

if TYPE_CHECKING:
    import cvxpy

__all__ = [
    "Hyperplane",
    "descend",
    "four_points",
    "hard_margin",
    "kernel_svm",
    "margin",
    "objective",
    "soft_margin",
    "spirals",
    "subgradient",
    "two_views",
]

_Array = NDArray[np.float64]
# On a degenerate problem the solution is accurate only to the square root of Clarabel's tolerance.
_KKT_TOLERANCE = 1e-4
# Clarabel is accurate on numbers within this factor of 1.
_UNIT_STEP = 100
_BADLY_SCALED = (
    "The solver found no answer that meets the optimality conditions. Rescale the columns of X "
    "to about unit size, or use a smaller C."
)


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """The score ``f(x) = w'x + b`` of :eq:`eq-margin-score`. Call it on a matrix of rows.

    Parameters
    ----------
    w : array-like of shape (n_features,)
        The weight vector.
    b : float
        The bias.
    """

    w: _Array
    b: float

    def __post_init__(self) -> None:
        w, b = np.array(self.w, dtype=np.float64), float(self.b)
        if w.ndim != 1 or not (np.isfinite(w).all() and np.isfinite(b)):
            raise ValueError(f"w must be a finite vector and b a finite number, got {w} and {b}.")
        object.__setattr__(self, "w", w)
        object.__setattr__(self, "b", b)

    def __call__(self, X: ArrayLike) -> _Array:
        rows = np.asarray(X, dtype=np.float64)
        if rows.shape[-1:] != self.w.shape:
            raise ValueError(f"X has shape {rows.shape}, but w has {len(self.w)} entries.")
        return rows @ self.w + self.b


def margin(X: ArrayLike, y: ArrayLike, plane: Hyperplane) -> float:
    """Return the margin :eq:`eq-margin-margin`, ``min_i y_i f(x_i) / |w|``.

    It is negative if a point is misclassified.
    """
    X, y = _check_sample(X, y)
    if not plane.w.any():
        raise ValueError("w = 0 defines no hyperplane, so there is no margin.")
    return float(np.min(y * plane(X)) / np.linalg.norm(plane.w))


def hard_margin(X: ArrayLike, y: ArrayLike) -> Hyperplane:
    """Return the hyperplane of largest margin, by solving :eq:`eq-margin-hard` with cvxpy.

    The problem is::

        min 1/2 |w|^2   subject to   y_i (w'x_i + b) >= 1

    Raises
    ------
    ValueError
        If no hyperplane separates the two classes.
    """
    import cvxpy as cp

    X, y = _check_sample(X, y, both_classes=True)
    # Whether the classes can be separated depends on no column's units, and on no row's length.
    # A linear program settles it more reliably than a diverging quadratic one.
    centered = X - np.median(X, axis=0)
    sizes = _column_sizes(centered)
    rows = y[:, None] * np.column_stack([centered / sizes, np.ones(len(y))])
    v = cp.Variable(rows.shape[1])
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    feasibility = cp.Problem(cp.Minimize(0), [rows / lengths @ v >= 1])
    feasibility.solve(solver=cp.SCIPY)
    if feasibility.status == cp.INFEASIBLE:
        raise ValueError(
            "No hyperplane separates the two classes, so there is no hard margin. "
            "Use soft_margin, which allows points on the wrong side."
        )
    # The optimal multipliers sum to the least |w|^2, so none exceeds |w|^2 for this separating w.
    w = np.asarray(v.value)[:-1] / sizes
    return _solve_primal(X, y, np.inf, largest=w @ w)


def soft_margin(X: ArrayLike, y: ArrayLike, C: float = 1.0) -> Hyperplane:
    """Return the soft-margin hyperplane, by solving :eq:`eq-soft-margin-qp` with cvxpy.

    The problem is::

        min          1/2 |w|^2 + C sum_i xi_i
        subject to   y_i (w'x_i + b) >= 1 - xi_i,  xi_i >= 0
    """
    X, y = _check_sample(X, y, both_classes=True)
    _check_positive("C", C)
    return _solve_primal(X, y, C, largest=C)


def objective(X: ArrayLike, y: ArrayLike, plane: Hyperplane, C: float = 1.0) -> float:
    """Return the soft-margin objective :eq:`eq-soft-margin-objective`.

    It is half the squared norm, plus `C` times the sum of the hinge losses::

        1/2 |w|^2 + C sum_i max(0, 1 - y_i f(x_i))
    """
    X, y = _check_sample(X, y)
    _check_positive("C", C)
    return _objective(X, y, plane, C)


def subgradient(
    X: ArrayLike, y: ArrayLike, plane: Hyperplane, C: float = 1.0
) -> tuple[_Array, float]:
    """Return the subgradient :eq:`eq-soft-margin-subgradient`, in ``w`` and in ``b``.

    With sums over the examples that have ``y_i f(x_i) < 1``, it is::

        s_w = w - C sum_i y_i x_i,   s_b = -C sum_i y_i
    """
    X, y = _check_sample(X, y)
    _check_positive("C", C)
    return _subgradient(X, y, plane, C)


def descend(
    X: ArrayLike,
    y: ArrayLike,
    C: float = 1.0,
    *,
    steps: int = 1000,
    step_size: float = 0.1,
    batch_size: int | None = None,
    seed: int = 0,
) -> tuple[Hyperplane, _Array]:
    """Minimize the soft-margin objective by subgradient descent, :eq:`eq-soft-margin-step`.

    Step ``t`` moves ``v = (w, b)`` against a subgradient ``s``::

        v <- v - h_1 / sqrt(t) s

    Parameters
    ----------
    X, y : array-like
        The points, one in each row, and their labels.
    C : float
        The regularization parameter, which is the penalty on one unit of hinge loss.
    steps : int
        How many steps to take, from ``w = 0, b = 0``.
    step_size : float
        The first step's size, at most 1. Step ``t`` has size ``step_size / sqrt(t)``.
    batch_size : int or None
        How many rows each step draws at random, with replacement. None uses every row.
    seed : int
        Seeds the draws.

    Returns
    -------
    best : Hyperplane
        The iterate of least objective, which :prf:ref:`thm-soft-margin-descent` is about.
    history : ndarray of shape (steps + 1,)
        The objective of every iterate. Recording it reads all the rows at each step, which a
        stochastic method for large data would not do.
    """
    X, y = _check_sample(X, y, both_classes=True)
    _check_positive("C", C)
    _check_positive("steps", steps, Integral)
    _check_positive("step_size", step_size)
    if step_size > 1:
        raise ValueError(f"step_size must be at most 1 to keep w bounded, got {step_size}.")
    if batch_size is not None:
        _check_positive("batch_size", batch_size, Integral)

    rng = np.random.default_rng(seed)
    plane = best = Hyperplane(np.zeros(X.shape[1]), 0.0)
    history = np.empty(steps + 1)
    history[0] = least = _objective(X, y, plane, C)
    for t in range(1, steps + 1):
        if batch_size is None:
            slope_w, slope_b = _subgradient(X, y, plane, C)
        else:
            rows = rng.integers(len(y), size=batch_size)
            # Each row drawn stands for m / batch_size rows, which makes the step unbiased.
            slope_w, slope_b = _subgradient(X[rows], y[rows], plane, C * len(y) / batch_size)
        size = step_size / np.sqrt(t)
        plane = Hyperplane(plane.w - size * slope_w, plane.b - size * slope_b)
        history[t] = _objective(X, y, plane, C)
        if history[t] < least:
            best, least = plane, history[t]
    return best, history


def kernel_svm(K: ArrayLike, y: ArrayLike, C: float = 1.0) -> tuple[_Array, float]:
    """Solve the dual :eq:`eq-kernels-dual` for the Gram matrix `K` with cvxpy.

    The problem is::

        max          sum_i alpha_i - 1/2 sum_ij alpha_i y_i K_ij y_j alpha_j
        subject to   sum_i alpha_i y_i = 0,  0 <= alpha_i <= C

    Returns
    -------
    alpha : ndarray of shape (n_rows,)
        The multipliers.
    b : float
        The bias. The score of a point ``z`` is ``sum(alpha * y * k(X, z)) + b``.
    """
    import cvxpy as cp

    K, y = _check_sample(K, y, both_classes=True)
    _check_positive("C", C)
    rounding = 1e-6 * np.abs(K).max()
    if K.shape[0] != K.shape[1] or np.abs(K - K.T).max() > rounding:
        raise ValueError(f"K must be a square, symmetric Gram matrix; its shape is {K.shape}.")
    if (least := np.linalg.eigvalsh(K)[0]) < -rounding * len(y):
        raise ValueError(f"K is not a Gram matrix: it has the eigenvalue {least:.3g}.")

    # Centering the kernel changes only the bias. Without it, the differences between points that
    # lie far from the origin would be lost to rounding. Eigenvalues as small as the rounding
    # error are set to zero.
    means = K.mean(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(K - means - means[:, None] + means.mean())
    eigenvalues[eigenvalues < len(y) * np.spacing(np.abs(K).max())] = 0
    features = eigenvectors * np.sqrt(eigenvalues)
    for unit in _multiplier_units(features, largest=C):
        a = cp.Variable(len(y), nonneg=True)  # alpha / unit
        balance = y @ a == 0
        value = cp.sum(a) - cp.sum_squares(np.sqrt(unit) * features.T @ cp.multiply(y, a)) / 2
        if not _solve(cp.Problem(cp.Maximize(value), [balance, unit / C * a <= 1])):
            continue
        alpha = (unit * np.asarray(a.value)).clip(0, C)
        # The bias is the equality's multiplier. That holds even if no alpha is inside (0, C).
        b = float(balance.dual_value - means @ (alpha * y))
        if _is_optimal(alpha, y, K @ (alpha * y) + b, C):
            return alpha, b
    raise RuntimeError(_BADLY_SCALED)


def four_points() -> tuple[_Array, _Array]:
    """Return the points and labels of the example solved by hand in :ref:`ch-margin`."""
    return np.array([[1.0, 2], [2, 1], [3, 4], [4, 3]]), np.array([-1.0, -1, 1, 1])


def spirals(n: int = 150, *, noise: float = 0.05, seed: int = 0) -> tuple[_Array, _Array]:
    """Return `n` points on two interlocked spirals in the plane, and their labels."""
    rng = np.random.default_rng(seed)
    y = _alternating_labels(n)
    radius = np.sqrt(rng.uniform(0.02, 1, n))
    angle = 2.5 * np.pi * radius
    X = (y * radius)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return X + noise * rng.normal(size=X.shape), y


def two_views(n: int = 200, *, seed: int = 0) -> tuple[list[_Array], _Array]:
    """Return two views of `n` examples, drawn from :eq:`eq-two-views-model`, and their labels.

    In each view the first column is the label plus noise, and the second is noise alone.
    The labels alternate, starting with +1, so the first few rows hold both classes.
    """
    rng = np.random.default_rng(seed)
    y = _alternating_labels(n)
    noise = rng.normal(size=(n, 2, 2)) * [0.4, 2.0]
    return [noise[:, k] + np.outer(y, [1, 0]) for k in range(2)], y


def _objective(X: _Array, y: _Array, plane: Hyperplane, C: float) -> float:
    return float(plane.w @ plane.w / 2 + C * np.maximum(0, 1 - y * plane(X)).sum())


def _subgradient(X: _Array, y: _Array, plane: Hyperplane, C: float) -> tuple[_Array, float]:
    violates_margin = y * plane(X) < 1
    signs = y * violates_margin
    return plane.w - C * (signs @ X), float(-C * signs.sum())


def _solve_primal(X: _Array, y: _Array, C: float, largest: float) -> Hyperplane:
    """Solve the soft-margin problem, or the hard-margin one if `C` is infinite.

    `largest` is an upper bound on the multipliers.
    """
    import cvxpy as cp

    center = np.median(X, axis=0)
    centered = X - center
    for unit in _multiplier_units(centered, largest):
        # Each weight is measured in units of its likely size. The objective keeps it near
        # sqrt(unit) at most, and scores near 1 keep it near the reciprocal of its column's size.
        scale = np.minimum(np.sqrt(unit), 1 / _column_sizes(centered))
        w, b = cp.multiply(scale, cp.Variable(X.shape[1])), cp.Variable()
        loss = cp.Variable(len(y), nonneg=True)  # C xi / unit
        margins = cp.multiply(y, centered @ w + b) >= 1 - unit / C * loss
        cost = cp.sum_squares(w / np.sqrt(unit)) / 2 + cp.sum(loss)
        if not _solve(cp.Problem(cp.Minimize(cost), [margins])):
            continue
        weights, alpha = np.asarray(w.value), unit * np.asarray(margins.dual_value)
        plane = Hyperplane(weights, np.asarray(b.value).item() - weights @ center)
        residual = np.abs(weights - (alpha * y) @ centered)
        is_stationary = (residual <= _KKT_TOLERANCE * (alpha @ np.abs(centered) + scale)).all()
        if is_stationary and _is_optimal(alpha, y, plane(X), C):
            return plane
    raise RuntimeError(_BADLY_SCALED)


def _column_sizes(centered: _Array) -> _Array:
    """Each column's median nonzero size, which an outlier does not move."""
    return np.ma.median(np.ma.masked_equal(np.abs(centered), 0), axis=0).filled(1.0)


def _multiplier_units(centered: _Array, largest: float) -> _Array:
    """Sizes to try for the multipliers, since the solver is accurate only on numbers near 1.

    They are near 1 / |x|^2 if a wide margin separates the classes, and near C if none does.
    """
    mean_squared_length = np.square(centered).sum(axis=1).mean()
    least = 1 / max(mean_squared_length, 1 / largest)
    n_steps = int(np.log(largest / least) / np.log(_UNIT_STEP))
    return np.geomspace(least, largest, 1 + n_steps)


def _solve(problem: "cvxpy.Problem") -> bool:
    """Whether Clarabel finds an answer. It can call a wrong one optimal: see `_is_optimal`."""
    import cvxpy as cp

    with suppress(cp.SolverError), warnings.catch_warnings(action="ignore"):
        problem.solve(solver=cp.CLARABEL)
    return problem.status == cp.OPTIMAL


def _is_optimal(alpha: _Array, y: _Array, scores: _Array, C: float) -> bool:
    """Check the KKT conditions, in forms that do not depend on the data's units."""
    margins = y * scores
    negligible_alpha = _KKT_TOLERANCE * alpha.max()
    is_balanced = abs(alpha @ y) < negligible_alpha
    # Complementary slackness asks for alpha = C inside the margin, and for alpha = 0 beyond it.
    holds_inside = (1 - margins) * (1 - alpha / C) < _KKT_TOLERANCE
    holds_beyond = (margins - 1) * alpha < negligible_alpha * np.maximum(1, margins - 1)
    return bool(is_balanced and holds_inside.all() and holds_beyond.all())


def _alternating_labels(n: int) -> _Array:
    _check_positive("n", n, Integral)
    return np.resize([1.0, -1.0], n)


def _check_sample(X: ArrayLike, y: ArrayLike, both_classes: bool = False) -> tuple[_Array, _Array]:
    rows, labels = check_array(X, dtype=np.float64), np.asarray(y)
    if labels.shape != (len(rows),):
        raise ValueError(f"y must hold one label for each of {len(rows)} rows: {labels.shape}.")
    if not (valid := np.isin(labels, (-1, 1))).all():
        raise ValueError(f"Labels must be -1 or +1, got {labels[~valid].tolist()[0]!r}.")
    if both_classes and (labels == labels[0]).all():
        raise ValueError("y holds only one class; both -1 and +1 are needed.")
    return rows, labels.astype(np.float64)


def _check_positive(name: str, value: float, kind: type = Real) -> None:
    if not (isinstance(value, kind) and 0 < value < np.inf):
        noun = "integer" if kind is Integral else "finite number"
        raise ValueError(f"{name} must be a positive {noun}, got {value!r}.")
