"""The maximization inside R-hat, for many draws of the signs sigma at once.

    V(sigma) = 1 / m_L  max  sum_i sigma_i (f_1(x_i) + f_2(x_i))
               subject to    |(w_k, b_k)| <= radius_k,   mean_j |f_1(u_j) - f_2(u_j)| <= limit

R-hat is the mean of V over the draws; `_paper` has its definition. The maximizer without the limit
has a closed form. Where it breaks the limit, Douglas-Rachford splitting narrows a bracket around V.
"""

import warnings
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import cho_factor, cho_solve, inv
from sklearn.exceptions import ConvergenceWarning

from svm2k._utils.compiled import compiled, larger, smaller
from svm2k._views.grams import gram_factor
from svm2k.bounds._arguments import Array, Grams
from svm2k.bounds._results import Complexity

if TYPE_CHECKING:
    import cvxpy

# Rounding in a Gram matrix blurs the features by about the square root of the machine precision.
_RESOLUTION = 1e-7


def suprema(
    grams: Grams, radii: Array, limit: float, signs: Array, solver: str, tol: float, max_iter: int
) -> Complexity:
    """V(sigma) for each row of `signs`, between certified limits."""
    n_rows, n_labeled = grams[0].shape[0], signs.shape[1]
    blocks = draw_blocks(len(signs), n_rows)
    free_value, free_disagreement = np.hstack(
        [_free_maximizers(grams, radii, signs[block]) for block in blocks]
    )
    largest_score = float(radii @ np.sqrt([K.diagonal.max() + 1 for K in grams]))
    resolved = max(limit, _RESOLUTION * largest_score)
    slack = free_disagreement <= resolved

    if solver == "cvxpy":
        kernels = grams[0].matrix, grams[1].matrix
        values = solve_each(primal_model(kernels, n_labeled, radii, limit), signs) / n_labeled
        return Complexity(values, values, free_value / n_labeled, slack)

    # Two feasible points give a first lower bound: the unconstrained maximizer, scaled down until
    # it meets the limit, and the same constant function in both views.
    shrunk = free_value * np.divide(resolved, free_disagreement, np.ones(len(signs)), where=~slack)
    constant = np.minimum(2 * radii.min() * np.abs(signs.sum(axis=1)), free_value)
    bracket = np.array([np.maximum(shrunk, constant), free_value])

    noise = _RESOLUTION * largest_score * n_labeled
    if (wide := is_wide(bracket, tol, noise)).any():
        budget = (n_rows - n_labeled) * resolved
        # The disagreements shrink with the budget, and their multipliers do not. A ridge in
        # proportion to the budget keeps the two in balance, so small budgets converge as fast.
        ridge = budget * free_disagreement[wide].mean()
        space = make_space(grams, radii, n_labeled, ridge)
        bracket[:, wide] = narrow(
            space, signs[wide], bracket[:, wide], budget, tol, noise, max_iter
        )
    if (wide := is_wide(bracket, tol, noise)).any():
        gap = (1 - bracket[0, wide] / bracket[1, wide]).max()
        warnings.warn(
            f"After {max_iter} iterations {wide.sum()} of {wide.size} draws have a gap above "
            f"tol={tol:g}; the widest is {gap:.2g}. The bounds still hold. Raise max_iter or tol.",
            ConvergenceWarning,
            stacklevel=3,
        )
    lower, upper = bracket / n_labeled
    return Complexity(np.minimum(lower, upper), upper, free_value / n_labeled, slack)


def _free_maximizers(grams: Grams, radii: Array, sigma: Array) -> tuple[Array, Array]:
    """Return m_L V_0 and the disagreement d_0 of the maximizer without the constraint."""
    m = sigma.shape[1]
    value, difference = 0.0, 0.0
    for K, radius, sign in zip(grams, radii, (1, -1), strict=True):
        scores = K.scores(sigma)
        lengths = np.sqrt(np.maximum(np.vecdot(scores[:, :m], sigma), 0))
        # If the signed sum of a view's features is zero, every weight vector is a maximizer.
        # Dividing by infinity then picks the zero vector.
        cancels = lengths <= _RESOLUTION * np.sqrt(K.diagonal[:m].sum() + m)
        value += radius * lengths
        difference += sign * radius * scores[:, m:] / np.where(cancels, np.inf, lengths)[:, None]
    return np.asarray(value), np.abs(difference).mean(axis=1)


# Douglas-Rachford splitting. The radii are folded into the kernels and the sign of view 2 into its
# weights, which leaves
#
#     maximize <c_1, v_1> + <c_2, v_2>   subject to   |v_k| <= 1,  |M_1 v_1 + M_2 v_2|_1 <= budget,
#
# where M_k holds the unlabeled rows and only c depends on the draw. Weights are arrays of shape
# (view, draw, coordinate). A *space* says what the coordinates mean.

_RELAXATION = 1.7  # Over-relaxation converges at any value below 2, and 1.5 to 1.8 is usual.
_CHECK_EVERY = 5  # steps between certificates, which cost more than a step
# Draws are solved in blocks, with a few numbers for each draw and row. That bounds the memory.
_BLOCK_ENTRIES, _FEWEST_DRAWS, _MOST_DRAWS = 2**22, 8, 256
_TINY = np.finfo(np.float64).tiny


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


class _FeatureSpace:
    """Weights as explicit vectors: an iteration costs O(m_U r) a draw at rank r."""

    def __init__(self, factors: list[Array], n_labeled: int, ridge: float) -> None:
        self.width = max(factor.shape[1] for factor in factors)
        rows = np.hstack([np.pad(A, ((0, 0), (0, self.width - A.shape[1]))) for A in factors])
        self.labeled, self.unlabeled = rows[:n_labeled], rows[n_labeled:]
        self.ridge, self.n_unlabeled = ridge, len(self.unlabeled)
        self.system = cho_factor(self.unlabeled.T @ self.unlabeled + ridge * np.eye(2 * self.width))

    def _split(self, joined: Array) -> Array:
        return joined.reshape(-1, 2, self.width).swapaxes(0, 1)

    def _join(self, v: Array) -> Array:
        return v.swapaxes(0, 1).reshape(-1, 2 * self.width)

    def from_labeled(self, sigma: Array) -> Array:
        return self._split(sigma @ self.labeled)

    def from_unlabeled(self, beta: Array) -> Array:
        return self._split(beta @ self.unlabeled)

    def inner(self, u: Array, v: Array) -> Array:
        return _dot(u, v)

    def project(self, v: Array, z: Array) -> tuple[Array, Array]:
        right = self.ridge * self._join(v) + z @ self.unlabeled
        joined = cho_solve(self.system, right.T, check_finite=False).T
        return self._split(joined), joined @ self.unlabeled.T


class _KernelSpace:
    """Weights as coefficients g on all rows, followed by the values K g.

    Carrying both makes inner products free, so an iteration costs O(m_U^2) a draw.
    """

    def __init__(self, grams: Array, n_labeled: int, ridge: float) -> None:
        self.grams, self.m, self.n = grams, n_labeled, grams.shape[1]
        self.ridge, self.n_unlabeled = ridge, self.n - self.m
        total = grams[:, n_labeled:, n_labeled:].sum(axis=0)
        self.inverse = inv(total + ridge * np.eye(len(total)), overwrite_a=True, check_finite=False)

    def _combine(self, coefficients: Array, rows: slice) -> Array:
        v = np.zeros((2, len(coefficients), 2 * self.n))
        v[:, :, rows] = coefficients
        np.matmul(coefficients, self.grams[:, rows], out=v[:, :, self.n :])
        return v

    def _disagreement(self, v: Array) -> Array:
        return v[0, :, self.n + self.m :] + v[1, :, self.n + self.m :]

    def from_labeled(self, sigma: Array) -> Array:
        return self._combine(sigma, slice(0, self.m))

    def from_unlabeled(self, beta: Array) -> Array:
        return self._combine(beta, slice(self.m, self.n))

    def inner(self, u: Array, v: Array) -> Array:
        return _dot(u[..., : self.n], v[..., self.n :])

    def project(self, v: Array, z: Array) -> tuple[Array, Array]:
        projected = self.from_unlabeled((z - self._disagreement(v)) @ self.inverse)
        projected += v
        return projected, self._disagreement(projected)


_Space = _FeatureSpace | _KernelSpace


def make_space(grams: Grams, radii: Array, n_labeled: int, ridge: float) -> _Space:
    """Use explicit weights if both kernels have thin factors, and coefficients otherwise."""
    if grams[0].factor is None or grams[1].factor is None:
        matrices = np.stack([K.matrix for K in grams])
        matrices += 1
        matrices *= radii[:, None, None] ** 2
        return _KernelSpace(matrices, n_labeled, ridge)
    rows = [np.column_stack([K.features, np.ones(K.shape[0])]) for K in grams]
    return _FeatureSpace([radii[0] * rows[0], radii[1] * rows[1]], n_labeled, ridge)


def draw_blocks(n_draws: int, n_rows: int) -> list[slice]:
    size = int(np.clip(_BLOCK_ENTRIES // n_rows, _FEWEST_DRAWS, _MOST_DRAWS))
    return [slice(start, start + size) for start in range(0, n_draws, size)]


def is_wide(bracket: Array, tol: float, noise: float) -> np.ndarray:
    """Tell which draws are unfinished. A value that is zero up to `noise` counts as finished."""
    return (bracket[0] < (1 - tol) * bracket[1]) & (bracket[1] > noise)


def _norm(space: _Space, v: Array) -> Array:
    return np.sqrt(np.maximum(space.inner(v, v), _TINY))


@compiled
def _reflect(z: Array, budget: float, threshold: Array, reflected: Array) -> None:
    """Reflect each row of z in its projection on the L1 ball, and update ``threshold``.

    The projection cuts off the least t >= 0 with sum(max(|z| - t, 0)) <= budget. That sum is
    convex and piecewise linear in t, so Newton's method ends after a few steps.
    """
    for i in range(len(z)):
        row, t = z[i], threshold[i]
        for _ in range(len(row) + 2):
            excess, count = 0.0, 0
            for j in range(len(row)):
                excess += larger(abs(row[j]) - t, 0.0)
                count += abs(row[j]) > t
            before = t
            t = max(t + (excess - budget) / count, 0.0) if count else 0.0
            if abs(t - before) * len(row) <= 1e-4 * budget:
                break
        threshold[i] = t
        for j in range(len(row)):
            reflected[i, j] = row[j] - 2 * larger(-t, smaller(row[j], t))


@compiled
def _move(z: Array, reflected: Array, projected: Array, sizes: Array) -> None:
    """Take the relaxed step in z, and put the L1 norm of each projected row in ``sizes``."""
    for i in range(len(z)):
        size = 0.0
        for j in range(z.shape[1]):
            size += abs(projected[i, j])
            z[i, j] += _RELAXATION * (projected[i, j] - (z[i, j] + reflected[i, j]) / 2)
        sizes[i] = size


def _dual_value(space: _Space, c: Array, move: Array, rate: float, budget: float) -> Array:
    """Return the upper bound that the multiplier ``move / rate`` gives. ``move`` is overwritten."""
    lengths = _norm(space, c - space.from_unlabeled(move) / rate).sum(axis=0)
    return lengths + budget * np.abs(move, out=move).max(axis=1) / rate


def _solve_block(
    space: _Space,
    sigma: Array,
    bracket: Array,
    budget: float,
    tol: float,
    noise: float,
    max_iter: int,
) -> None:
    """Narrow ``bracket``, of shape (2, draws), in place."""
    c = space.from_labeled(sigma)
    c[1] *= -1
    # With the objective at unit size one step length suits every draw and every kernel.
    scale = _norm(space, c).sum(axis=0) / 2
    c /= scale[:, None]
    active = np.arange(len(sigma))
    v, z = np.zeros_like(c), np.zeros((len(sigma), space.n_unlabeled))
    threshold, workspace = np.zeros(len(sigma)), np.empty_like(z)

    for iteration in range(1, max_iter + 1):
        in_balls = v + c
        in_balls /= np.maximum(_norm(space, in_balls), 1.0)[..., None]
        reflected, sizes = workspace[: len(z)], np.empty(len(z))
        _reflect(z, budget, threshold, reflected)
        v_new, z_new = space.project(2 * in_balls - v, reflected)

        is_check = iteration % _CHECK_EVERY == 0 or iteration == max_iter
        if is_check:
            # Each of the two projections yields a Lagrange multiplier, and so an upper bound. The
            # one from the subspace is the tighter where the norm constraints are inactive.
            upper = np.minimum(
                _dual_value(space, c, z - reflected, 2 * space.ridge, budget),
                _dual_value(space, c, z_new - reflected, space.ridge, budget),
            )
        v += _RELAXATION * (v_new - in_balls)
        _move(z, reflected, z_new, sizes)
        if not is_check:
            continue

        ratio = np.maximum(_norm(space, v_new).max(axis=0), sizes / budget)
        lower = np.abs(space.inner(c, v_new).sum(axis=0)) / ratio
        bracket[0, active] = np.maximum(bracket[0, active], lower * scale[active])
        bracket[1, active] = np.minimum(bracket[1, active], upper * scale[active])
        unfinished = is_wide(bracket[:, active], tol, noise)
        if not unfinished.any():
            return
        active, z, threshold = active[unfinished], z[unfinished], threshold[unfinished]
        v, c = v[:, unfinished], c[:, unfinished]


def narrow(
    space: _Space,
    sigma: Array,
    bracket: Array,
    budget: float,
    tol: float,
    noise: float,
    max_iter: int,
) -> Array:
    """Return ``bracket``, the lower and upper bounds on m_L V(sigma), narrowed to a gap of tol."""
    bracket = bracket.copy()
    for block in draw_blocks(len(sigma), space.n_unlabeled):
        _solve_block(space, sigma[block], bracket[:, block], budget, tol, noise, max_iter)
    return bracket


# The same maximization as a cvxpy model that reads like the formula: the reference solver.


def explicit_rows(grams: tuple[Array, Array], n_labeled: int) -> tuple[list[Array], list[Array]]:
    """Return explicit features of the labeled and of the unlabeled rows, the bias included."""
    factors = [gram_factor(K + 1) for K in grams]
    return [A[:n_labeled] for A in factors], [A[n_labeled:] for A in factors]


def primal_model(
    grams: tuple[Array, Array], n_labeled: int, radius: Array, disagreement: float
) -> tuple["cvxpy.Problem", "cvxpy.Parameter"]:
    """Return the maximization, whose value is m_L V(sigma), and its parameter sigma."""
    import cvxpy as cp

    X, U = explicit_rows(grams, n_labeled)
    sigma = cp.Parameter(n_labeled)
    v1, v2 = cp.Variable(X[0].shape[1]), cp.Variable(X[1].shape[1])
    # Naming d keeps the dense matrices out of the two inequalities that |d| turns into. It is
    # measured in units near the limit, which could otherwise fall below the solver's tolerance.
    d = cp.Variable(len(U[0]))
    unit = min(1.0, 100 * disagreement) if disagreement > 0 else 1.0
    constraints = [
        cp.norm(v1) <= radius[0],
        cp.norm(v2) <= radius[1],
        d == (U[0] @ v1 - U[1] @ v2) / unit,
    ]
    if np.isfinite(disagreement):
        constraints.append(cp.norm1(d) <= d.size * disagreement / unit)
    return cp.Problem(cp.Maximize(sigma @ (X[0] @ v1 + X[1] @ v2)), constraints), sigma


def solve_each(model: tuple["cvxpy.Problem", "cvxpy.Parameter"], sigma: Array) -> Array:
    """Return the model's optimal value for each row of ``sigma``."""
    import cvxpy as cp

    problem, parameter = model
    values = np.empty(len(sigma))
    for index, signs in enumerate(sigma):
        parameter.value = signs
        values[index] = problem.solve(solver=cp.CLARABEL)
        if problem.status not in {cp.OPTIMAL, cp.OPTIMAL_INACCURATE}:
            raise RuntimeError(f"cvxpy ended with status {problem.status!r} on draw {index}.")
    return values
