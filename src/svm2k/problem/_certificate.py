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
    """The certificate of these multipliers and biases, given their `unbiased_scores`.

    There may be millions of rows, so an array that has served its purpose is overwritten.
    """
    g = problem.coefficients(alpha, beta)
    squared_norms = np.maximum(np.vecdot(g, unbiased), 0)
    equality_violation = np.abs(g.sum(axis=1)).max()
    if problem.n_views > 2:
        equality_violation = max(equality_violation, _largest_magnitude(beta.sum(axis=0)))
    scores = np.add(unbiased, np.reshape(bias, (-1, 1)), out=g)

    shortfall = 1 - problem.y * scores[:, problem.labeled]
    xi = np.maximum(shortfall, 0) * (problem.C > 0)
    bound, epsilon = problem.beta_bound, beta_epsilon(problem)
    disagreement = _disagreement(problem, scores)
    eta = disagreement - np.clip(disagreement, -epsilon, epsilon)
    if problem.agreement_weights is not None:
        eta *= problem.beta_weights > 0

    # Complementary slackness makes each row's terms zero. Together they are the duality gap.
    margin_terms = problem.C * xi - alpha * shortfall
    agreement_terms = np.multiply(beta, disagreement, out=disagreement)
    costs = np.abs(eta)
    costs *= bound
    disagreement_cost = costs.sum()
    agreement_terms += costs
    np.abs(beta, out=costs)
    costs *= epsilon
    epsilon_cost = costs.sum()
    agreement_terms += costs

    primal = squared_norms.sum() / 2 + (problem.C * xi).sum() + disagreement_cost
    dual = alpha.sum() - squared_norms.sum() / 2 - epsilon_cost
    excess = np.abs(beta, out=costs)
    excess -= bound
    kkt = {
        "box": float(max(0, -alpha.min(), (alpha - problem.C).max(), excess.max(initial=0))),
        "equality": float(equality_violation),
        "complementarity": max(
            _largest_magnitude(margin_terms), _largest_magnitude(agreement_terms)
        ),
    }
    return Certificate(float(primal), float(dual), kkt, scores, xi, eta, squared_norms)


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
