"""A solution of a problem, and the certificate that it is optimal."""

from dataclasses import dataclass

import numpy as np

from svm2k.problem._definition import Problem

# Sums of the same weights in another order differ by rounding, which must not break a tie.
_TIE = 1e-12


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
        :math:`f_k` on every training row. It means nothing where a row lacks the view.
    xi : ndarray of shape (n_views, m_L)
        The slacks.
    eta : ndarray
        :math:`\\eta^+ - \\eta^-`: on each agreement row, the part of :math:`f_1 - f_2` that
        lies outside the tube. With more than two views it has a row for each view, which holds
        that part of :math:`f_k - t`.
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
        The evidence on which the solver stopped.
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
    g = problem.coefficients(alpha, beta)
    squared_norms = np.maximum(np.vecdot(g, unbiased), 0)
    equality = np.abs(g.sum(axis=1)).max()
    scores = np.add(unbiased, np.reshape(bias, (-1, 1)), out=g)

    shortfall = 1 - problem.y * scores[:, problem.labeled]
    xi = np.maximum(shortfall, 0) * (problem.C > 0)
    bound, tube = problem.beta_bound, tube_radius(problem)
    if problem.n_views == 1:
        d = np.zeros(bound.shape)
    elif problem.n_views == 2:
        d = (scores[0] - scores[1])[problem.agreeing]
    else:
        d = scores[:, problem.agreeing]
        d -= consensus(d, problem.beta_weights, tube)
        equality = max(equality, _largest(beta.sum(axis=0)))
    eta = d - np.clip(d, -tube, tube)
    if problem.agreement_weights is not None:
        eta *= problem.beta_weights > 0

    # Each row's products of a multiplier and its slack; together they make up the gap.
    margin_products = problem.C * xi - alpha * shortfall
    agreement_products = np.multiply(beta, d, out=d)  # in place: there may be millions of rows
    disagreement_cost = _add(agreement_products, bound * np.abs(eta))
    tube_cost = _add(agreement_products, tube * np.abs(beta))

    primal = squared_norms.sum() / 2 + (problem.C * xi).sum() + disagreement_cost
    dual = alpha.sum() - squared_norms.sum() / 2 - tube_cost
    box = max(-alpha.min(), (alpha - problem.C).max(), (np.abs(beta) - bound).max(initial=0))
    kkt = {
        "box": float(max(0, box)),
        "equality": float(equality),
        "complementarity": max(_largest(margin_products), _largest(agreement_products)),
    }
    return Certificate(float(primal), float(dual), kkt, scores, xi, eta, squared_norms)


def tube_radius(problem: Problem) -> float:
    """What one beta's constraint forgives: epsilon between two views, half that to a consensus."""
    return problem.epsilon if problem.n_views == 2 else problem.epsilon / 2


def consensus(scores: np.ndarray, weights: np.ndarray, tube: float) -> np.ndarray:
    """For each column, the middle of the t that minimize sum(weights max(0, |scores - t| - tube)).

    The cost differs by a constant from half the weighted distance to the points scores +- tube,
    so t is their weighted median.
    """
    if tube > 0:
        scores, weights = np.vstack([scores - tube, scores + tube]), np.vstack([weights, weights])
    order = np.argsort(scores, axis=0)
    cumulative = np.take_along_axis(weights, order, axis=0).cumsum(axis=0)
    half, columns = cumulative[-1] / 2, np.arange(scores.shape[1])
    low, high = (
        scores[order[np.argmax(cumulative > half * share, axis=0), columns], columns]
        for share in (1 - _TIE, 1 + _TIE)
    )
    return (low + high) / 2


def _add(total: np.ndarray, terms: np.ndarray) -> float:
    """Add the terms to a running total, and return their sum."""
    total += terms
    return terms.sum()


def _largest(values: np.ndarray) -> float:
    return float(max(values.max(initial=0), -values.min(initial=0)))
