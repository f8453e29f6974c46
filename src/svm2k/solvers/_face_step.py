"""A Newton step on the free variables, once SMO has found which they are and only crawls."""

import numpy as np
from scipy.linalg import blas, lapack

from svm2k.solvers._hessian import add_rows, principal_block
from svm2k.solvers._moves import FALL, GRADIENT, LOWER, RISE, TINY, TUBE, UPPER, X, refresh_offsets
from svm2k.solvers._variables import ROUNDING, SIGNS

_RIDGE = 1e-10  # times the largest entry: lets a singular Hessian be factored
_MOST_BOUNDS_MET = 60  # each costs two triangular solves; after this many the face was wrong
_DEPENDENT = 1e-12  # a constraint with only this share left of it follows from the others
# The cost of a step, in the time that a move spends on one variable: of the factorization for
# each cube of the size, of the triangular solves for each square, and of Python.
_COST_PER_CUBE, _COST_PER_SQUARE, _FIXED_COST = 1 / 60, 20, 1e6


def free_variables(state: np.ndarray) -> np.ndarray:
    return np.flatnonzero(state[RISE] == state[FALL])


def face_step_cost(n_free: int) -> float:
    return _COST_PER_CUBE * n_free**3 + _COST_PER_SQUARE * n_free**2 + _FIXED_COST


def face_step(Q: np.ndarray, state: np.ndarray, edges: np.ndarray, free: np.ndarray) -> float:
    """Minimize over the free variables, pinning each that meets a bound. Returns the gain."""
    x, tube = state[X, free], state[TUBE, free]
    lower = np.where((tube > 0) & (x > 0), 0, state[LOWER, free])
    upper = np.where((tube > 0) & (x < 0), 0, state[UPPER, free])
    slopes = state[GRADIENT, free] + state[RISE, free]
    H = principal_block(Q, free)
    H.flat[:: len(free) + 1] += _RIDGE * max(H.diagonal().max(), TINY)
    factor, failed = lapack.dpotrf(H.T, clean=False, overwrite_a=True)
    if failed:
        return 0.0

    # With H = U'U and u = U d, each constraint on d removes one direction from u by projection.
    groups = np.searchsorted(edges[1:], free, side="right")
    equalities = SIGNS[:, groups]
    removed = np.empty((_MOST_BOUNDS_MET + 2, len(free)))
    u, n_removed = -blas.dtrsv(factor, slopes, trans=1), 0

    def impose(constraint: np.ndarray) -> None:
        nonlocal u, n_removed
        normal = blas.dtrsv(factor, constraint, trans=1)
        before, basis = np.linalg.norm(normal), removed[:n_removed]
        for _ in range(2):  # Gram-Schmidt needs a second round to be exact
            normal -= (basis @ normal) @ basis
        if (length := np.linalg.norm(normal)) > _DEPENDENT * before:
            removed[n_removed] = normal = normal / length
            u, n_removed = u - (normal @ u) * normal, n_removed + 1

    impose(equalities[0])
    impose(equalities[1])
    new, is_moving = x.copy(), np.ones(len(free), dtype=bool)
    for _ in range(_MOST_BOUNDS_MET):
        direction = blas.dtrsv(factor, u) * is_moving
        stops = np.where(direction > 0, upper, lower)
        room = np.divide(stops - new, direction, out=np.full(len(x), np.inf), where=direction != 0)
        first = int(np.argmin(room))
        length = min(1.0, max(0.0, room[first]))
        new += length * direction
        if length == 1:
            break
        new[first], is_moving[first] = stops[first], False
        u *= 1 - length
        impose(np.eye(1, len(free), first)[0])

    # Rounding, magnified by a near-singular H, must not leak into the equalities.
    movable = equalities * is_moving
    drift = equalities @ (new - x)
    new -= np.linalg.lstsq(movable @ movable.T, drift)[0] @ movable
    new = np.clip(new, lower, upper)
    change, response = new - x, np.zeros(len(Q))
    add_rows(Q, free, change, response)
    gain = -change @ (slopes + response[free] / 2)
    if not gain > 0 or np.abs(equalities @ change).max() > ROUNDING * np.abs(x).sum():
        return 0.0
    state[X, free] = new
    state[GRADIENT] += response
    refresh_offsets(state)
    return float(gain)
