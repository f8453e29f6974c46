"""Newton's equations solved through the Gram matrices, for more than two wide views.

The views meet only in the equalities. So each view's variables are eliminated with a Cholesky
factor of its own, K_k + 1 / W, which leaves one system for the equalities' multipliers: the
consensus scores and the biases. A step is linear in the views, and cubic in the rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from svm2k._utils.compiled import compiled
from svm2k.problem import Problem
from svm2k.solvers._newton_features import cholesky
from svm2k.solvers._variables import safe_ratio, split


@dataclass(eq=False)
class _View:
    """One view's variables, alphas first, with their Gram matrix."""

    places: np.ndarray  # in x
    consensus: np.ndarray  # for each of the betas, which consensus score it is tied to
    K: np.ndarray
    factor: np.ndarray | None = None

    @property
    def betas(self) -> slice:
        return slice(len(self.places) - len(self.consensus), None)

    def offsets(self, multipliers: np.ndarray, bias: int) -> np.ndarray:
        """What the multipliers add to each variable's score, given which is this view's bias."""
        offsets = np.full(len(self.places), multipliers[bias])
        offsets[self.betas] += multipliers[self.consensus]
        return offsets


class KernelSystem:
    """The weights and biases of the iterate, and Newton's equations for their change."""

    def __init__(self, problem: Problem, is_variable: np.ndarray) -> None:
        has_alpha, has_beta = split(problem, is_variable)
        alpha_places, beta_places = split(problem, np.arange(len(is_variable)))
        has_consensus = has_beta.any(axis=0)
        numbers = np.cumsum(has_consensus) - 1
        self.n_consensus = int(has_consensus.sum())
        self.learners = np.flatnonzero(np.isnan(problem.constant_scores))
        self.views = []
        for k in self.learners:
            alphas, betas = np.flatnonzero(has_alpha[k]), np.flatnonzero(has_beta[k])
            rows = np.concatenate([problem.labeled[alphas], problem.agreeing[betas]])
            places = np.concatenate([alpha_places[k, alphas], beta_places[k, betas]])
            K = problem.grams[k].block(rows, rows)
            self.views.append(_View(places, numbers[betas], K))
        self.n_views = problem.n_views
        # The iterate and its step. w_k = Phi_k' expansion, where the expansion closes in on x.
        # The scores are f_k for an alpha and f_k - t_j for a beta, and the multipliers -t and b.
        self.expansion, self.scores, self.expansion_step, self.change = np.zeros(
            (4, len(is_variable))
        )
        self.multipliers, self.multiplier_step = np.zeros((2, self.n_consensus + len(self.views)))

    @property
    def biases(self) -> np.ndarray:
        biases = np.zeros(self.n_views)
        biases[self.learners] = self.multipliers[self.n_consensus :]
        return biases

    def squared_norm(self) -> float:
        return sum(self.expansion[v.places] @ v.K @ self.expansion[v.places] for v in self.views)

    def typical_squared_length(self) -> float:
        """The mean of |phi_k|^2 + 1, summed over the views."""
        return sum(1 + view.K.diagonal().mean() for view in self.views)

    def factorize_and_solve(
        self, weight: np.ndarray, x: np.ndarray, shift: np.ndarray, gap: float
    ) -> np.ndarray:
        """`solve` with new weights. Gives NaN if rounding makes that impossible.

        It needs double precision throughout, so it has no use for the `gap`.
        """
        return self.solve(x, shift) if self._factorize(weight) else np.full(len(x), np.nan)

    def _factorize(self, weight: np.ndarray) -> bool:
        self.weight, m = weight, self.n_consensus
        schur = np.zeros((m + len(self.views),) * 2)  # only its lower triangle is filled
        for bias, view in enumerate(self.views, start=m):
            matrix = view.K.copy()
            matrix.flat[:: len(matrix) + 1] += 1 / weight[view.places]
            view.factor = cholesky(matrix)
            if view.factor is None:
                return False
            response = lapack.dpotrs(view.factor, np.ones(len(matrix)))[0]
            schur[bias, bias] = response.sum()
            schur[bias, view.consensus] = response[view.betas]
            if len(view.consensus):
                # The betas come last, so their corner of the factor gives theirs of the inverse.
                inverse = lapack.dpotri(view.factor[view.betas, view.betas])[0]
                _add_lower_triangle(inverse.T, view.consensus, schur)
        self.factor = cholesky(schur)
        return self.factor is not None

    def solve(self, x: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """The change in the gradient for which dx = shift - weight * change is Newton's step."""
        # Aiming at the scores of x + dx itself also removes the rounding of earlier steps.
        dx = np.zeros(len(x))
        for bias, view in enumerate(self.views, start=self.n_consensus):
            places = view.places
            residual = (
                view.K @ x[places] + view.offsets(self.multipliers, bias) - self.scores[places]
            )
            dx[places] = lapack.dpotrs(view.factor, shift[places] / self.weight[places] - residual)[
                0
            ]

        # Move the multipliers until the equalities hold. The second round is iterative
        # refinement, for the digits that the explicit inverses lose.
        self.multiplier_step[:] = 0
        for _ in range(2):
            excess, new = np.zeros(len(self.multipliers)), x + dx
            for bias, view in enumerate(self.views, start=self.n_consensus):
                excess[bias] = new[view.places].sum()
                excess[view.consensus] += new[view.places[view.betas]]
            step = lapack.dpotrs(self.factor, excess)[0]
            self.multiplier_step += step
            for bias, view in enumerate(self.views, start=self.n_consensus):
                dx[view.places] -= lapack.dpotrs(view.factor, view.offsets(step, bias))[0]

        self.expansion_step = x + dx - self.expansion
        self.change = safe_ratio(shift - dx, self.weight)
        return self.change

    def advance(self, length: float) -> None:
        self.expansion += length * self.expansion_step
        self.scores += length * self.change
        self.multipliers += length * self.multiplier_step


@compiled
def _add_lower_triangle(block: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(places)):
        for j in range(i + 1):
            out[places[i], places[j]] += block[i, j]
