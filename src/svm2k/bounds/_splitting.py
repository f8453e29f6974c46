"""Douglas-Rachford splitting for V(sigma), on many draws at once.

The radii are folded into the kernels and the sign of view 2 into its weights, which leaves

    maximize <c_1, v_1> + <c_2, v_2>   subject to   |v_k| <= 1,  |M_1 v_1 + M_2 v_2|_1 <= budget,

where M_k holds the unlabeled rows and only c depends on the draw. Weights are arrays of shape
(view, draw, coordinate). A *space* says what the coordinates mean.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, inv

from svm2k._utils.compiled import compiled, larger, smaller
from svm2k.bounds._checks import Array
from svm2k.bounds._grams import Grams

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
