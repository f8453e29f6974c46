"""The paper's theory, in its own order: D, Theorem 1, Definition 2, Theorem 4, D-hat and R-hat.

The paper's class F_{C,D} holds every f = (f_1 + f_2) / 2 with

    |w_k|^2 + b_k^2 <= C^2   in both views,   and   E |f_1(u) - f_2(u)| <= D.

Its C is called `radius` here, since C also names the SVM's penalty. Theorem 1 bounds the error by
the slacks plus R-hat, the complexity of that class, and a smaller D makes R-hat smaller.

The `printed_` functions evaluate the formulas exactly as printed, and none is a guarantee for a
fitted model. `_repaired` has valid forms of them. Theorems 3 and 5 are the general inequalities
behind D and D-hat, and have no code of their own.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from svm2k._utils.checks import one_of, positive_integer
from svm2k.bounds._arguments import (
    Array,
    Seed,
    check_delta,
    check_pair,
    check_signs,
    check_size,
    checked,
    checked_pair,
)
from svm2k.bounds._rademacher import suprema
from svm2k.bounds._results import Bound, Complexity

# Section 3: the disagreement, and the error.


def printed_D(
    K1: ArrayLike,
    K2: ArrayLike,
    n_labeled: int,
    *,
    radius: float,
    observed: float,
    delta: float = 0.05,
) -> Bound:
    """Evaluate D as the paper's section 3 prints it.

    ::

        D = mean_j |f_1(u_j) - f_2(u_j)|                    observed
            + 2 C / m_U * sqrt(tr K_1 + tr K_2)             complexity
            + 3 sqrt(2 ln(2 / delta) / (2 m_U))             confidence

    The first term is the paper's ``sum(eta+ + eta-) / m_U``. The paper offers D, which is
    :eq:`eq-disagreement-printed-d` in the book, as a bound on the expected disagreement. It does
    not hold over the whole hypothesis class (:prf:ref:`thm-disagreement-counterexample`), whereas
    :func:`repaired_D` does.

    Parameters
    ----------
    K1, K2 : array-like of shape (n, n)
        The Gram matrices, with the labeled rows first and without the bias.
    n_labeled : int
        The number of labeled rows.
    radius : float
        The paper's :math:`C`, a bound on the norm of :math:`(w_k, b_k)` in both views.
    observed : float
        The mean of :math:`|f_1 - f_2|` on the unlabeled rows.
    delta : float, default=0.05
        The probability of failure.

    Returns
    -------
    Bound
    """
    delta = check_delta(delta)
    terms, n_unlabeled = _shared_terms(K1, K2, n_labeled, radius, observed)
    terms["confidence"] = 3 * np.sqrt(2 * np.log(2 / delta) / (2 * n_unlabeled))
    return Bound(
        "printed D",
        "the mean of |f1 - f2| on new rows",
        proved=False,
        terms=terms,
        quantity="disagreement",
        on_new_rows=True,
    )


def _shared_terms(
    K1: ArrayLike, K2: ArrayLike, n_labeled: int, radius: float, observed: float
) -> tuple[dict[str, float], int]:
    """Return the two terms that D and D-hat have in common, and m_U."""
    grams = checked_pair(K1, K2, n_labeled)
    n_unlabeled = grams[0].shape[0] - n_labeled
    trace = sum(K.diagonal.sum() for K in grams)
    terms = {
        "observed": check_size("observed", observed),
        "complexity": 2 * check_size("radius", radius) * np.sqrt(trace) / n_unlabeled,
    }
    return terms, n_unlabeled


def printed_theorem_1(xi: ArrayLike, *, complexity: float, delta: float = 0.05) -> Bound:
    """Evaluate the paper's Theorem 1, which is :eq:`eq-disagreement-theorem-1` in the book.

    ::

        P(sign f(x) != y) <= sum(xi_1 + xi_2) / (2 m_L)            observed
                             + R-hat                               complexity
                             + 3 sqrt(ln(2 / delta) / (2 m_L))     confidence

    The theorem needs a hypothesis class that was fixed before the labeled rows were seen. If the
    radius and the limit on disagreement are taken from a fitted model, the class is not fixed, and
    the theorem does not apply. :func:`margin_bound` is valid in that case.

    Parameters
    ----------
    xi : array-like of shape (2, m_L)
        The slacks of the two views.
    complexity : float
        The empirical Rademacher complexity, from :func:`rademacher_complexity`.
    delta : float, default=0.05
        The probability of failure.

    Returns
    -------
    Bound
    """
    delta = check_delta(delta)
    xi = np.asarray(xi, dtype=np.float64)
    if xi.ndim != 2 or len(xi) != 2 or not xi.size:
        raise ValueError(f"xi must have shape (2, number of labeled rows); got shape {xi.shape}.")
    if not (np.isfinite(xi).all() and xi.min() >= 0):
        raise ValueError("The slacks xi must be finite and not negative.")
    terms = {
        "observed": xi.mean(),
        "complexity": check_size("complexity", complexity),
        "confidence": 3 * np.sqrt(np.log(2 / delta) / (2 * xi.shape[1])),
    }
    covers = "the error of sign(f1 + f2) on new rows"
    return Bound("printed Theorem 1", covers, proved=False, terms=terms, on_new_rows=True)


# Appendix A: the Rademacher complexity of one SVM.


def ball_complexity(
    K: ArrayLike,
    *,
    radius: float,
    bias: bool = True,
    sigma: ArrayLike | None = None,
    n_draws: int = 200,
    random_state: Seed = 0,
) -> Complexity:
    """Estimate the complexity of an ordinary SVM's class, by the paper's Definition 2.

    The signs sigma_i are -1 or +1 at random. For the functions with ``|(w, b)| <= B``, the
    supremum has the closed form :eq:`eq-rademacher-ball`::

        R-hat = E_sigma sup_f |2 / m * sum_i sigma_i f(x_i)|
              = E_sigma 2 B / m * sqrt(sigma' (K + 1) sigma)

    For the SVM on concatenated features pass ``K1 + K2``, or whichever kernel it uses. The result
    is on the scale of :func:`rademacher_complexity`, and a seed gives both the same draws.

    Parameters
    ----------
    K : array-like of shape (m_L, m_L)
        The Gram matrix of the labeled rows.
    radius : float
        The bound on the norm of ``(w, b)``.
    bias : bool, default=True
        If False, ``b`` is zero.
    sigma, n_draws, random_state
        As in :func:`rademacher_complexity`.

    Returns
    -------
    Complexity
    """
    K = checked("K", K).matrix
    signs = _draws(sigma, n_draws, len(K), random_state)
    values = 2 * check_size("radius", radius) * _lengths(K + bias, signs) / len(K)
    return Complexity(values, values, values, slack=np.ones(len(signs), dtype=bool))


def _draws(sigma: ArrayLike | None, n_draws: int, n_labeled: int, random_state: Seed) -> Array:
    if sigma is None:
        shape = positive_integer("n_draws", n_draws), n_labeled
        return np.asarray(
            np.random.default_rng(random_state).choice([-1.0, 1.0], size=shape), dtype=np.float64
        )
    sigma = check_signs("sigma", sigma, ndim=2)
    if sigma.shape[1] != n_labeled:
        raise ValueError(
            f"sigma needs one column for each of the {n_labeled} labeled rows; "
            f"got shape {sigma.shape}."
        )
    return sigma


def _lengths(K: Array, sigma: Array) -> Array:
    """Return the length of sum_i sigma_i phi(x_i) for each draw."""
    return np.sqrt(np.maximum(((sigma @ K) * sigma).sum(axis=-1), 0.0))


def trace_bound(K: ArrayLike, *, radius: float, bias: bool = False) -> Bound:
    """Evaluate the paper's Theorem 4, which is :prf:ref:`thm-rademacher-trace` in the book.

    For the linear functions with ``|w| <= B`` on m examples::

        R-hat <= 2 B / m * sqrt(tr K)

    Parameters
    ----------
    K : array-like of shape (m, m)
        The Gram matrix of the sample.
    radius : float
        The bound on the norm of the weights.
    bias : bool, default=False
        Whether the functions have a bias, which then counts towards the norm. The theorem as
        printed has no bias, and its bound can be too small for functions that have one.

    Returns
    -------
    Bound
    """
    K = checked("K", K).matrix
    trace = np.trace(K) + (len(K) if bias else 0)  # a bias adds 1 to every entry of the kernel
    return Bound(
        "Theorem 4",
        f"the empirical Rademacher complexity of a ball {'with' if bias else 'without'} a bias",
        proved=True,
        terms={"trace term": 2 * check_size("radius", radius) * np.sqrt(trace) / len(K)},
        details={"trace": trace},
        quantity="complexity",
    )


# Appendix B: the Rademacher complexity of SVM_2K.


def printed_D_hat(
    K1: ArrayLike,
    K2: ArrayLike,
    n_labeled: int,
    *,
    radius: float,
    observed: float,
    delta: float = 0.05,
) -> Bound:
    """Evaluate D-hat as the paper's Appendix B prints it.

    ::

        D-hat = mean_j |f_1(u_j) - f_2(u_j)|                observed
                + 2 C / m_U * sqrt(tr K_1 + tr K_2)         complexity
                + 3 sqrt(ln(2 / delta) / (2 m_U))           confidence

    This is :eq:`eq-disagreement-printed-d-hat` in the book. The paper derives D-hat by adding a
    term to D, yet the formula that it prints is smaller than its D. :func:`repaired_D_hat` is what
    that derivation gives.

    Parameters
    ----------
    K1, K2, n_labeled, radius, observed, delta
        As in :func:`printed_D`.

    Returns
    -------
    Bound
    """
    delta = check_delta(delta)
    terms, n_unlabeled = _shared_terms(K1, K2, n_labeled, radius, observed)
    terms["confidence"] = 3 * np.sqrt(np.log(2 / delta) / (2 * n_unlabeled))
    covers = "the mean of |f1 - f2| on the unlabeled rows, over the whole class"
    return Bound("printed D-hat", covers, proved=False, terms=terms, quantity="disagreement")


def rademacher_complexity(
    K1: ArrayLike,
    K2: ArrayLike,
    n_labeled: int,
    radius: ArrayLike,
    disagreement: float,
    sigma: ArrayLike | None = None,
    tol: float = 1e-2,
    *,
    n_draws: int = 200,
    random_state: Seed = 0,
    solver: Literal["splitting", "cvxpy"] = "splitting",
    max_iter: int = 5000,
) -> Complexity:
    r"""Estimate R-hat, the complexity of SVM_2K's class, as the paper's Appendix B does.

    The class contains every ``f = (f_1 + f_2) / 2`` that meets two limits::

        R-hat = E_sigma sup |2 / m_L * sum_i sigma_i f(x_i)|

        over  |(w_k, b_k)| <= B_k                    radius
              mean_j |f_1(u_j) - f_2(u_j)| <= D-hat  disagreement

    Each draw of the signs is one convex maximization, :eq:`eq-computing-primal`. The paper's last
    formula leaves out the 1/2 of f, so its expression is twice this one.

    Parameters
    ----------
    K1, K2 : array-like of shape (n, n)
        The Gram matrices, with the labeled rows first and without the bias. If they were computed
        in single precision, ``lower`` and ``upper`` are right to about three digits.
    n_labeled : int
        The number of labeled rows. At least one row must be left unlabeled.
    radius : float or pair of float
        The radii :math:`B_1` and :math:`B_2`.
    disagreement : float
        The limit :math:`\hat D`; infinity for none. Rounding in the Gram matrices hides any
        disagreement below 1e-7 of the largest value that a function of the class takes. So the
        result's ``lower`` treats a disagreement that small as zero.
    sigma : array-like of shape (n_draws, n_labeled), optional
        The draws of the random signs, as rows of -1 and +1. By default this function draws them.
    tol : float, default=0.01
        The gap ``(upper - lower) / upper`` that every draw must reach.
    n_draws : int, default=200
        The number of draws to make if ``sigma`` is not given.
    random_state : int, numpy.random.Generator or None, default=0
        Seeds those draws.
    solver : {"splitting", "cvxpy"}, default="splitting"
        "splitting" solves all draws in a batch and certifies each. "cvxpy" is the slow reference:
        it ignores ``tol``, and gives Clarabel's value as both bounds.
    max_iter : int, default=5000
        The limit on the iterations. If it is reached, ``lower`` and ``upper`` still hold, and a
        warning gives the gap between them.

    Returns
    -------
    Complexity

    Examples
    --------
    >>> import numpy as np
    >>> K = np.eye(3)
    >>> result = rademacher_complexity(
    ...     K, K, 2, radius=1.0, disagreement=0.1, sigma=[[1, -1]]
    ... )
    >>> round(result.value, 3)
    1.414
    """
    grams = checked_pair(K1, K2, positive_integer("The number of labeled rows", n_labeled))
    radii = check_pair("radius", radius)
    limit = np.inf if disagreement == np.inf else check_size("disagreement", disagreement)
    signs = _draws(sigma, n_draws, n_labeled, random_state)
    positive_integer("max_iter", max_iter)
    if not 0 < check_size("tol", tol) < 1:
        raise ValueError(f"tol must lie strictly between 0 and 1; got {tol!r}.")
    one_of("solver", solver, ("splitting", "cvxpy"))

    return suprema(grams, radii, limit, signs, solver, tol, max_iter)
