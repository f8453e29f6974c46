"""The paper's optimization problem: its primal, its dual and its KKT conditions.

View k scores an example by ``f_k(x) = w_k' phi_k(x) + b_k``. There are m_L labeled examples
``(x_i, y_i)`` and m_U unlabeled ones ``u_j``. **Problem (1)**, the primal, is::

    minimize    1/2 sum_k |w_k|^2 + sum_k C_k sum_i xi_ki
                                  + C_eta sum_j (eta+_j + eta-_j)
    subject to  y_i f_k(x_i) >= 1 - xi_ki               (multiplier alpha_ki)
                f_1(u_j) - f_2(u_j) = eta+_j - eta-_j   (multiplier beta_j)
                xi, eta+, eta- >= 0

At the optimum each weight vector is a combination of the examples, labeled and unlabeled::

    w_k = [phi_k(X)', phi_k(U)'] g_k
    g_1 = (y * alpha_1, beta),    g_2 = (y * alpha_2, -beta)

With view k's Gram matrix K_k on all the examples, **the dual** is::

    maximize    sum_k sum_i alpha_ki - 1/2 sum_k g_k' K_k g_k
    subject to  sum(g_k) = 0,   0 <= alpha_ki <= C_k,   -C_eta <= beta_j <= C_eta

The paper minimizes its negative. A feasible point is optimal if and only if it meets **the KKT
conditions**, where ``d_j = f_1(u_j) - f_2(u_j)``::

    alpha_ki < C_k   =>  y_i f_k(x_i) >= 1      beta_j <  C_eta  =>  d_j >= 0
    alpha_ki > 0     =>  y_i f_k(x_i) <= 1      beta_j > -C_eta  =>  d_j <= 0

The module follows that order. :class:`Problem` holds the data, and its ``coefficients`` gives g_k.
``certificate_at`` evaluates the primal, the dual and the KKT conditions. The solvers keep their
multipliers feasible, call it, and stop when the two values meet; :func:`certify` repeats that check
from a :class:`Solution` alone. :func:`recover_biases` gives b_k, which the paper leaves out.

The library extends the problem in three ways. Disagreement of up to ``epsilon`` may be free.
Examples may have weights, where zero means that an example lacks a view. And with more than two
views, each view is tied to a consensus score t_j, so ``d_kj = f_k(u_j) - t_j``.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components

from svm2k._data.labels import agreeing_mask
from svm2k._data.tables import as_table
from svm2k._utils.checks import per_view, positive
from svm2k._views.grams import DenseGram, FactorGram, Gram
from svm2k._views.validation import checked_gram

__all__ = ["Certificate", "Problem", "Solution", "bias_intervals", "certify", "recover_biases"]

# For some Gram matrices: the layout of the dual's variables, and the Hessian in that layout.
Workspace = dict[tuple[Gram, ...], tuple[bytes, np.ndarray]]
Interval = tuple[float, float]

# Sums of the same weights in another order differ by rounding, which must not break a tie.
_TIE = 1e-12
# By default, a multiplier within this share of a bound counts as being on it.
_AT_BOUND = 1e-6


@dataclass(frozen=True, eq=False)
class Problem:
    """The data of problem (1), :eq:`eq-primal`, and of its dual, on one set of training rows.

    Build one with :meth:`from_grams` or :meth:`from_features`. With more than two views it is
    :eq:`eq-many-primal` and :eq:`eq-many-dual`, which :class:`svm2k.SVM2K` poses. With one view
    there is nothing to agree with, and it is the ordinary SVM.

    Attributes
    ----------
    y : ndarray of shape (m_L,)
        The labels, -1 or +1.
    labeled, agreeing : ndarray of int
        The rows that carry the labels, and the rows on which the views are asked to agree.
    C : ndarray of shape (n_views, m_L)
        The penalty on each slack in each view; 0 where a row lacks the view.
    C_eta : float
        The agreement penalty.
    epsilon : float
        Disagreement up to this size is not penalized. The paper's problem has 0.
    agreement_weights : ndarray of shape (n_views, len(agreeing)), optional
        Factors on ``C_eta``; 0 where a row lacks the view. By default all are 1.
    """

    grams: tuple[Gram, ...]
    y: np.ndarray
    labeled: np.ndarray
    agreeing: np.ndarray
    C: np.ndarray
    C_eta: float
    epsilon: float = 0.0
    agreement_weights: np.ndarray | None = None
    # Problems on the same Gram matrices may share one dict here, so that SMO builds their
    # Hessian only once.
    workspace: Workspace | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name, rows in (("C", self.labeled), ("agreement_weights", self.agreeing)):
            values, shape = getattr(self, name), (self.n_views, len(rows))
            if values is not None and values.shape != shape:
                raise ValueError(f"{name} must have shape {shape}; got {values.shape}.")

    @classmethod
    def from_grams(
        cls,
        K1: ArrayLike,
        K2: ArrayLike,
        y: ArrayLike,
        *,
        C: float | tuple[float, float] = 1.0,
        C_eta: float = 0.1,
        agreement: str = "unlabeled",
        epsilon: float = 0.0,
    ) -> Self:
        """Pose the problem on two Gram matrices whose first ``len(y)`` rows are labeled.

        The settings mean what they mean in :class:`svm2k.SVM2K`.
        """
        first = DenseGram(checked_gram(np.asarray(K1), "view 1"))
        second = DenseGram(checked_gram(np.asarray(K2), "view 2"))
        return cls._labeled_first((first, second), y, C, C_eta, agreement, epsilon)

    @classmethod
    def from_features(
        cls,
        Phi1: ArrayLike,
        Phi2: ArrayLike,
        y: ArrayLike,
        *,
        C: float | tuple[float, float] = 1.0,
        C_eta: float = 0.1,
        agreement: str = "unlabeled",
        epsilon: float = 0.0,
    ) -> Self:
        """Pose the problem on two tables of features whose first ``len(y)`` rows are labeled."""
        grams = FactorGram(as_table(Phi1, "view 1")), FactorGram(as_table(Phi2, "view 2"))
        return cls._labeled_first(grams, y, C, C_eta, agreement, epsilon)

    @classmethod
    def _labeled_first(
        cls,
        grams: tuple[Gram, Gram],
        y: ArrayLike,
        C: float | tuple[float, float],
        C_eta: float,
        agreement: str,
        epsilon: float,
    ) -> Self:
        n = grams[0].n_rows
        y = np.asarray(y, dtype=float)
        if grams[1].n_rows != n:
            raise ValueError(f"View 1 has {n} rows but view 2 has {grams[1].n_rows}.")
        if y.ndim != 1 or len(y) > n:
            raise ValueError(f"y must be a vector of at most {n} labels; got shape {y.shape}.")
        if set(y.tolist()) != {-1.0, 1.0}:
            raise ValueError(f"y must hold both -1 and +1, and nothing else; got {np.unique(y)}.")
        penalties = [positive("C", value) for value in per_view("C", C)]
        return cls(
            grams=grams,
            y=y,
            labeled=np.arange(len(y)),
            agreeing=np.flatnonzero(agreeing_mask(np.arange(n) < len(y), agreement)),
            C=np.outer(penalties, np.ones(len(y))),
            C_eta=positive("C_eta", C_eta, or_zero=True),
            epsilon=positive("epsilon", epsilon, or_zero=True),
        )

    @property
    def n_rows(self) -> int:
        return self.grams[0].n_rows

    @property
    def n_views(self) -> int:
        return len(self.grams)

    def coefficients(self, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """The paper's ``g_1 = (y * alpha_1, beta)`` and ``g_2 = (y * alpha_2, -beta)``.

        The result has the shape (n_views, n), with the rows in their own order.
        """
        g = np.zeros((self.n_views, self.n_rows))
        if self.n_views == 2:
            g[0, self.agreeing] = beta
            np.negative(g[0], out=g[1])
        else:
            g[:, self.agreeing] = beta
        g[:, self.labeled] += self.y * alpha
        return g

    @cached_property
    def beta_weights(self) -> np.ndarray:
        # The factors on C_eta, in beta's shape. Two views have beta_2 = -beta_1, and so one
        # multiplier for each row. A row with a single view has nothing to agree with.
        weights, n_agreeing = self.agreement_weights, len(self.agreeing)
        if self.n_views == 1:
            return np.broadcast_to(0.0, (1, n_agreeing))
        if weights is None:
            shape = (n_agreeing,) if self.n_views == 2 else (self.n_views, n_agreeing)
            return np.broadcast_to(1.0, shape)
        if self.n_views == 2:
            return weights.min(axis=0).astype(float)
        return np.where(np.count_nonzero(weights, axis=0) > 1, weights, 0.0)

    @cached_property
    def beta_bound(self) -> np.ndarray:
        # Each beta lies between minus this and this.
        if self.agreement_weights is None and self.n_views > 1:
            # A broadcast array takes no memory, and there may be millions of rows.
            return np.broadcast_to(float(self.C_eta), self.beta_weights.shape)
        return self.C_eta * self.beta_weights

    @cached_property
    def is_coupled(self) -> bool:
        return bool(self.beta_bound.any())

    @cached_property
    def constant_scores(self) -> np.ndarray:
        # If a view has labels of at most one class, counting those of all the views that shared
        # rows connect it to, then w = 0 is optimal. Its score is that class, or 0 if it has no
        # label at all. The entries of the other views are NaN.
        if self.C.all() and self.y.min() < self.y.max():
            # Every view has labels of both classes. A search asks this for many small problems.
            return np.full(self.n_views, np.nan)
        has_class = np.stack([self.C[:, self.y == label].any(axis=1) for label in (-1, 1)], axis=1)
        if self.is_coupled and not has_class.all():
            is_present = np.broadcast_to(self.beta_bound > 0, (self.n_views, len(self.agreeing)))
            _, component = connected_components(is_present @ is_present.T)
            is_connected = component[:, None] == component
            has_class = is_connected @ has_class
        only_class = has_class @ [-1.0, 1.0]
        return np.where(has_class.all(axis=1), np.nan, only_class)

    @property
    def is_constant(self) -> np.ndarray:
        return ~np.isnan(self.constant_scores)


# The primal, the dual and the KKT conditions, evaluated at a solution.


@dataclass(frozen=True, eq=False)
class Certificate:
    """Evidence of optimality: a primal value and a dual value with the optimum between them.

    Attributes
    ----------
    primal, dual : float
        The values of :eq:`eq-primal` and of :eq:`eq-dual`, the latter as a maximization.
    kkt : dict
        The largest violation of each condition in :eq:`eq-kkt` that does not hold by
        construction: ``"box"``, ``"equality"`` and ``"complementarity"``.
    scores : ndarray of shape (n_views, n)
        :math:`f_k` on every training row. Ignore the entries of a view that the row lacks.
    xi : ndarray of shape (n_views, m_L)
        The slacks.
    eta : ndarray
        :math:`\\eta^+ - \\eta^-`: on each agreement row, the part of :math:`f_1 - f_2` that
        lies outside the epsilon-insensitive zone. With more than two views it has a row for each
        view, which holds that part of :math:`f_k - t`.
    squared_norms : ndarray of shape (n_views,)
        :math:`\\|w_k\\|^2`.
    """

    primal: float
    dual: float
    kkt: dict[str, float]
    scores: np.ndarray
    xi: np.ndarray
    eta: np.ndarray
    squared_norms: np.ndarray

    @property
    def gap(self) -> float:
        """The relative duality gap :eq:`eq-gap`, ``(primal - dual) / primal``."""
        if self.primal == 0:  # no cost is negative, so this is the optimum
            return 0.0
        return (self.primal - self.dual) / self.primal

    @property
    def eta_plus(self) -> np.ndarray:
        """The positive part of ``eta``."""
        return np.maximum(self.eta, 0)

    @property
    def eta_minus(self) -> np.ndarray:
        """The negative part of ``eta``."""
        return np.maximum(-self.eta, 0)


@dataclass(frozen=True, eq=False)
class Solution:
    """What every solver returns.

    Attributes
    ----------
    alpha : ndarray of shape (n_views, m_L)
        The multipliers of the margin constraints.
    beta : ndarray
        The multipliers of the agreement constraints: one for each agreement row or, with more
        than two views, a row of them for each view.
    bias : ndarray of shape (n_views,)
        :math:`b_k`.
    certificate : Certificate
        The primal and dual values at which the solver stopped.
    solver : str
        The solver's name.
    n_iter : int
        The iterations that it took.
    """

    alpha: np.ndarray
    beta: np.ndarray
    bias: np.ndarray
    certificate: Certificate
    solver: str
    n_iter: int


def certify(problem: Problem, solution: Solution) -> Certificate:
    """Compute a certificate afresh, from the solution's ``alpha``, ``beta`` and ``bias`` alone."""
    unbiased = unbiased_scores(problem, solution.alpha, solution.beta)
    return certificate_at(problem, solution.alpha, solution.beta, solution.bias, unbiased)


def unbiased_scores(problem: Problem, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """K_k g_k for every view: the scores of the training rows before the biases are added."""
    scores = problem.coefficients(alpha, beta)
    for k, gram in enumerate(problem.grams):
        scores[k] = gram.dot(scores[k])
    return scores


def certificate_at(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray, bias: np.ndarray, unbiased: np.ndarray
) -> Certificate:
    """The certificate of these multipliers and biases, given their `unbiased_scores`."""
    g = problem.coefficients(alpha, beta)
    squared_norms = np.maximum(np.vecdot(g, unbiased), 0)  # |w_k|^2 = g_k' K_k g_k
    kkt = {
        "box": _box_violation(problem, alpha, beta),
        "equality": _equality_violation(problem, g, beta),
    }
    # f_k = K_k g_k + b_k. There may be millions of rows, so it takes over the memory of g.
    scores = np.add(unbiased, np.reshape(bias, (-1, 1)), out=g)

    # The least slacks that satisfy the constraints of problem (1). Here eta = eta+ - eta-.
    shortfall = 1 - problem.y * scores[:, problem.labeled]
    xi = np.maximum(shortfall, 0) * (problem.C > 0)
    disagreement, epsilon = _disagreement(problem, scores), beta_epsilon(problem)
    eta = disagreement - np.clip(disagreement, -epsilon, epsilon)
    if problem.agreement_weights is not None:
        eta *= problem.beta_weights > 0

    # The primal: 1/2 sum_k |w_k|^2 + sum_k C_k sum(xi_k) + C_eta sum(eta+ + eta-).
    margin_costs, agreement_costs = problem.C * xi, problem.beta_bound * np.abs(eta)
    primal = squared_norms.sum() / 2 + margin_costs.sum() + agreement_costs.sum()

    # The dual: sum_k sum(alpha_k) - 1/2 sum_k g_k' K_k g_k, less the term of a positive epsilon.
    epsilon_costs = epsilon * np.abs(beta)
    dual = alpha.sum() - squared_norms.sum() / 2 - epsilon_costs.sum()

    # Each row has a share of the duality gap, which is zero exactly if it meets the KKT conditions.
    margin_gaps = margin_costs - alpha * shortfall
    agreement_gaps = np.multiply(beta, disagreement, out=disagreement)
    agreement_gaps += agreement_costs
    agreement_gaps += epsilon_costs
    kkt["complementarity"] = max(map(_largest_magnitude, (margin_gaps, agreement_gaps)))
    return Certificate(float(primal), float(dual), kkt, scores, xi, eta, squared_norms)


def _box_violation(problem: Problem, alpha: np.ndarray, beta: np.ndarray) -> float:
    """Of 0 <= alpha_ki <= C_k and -C_eta <= beta_j <= C_eta."""
    of_beta = (np.abs(beta) - problem.beta_bound).max(initial=0)
    return float(max(0, -alpha.min(), (alpha - problem.C).max(), of_beta))


def _equality_violation(problem: Problem, g: np.ndarray, beta: np.ndarray) -> float:
    """Of sum(g_k) = 0 and, with more than two views, of sum_k beta_kj = 0 on each row."""
    of_rows = _largest_magnitude(beta.sum(axis=0)) if problem.n_views > 2 else 0.0
    return max(_largest_magnitude(g.sum(axis=1)), of_rows)


def beta_epsilon(problem: Problem) -> float:
    """The half-width of the epsilon-insensitive zone in the constraint of one beta.

    With more than two views a beta ties one view to the consensus. Two views that are each
    within epsilon / 2 of the consensus are within epsilon of each other.
    """
    return problem.epsilon if problem.n_views == 2 else problem.epsilon / 2


def _disagreement(problem: Problem, scores: np.ndarray) -> np.ndarray:
    """f_1 - f_2 on each agreement row or, with more than two views, each view's f_k - t."""
    if problem.n_views == 1:
        return np.zeros(problem.beta_bound.shape)
    if problem.n_views == 2:
        return (scores[0] - scores[1])[problem.agreeing]
    disagreement = scores[:, problem.agreeing]
    disagreement -= consensus(disagreement, problem.beta_weights, beta_epsilon(problem))
    return disagreement


def consensus(scores: np.ndarray, weights: np.ndarray, epsilon: float) -> np.ndarray:
    """For each column, the t that minimizes sum(weights * max(0, |scores - t| - epsilon)).

    That cost differs by a constant from half the weighted distance to the points
    scores +- epsilon, so t is their weighted median. If a whole interval is optimal, t is its
    midpoint.
    """
    if epsilon > 0:
        scores = np.vstack([scores - epsilon, scores + epsilon])
        weights = np.vstack([weights, weights])
    order = np.argsort(scores, axis=0)
    cumulative = np.take_along_axis(weights, order, axis=0).cumsum(axis=0)
    half, columns = cumulative[-1] / 2, np.arange(scores.shape[1])

    def first_score_beyond(weight: np.ndarray) -> np.ndarray:
        rank = np.argmax(cumulative > weight, axis=0)
        return scores[order[rank, columns], columns]

    return (first_score_beyond(half * (1 - _TIE)) + first_score_beyond(half * (1 + _TIE))) / 2


def _largest_magnitude(values: np.ndarray) -> float:
    return float(max(values.max(initial=0), -values.min(initial=0)))


# The biases. The KKT conditions confine each to an interval, and a central point is chosen.


def bias_intervals(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray, *, at_bound: float = _AT_BOUND
) -> tuple[Interval, Interval, Interval]:
    """The intervals in which the KKT conditions allow b_1, b_2 and b_1 - b_2 to lie.

    They are derived as :eq:`eq-bias-intervals`. A multiplier within the fraction ``at_bound`` of
    a bound counts as being on it. For an inexact solution the two ends of an interval can cross
    slightly.
    """
    if problem.n_views != 2:
        raise ValueError(
            f"bias_intervals is for two views, and the problem has {problem.n_views}. "
            "recover_biases takes any number."
        )
    return _intervals(problem, alpha, beta, unbiased_scores(problem, alpha, beta), at_bound)


def recover_biases(problem: Problem, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """Return optimal biases, given optimal multipliers.

    A free multiplier, that is, one strictly between its bounds, fixes a bias:
    ``b_k = y_i - (K_k g_k)_i``. This function works even if no multiplier is free.
    """
    unbiased = unbiased_scores(problem, alpha, beta)
    biases, _ = biases_at(problem, alpha, beta, unbiased, _AT_BOUND)
    return biases


def biases_at(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray, unbiased: np.ndarray, at_bound: float
) -> tuple[np.ndarray, np.ndarray]:
    """Central biases, and for each whether it can move by more than `at_bound` and stay optimal."""
    if problem.n_views == 2:
        intervals = _intervals(problem, alpha, beta, unbiased, at_bound)
        # Any two of b_1, b_2 and b_1 - b_2 determine the third, so two intervals must be wide.
        n_wide = sum(high - low > at_bound for low, high in intervals)
        return np.array(central_biases(*intervals)), np.full(2, n_wide >= 2)

    # Eliminating each row's consensus leaves limits b_k - b_l <= limit[k, l].
    low, high = _margin_limits(problem, alpha, unbiased, at_bound)
    least, greatest = _agreement_limits(problem, beta, -unbiased[:, problem.agreeing], at_bound)
    limit = np.array([(upper - least).min(axis=1, initial=np.inf) for upper in greatest])
    np.fill_diagonal(limit, 0)
    biases, ranges = central_solution(low, high, limit)
    return biases, ranges > at_bound


def central_solution(
    low: np.ndarray, high: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Central biases with low <= b <= high and b_k - b_l <= limit[k, l], and each one's range.

    Shortest paths (Bellman-Ford) give the least and the greatest solution, and their mean is one
    too. The diagonal of `limit` must be zero.
    """
    for _ in range(len(limit) - 1):
        low = (low[:, None] - limit).max(axis=0)
        high = (high + limit).min(axis=1)
    middles = [_middle(interval) for interval in zip(low, high, strict=True)]
    return np.array(middles), high - low


def central_biases(first: Interval, second: Interval, difference: Interval) -> tuple[float, float]:
    """A central point of the polygon that the intervals for b_1, b_2 and b_1 - b_2 cut out."""
    first, second, difference = _uncrossed(first), _uncrossed(second), _uncrossed(difference)
    possible_differences = first[0] - second[1], first[1] - second[0]
    delta = _middle(_intersection(difference, possible_differences))
    b1 = _middle(_intersection(first, (second[0] + delta, second[1] + delta)))
    return b1, b1 - delta


def _intervals(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray, unbiased: np.ndarray, at_bound: float
) -> tuple[Interval, Interval, Interval]:
    low, high = _margin_limits(problem, alpha, unbiased, at_bound)
    first, second = zip(low.tolist(), high.tolist(), strict=True)
    agreeing_at = (unbiased[1] - unbiased[0])[problem.agreeing]
    least, greatest = _agreement_limits(problem, beta, agreeing_at, at_bound)
    difference = float(least.max(initial=-np.inf)), float(greatest.min(initial=np.inf))
    return first, second, difference


def _margin_limits(
    problem: Problem, alpha: np.ndarray, unbiased: np.ndarray, at_bound: float
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest bias that each view's own labeled rows allow.

    A row with alpha < C must have y f >= 1, and a row with alpha > 0 must have y f <= 1.
    """
    on_margin_at = problem.y - unbiased[:, problem.labeled]  # the bias that gives y f = 1
    below_C = alpha < problem.C * (1 - at_bound)
    above_zero = alpha > problem.C * at_bound
    is_positive = problem.y > 0
    limits_from_below = np.where(is_positive, below_C, above_zero)
    limits_from_above = np.where(is_positive, above_zero, below_C)
    low = np.where(limits_from_below, on_margin_at, -np.inf).max(axis=1)
    high = np.where(limits_from_above, on_margin_at, np.inf).min(axis=1)
    is_constant, constants = problem.is_constant, problem.constant_scores
    return np.where(is_constant, constants, low), np.where(is_constant, constants, high)


def _agreement_limits(
    problem: Problem, beta: np.ndarray, agreeing_at: np.ndarray, at_bound: float
) -> tuple[np.ndarray, np.ndarray]:
    """The limits that each beta sets on b_1 - b_2 or, with more than two views, on b_k - t_j.

    `agreeing_at` is the value of that difference at which the row's disagreement is zero. There
    may be millions of rows, so its memory is reused for the result.
    """
    epsilon = beta_epsilon(problem)
    tolerance = problem.beta_bound * at_bound
    least = agreeing_at - epsilon
    greatest = np.add(agreeing_at, epsilon, out=agreeing_at)
    if epsilon > 0:
        # A beta that is not zero holds its row on one edge of the epsilon-insensitive zone.
        least[beta < -tolerance] += 2 * epsilon
        greatest[beta > tolerance] -= 2 * epsilon
    # A beta on its bound lets its row disagree without limit in one direction.
    almost_bound = np.subtract(problem.beta_bound, tolerance, out=tolerance)
    least[beta >= almost_bound] = -np.inf
    greatest[-beta >= almost_bound] = np.inf
    return least, greatest


def _uncrossed(interval: Interval) -> Interval:
    """Replace ends that have crossed by their midpoint, which halves the worst violation."""
    low, high = interval
    if low <= high:
        return interval
    middle = (low + high) / 2
    return middle, middle


def _intersection(one: Interval, other: Interval) -> Interval:
    return max(one[0], other[0]), min(one[1], other[1])


def _middle(interval: Interval) -> float:
    """The midpoint of an interval, its finite end if it has only one, or else 0."""
    ends = [end for end in interval if abs(end) < np.inf]
    return sum(ends) / len(ends) if ends else 0.0
