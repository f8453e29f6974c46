"""The biases that the KKT conditions allow for given multipliers, and a central choice of them."""

import numpy as np

from svm2k.problem._certificate import tube_radius, unbiased_scores
from svm2k.problem._definition import Problem

Interval = tuple[float, float]
_AT_BOUND = 1e-6  # the solvers' default tolerance


def bias_intervals(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray, *, at_bound: float = _AT_BOUND
) -> tuple[Interval, Interval, Interval]:
    """The intervals :eq:`eq-bias-intervals` for :math:`b_1`, :math:`b_2` and :math:`b_1 - b_2`.

    A multiplier within the fraction ``at_bound`` of a bound counts as being on it. For an
    inexact solution the two ends of an interval can cross slightly.
    """
    if problem.n_views != 2:
        raise ValueError(
            f"bias_intervals is for two views, and the problem has {problem.n_views}. "
            "recover_biases takes any number."
        )
    return _intervals(problem, alpha, beta, unbiased_scores(problem, alpha, beta), at_bound)


def recover_biases(problem: Problem, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """Optimal biases for optimal multipliers, whether or not any of them is free."""
    return biases_at(problem, alpha, beta, unbiased_scores(problem, alpha, beta), _AT_BOUND)[0]


def biases_at(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray, unbiased: np.ndarray, at_bound: float
) -> tuple[np.ndarray, np.ndarray]:
    """Central biases, and for each whether it can move by more than `at_bound` and stay optimal."""
    if problem.n_views == 2:
        intervals = _intervals(problem, alpha, beta, unbiased, at_bound)
        can_move = sum(high - low > at_bound for low, high in intervals) >= 2
        return np.array(central_biases(*intervals)), np.full(2, can_move)

    # Eliminating each row's consensus leaves limits b_k - b_l <= limit[k, l]. Shortest paths
    # (Bellman-Ford) then give the least and the greatest solution, and their mean is one too.
    low, high = _margin_limits(problem, alpha, unbiased, at_bound)
    least, greatest = _agreement_limits(problem, beta, -unbiased[:, problem.agreeing], at_bound)
    limit = np.array([(upper - least).min(axis=1, initial=np.inf) for upper in greatest])
    np.fill_diagonal(limit, 0)
    for _ in range(problem.n_views - 1):
        low, high = (low[:, None] - limit).max(axis=0), (high + limit).min(axis=1)
    middles = [_middle(ends, ends) for ends in zip(low, high, strict=True)]
    return np.array(middles), high - low > at_bound


def _intervals(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray, unbiased: np.ndarray, at_bound: float
) -> tuple[Interval, Interval, Interval]:
    low, high = (ends.tolist() for ends in _margin_limits(problem, alpha, unbiased, at_bound))
    closing_shift = (unbiased[1] - unbiased[0])[problem.agreeing]
    least, greatest = _agreement_limits(problem, beta, closing_shift, at_bound)
    difference = float(least.max(initial=-np.inf)), float(greatest.min(initial=np.inf))
    return (low[0], high[0]), (low[1], high[1]), difference


def _margin_limits(
    problem: Problem, alpha: np.ndarray, unbiased: np.ndarray, at_bound: float
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest bias that each view's own labeled rows allow."""
    targets, is_positive = problem.y - unbiased[:, problem.labeled], problem.y > 0
    below_C, above_zero = alpha < problem.C * (1 - at_bound), alpha > problem.C * at_bound
    low = np.where(np.where(is_positive, below_C, above_zero), targets, -np.inf).max(axis=1)
    high = np.where(np.where(is_positive, above_zero, below_C), targets, np.inf).min(axis=1)
    constants = problem.constant_scores
    learns = np.isnan(constants)
    return np.where(learns, low, constants), np.where(learns, high, constants)


def _agreement_limits(
    problem: Problem, beta: np.ndarray, closing_shift: np.ndarray, at_bound: float
) -> tuple[np.ndarray, np.ndarray]:
    """The limits that each beta sets on b_1 - b_2 or, with more than two views, on b_k - t_j.

    `closing_shift` is the value of that difference at which the row's disagreement is zero.
    """
    near, tube = problem.beta_bound * at_bound, tube_radius(problem)
    least, greatest = closing_shift - tube, np.add(closing_shift, tube, out=closing_shift)
    if tube > 0:
        least[beta < -near] += 2 * tube
        greatest[beta > near] -= 2 * tube
    almost_bound = np.subtract(problem.beta_bound, near, out=near)
    least[beta >= almost_bound] = -np.inf
    greatest[-beta >= almost_bound] = np.inf
    return least, greatest


def central_biases(first: Interval, second: Interval, difference: Interval) -> tuple[float, float]:
    """A central point of the polygon that the three intervals cut out."""
    # Crossed ends stand for a single point; leaving them crossed would double its error.
    first, second, difference = (
        (low, high) if low <= high else ((low + high) / 2,) * 2
        for low, high in (first, second, difference)
    )
    delta = _middle(difference, (first[0] - second[1], first[1] - second[0]))
    b1 = _middle(first, (second[0] + delta, second[1] + delta))
    return b1, b1 - delta


def _middle(one: Interval, other: Interval) -> float:
    """The middle of two intervals' intersection; its finite end if it has but one, or else 0."""
    ends = [end for end in (max(one[0], other[0]), min(one[1], other[1])) if abs(end) < np.inf]
    return sum(ends) / len(ends) if ends else 0.0
