"""Newton's equations solved through the Gram matrices, for more than two wide views.

The views meet only in the equalities. So each view's variables are eliminated with a Cholesky
factor of its own, K_k + 1 / W, which leaves one system for the equalities' multipliers: the
consensus scores and the biases. A step is linear in the views, and cubic in the rows.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack

from svm2k._utils.compiled import compiled
from svm2k.problem import Problem
from svm2k.solvers._newton_features import cholesky, cholesky_solve
from svm2k.solvers._variables import safe_ratio, split


@dataclass(eq=False)
class _ViewVariables:
    """One view's variables, alphas first, with their Gram matrix."""

    places: np.ndarray  # in x
    consensus: np.ndarray  # for each of the betas, which consensus score it is tied to
    K: np.ndarray
    factor: np.ndarray = field(init=False)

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
        consensus_numbers = np.cumsum(has_consensus) - 1
        self.n_consensus = int(has_consensus.sum())
        self.learning_views = np.flatnonzero(~problem.is_constant)
        self.views = []
        for k in self.learning_views:
            alphas, betas = np.flatnonzero(has_alpha[k]), np.flatnonzero(has_beta[k])
            rows = np.concatenate([problem.labeled[alphas], problem.agreeing[betas]])
            places = np.concatenate([alpha_places[k, alphas], beta_places[k, betas]])
            K = problem.grams[k].block(rows, rows)
            self.views.append(_ViewVariables(places, consensus_numbers[betas], K))
        self.n_views = problem.n_views
        # The weights are held as w_k = Phi_k' expansion, and the expansion converges to x.
        self.expansion, self.expansion_step = np.zeros((2, len(is_variable)))
        # An alpha's score is f_k on its row, and a beta's is f_k - t.
        self.scores, self.change = np.zeros((2, len(is_variable)))
        # The multipliers of the equalities are -t, followed by the biases.
        self.multipliers, self.multiplier_step = np.zeros((2, self.n_consensus + len(self.views)))

    @property
    def biases(self) -> np.ndarray:
        biases = np.zeros(self.n_views)
        biases[self.learning_views] = self.multipliers[self.n_consensus :]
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
        schur = np.zeros((m + len(self.views),) * 2)  # Only its lower triangle is filled.
        for bias, view in enumerate(self.views, start=m):
            matrix = view.K.copy()
            matrix.flat[:: len(matrix) + 1] += 1 / weight[view.places]
            if (factor := cholesky(matrix)) is None:
                return False
            view.factor = factor
            response = cholesky_solve(view.factor, np.ones(len(matrix)))
            schur[bias, bias] = response.sum()
            schur[bias, view.consensus] = response[view.betas]
            if len(view.consensus):
                # The betas come last, so their block of the inverse needs only their block of the
                # factor.
                inverse = lapack.dpotri(view.factor[view.betas, view.betas])[0]
                _add_lower_triangle(inverse.T, view.consensus, schur)
        if (factor := cholesky(schur)) is None:
            return False
        self.factor = factor
        return True

    def solve(self, x: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """The change in the gradient for which dx = shift - weight * change is Newton's step."""
        # The residual compares the running scores with those that x gives, so the step also
        # corrects the rounding errors of earlier ones.
        dx = np.zeros(len(x))
        for bias, view in enumerate(self.views, start=self.n_consensus):
            places = view.places
            scores_of_x = view.K @ x[places] + view.offsets(self.multipliers, bias)
            residual = scores_of_x - self.scores[places]
            dx[places] = cholesky_solve(view.factor, shift[places] / self.weight[places] - residual)

        # Move the multipliers until the equalities hold. The second round is iterative
        # refinement, for the digits that the explicit inverses lose.
        self.multiplier_step[:] = 0
        for _ in range(2):
            excess, new = np.zeros(len(self.multipliers)), x + dx
            for bias, view in enumerate(self.views, start=self.n_consensus):
                excess[bias] = new[view.places].sum()
                excess[view.consensus] += new[view.places[view.betas]]
            step = cholesky_solve(self.factor, excess)
            self.multiplier_step += step
            for bias, view in enumerate(self.views, start=self.n_consensus):
                dx[view.places] -= cholesky_solve(view.factor, view.offsets(step, bias))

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
