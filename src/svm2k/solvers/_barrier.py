"""The part of an interior-point step that treats each variable alone, compiled.

`state` has one column for each variable x, and the rows named below. Eliminating the multipliers
of the box from Newton's equations leaves dx = shift - weight * (the change in the gradient); in
the book's terms the weight is W and the shift is Wq. `damping` is a proximal term that caps the
weights, whose growth would otherwise let rounding errors swamp the last steps.
"""

import numpy as np

from svm2k._utils.compiled import compiled, larger

# x, its distances to the two ends of its box, their multipliers, and the gradient Mz - p. The
# distances are kept apart from x because a tiny one would be lost in a subtraction.
X, LOWER_SLACK, UPPER_SLACK, LOWER_DUAL, UPPER_DUAL, GRADIENT = range(6)
N_STATE_ROWS = 6


@compiled
def predictor_terms(
    state: np.ndarray, damping: float, weight: np.ndarray, shift: np.ndarray
) -> None:
    """Fill in the weights, and the shifts of the step that aims at mu = 0."""
    for v in range(state.shape[1]):
        lower = state[LOWER_DUAL, v] / state[LOWER_SLACK, v]
        upper = state[UPPER_DUAL, v] / state[UPPER_SLACK, v]
        weight[v] = 1 / (lower + upper + damping)
        shift[v] = -weight[v] * state[GRADIENT, v]


@compiled
def try_predictor(
    state: np.ndarray, weight: np.ndarray, change: np.ndarray, predicted: np.ndarray
) -> tuple[float, float]:
    """Fill in the predictor's dx, given its change in the gradient.

    Returns the reciprocal of its longest feasible length, and the coefficient of length^2 in the
    complementarity.
    """
    worst = curvature = 0.0
    for v in range(state.shape[1]):
        predicted[v] = dx = -weight[v] * (state[GRADIENT, v] + change[v])
        # A full step takes these shares away from the two multipliers, and one minus each share
        # away from its slack.
        lower, upper = 1 + dx / state[LOWER_SLACK, v], 1 - dx / state[UPPER_SLACK, v]
        curvature += dx * (state[UPPER_DUAL, v] * upper - state[LOWER_DUAL, v] * lower)
        worst = larger(worst, larger(larger(lower, upper), 1 - min(lower, upper)))
    return worst, curvature


@compiled
def _dual_target(slack: float, dual: float, predicted: float, mu: float) -> float:
    """A multiplier's target at a fixed slack: mu / slack, with Mehrotra's second-order term."""
    return (mu + predicted * dual * (1 + predicted / slack)) / slack


@compiled
def corrector_terms(
    state: np.ndarray, weight: np.ndarray, predicted: np.ndarray, mu: float, shift: np.ndarray
) -> None:
    """Fill in the shifts of the step that aims at `mu`."""
    for v in range(state.shape[1]):
        lower = _dual_target(state[LOWER_SLACK, v], state[LOWER_DUAL, v], predicted[v], mu)
        upper = _dual_target(state[UPPER_SLACK, v], state[UPPER_DUAL, v], -predicted[v], mu)
        shift[v] = weight[v] * (lower - upper - state[GRADIENT, v])


@compiled
def _dual_step(slack: float, dual: float, predicted: float, step: float, mu: float) -> float:
    """The change in a multiplier when its slack changes by `step`."""
    return _dual_target(slack, dual, predicted, mu) - dual * (1 + step / slack)


@compiled
def step_limit(state: np.ndarray, predicted: np.ndarray, dx: np.ndarray, mu: float) -> float:
    """The reciprocal of the corrector's longest feasible length."""
    worst_slack = worst_dual = 0.0
    for v in range(state.shape[1]):
        lower_slack, lower_dual = state[LOWER_SLACK, v], state[LOWER_DUAL, v]
        upper_slack, upper_dual = state[UPPER_SLACK, v], state[UPPER_DUAL, v]
        lower_step = _dual_step(lower_slack, lower_dual, predicted[v], dx[v], mu)
        upper_step = _dual_step(upper_slack, upper_dual, -predicted[v], -dx[v], mu)
        worst_slack = larger(worst_slack, larger(-dx[v] / lower_slack, dx[v] / upper_slack))
        worst_dual = larger(worst_dual, larger(-lower_step / lower_dual, -upper_step / upper_dual))
    return max(worst_slack, worst_dual)


@compiled
def advance(
    state: np.ndarray,
    predicted: np.ndarray,
    dx: np.ndarray,
    change: np.ndarray,
    mu: float,
    length: float,
) -> tuple[float, float, float]:
    """Take the corrector's step.

    Returns the complementarity, the duality gap if the equalities held, and x'gradient.
    """
    complementarity = gap = product = 0.0
    for v in range(state.shape[1]):
        lower_slack, lower_dual = state[LOWER_SLACK, v], state[LOWER_DUAL, v]
        upper_slack, upper_dual = state[UPPER_SLACK, v], state[UPPER_DUAL, v]
        lower_dual += length * _dual_step(lower_slack, lower_dual, predicted[v], dx[v], mu)
        upper_dual += length * _dual_step(upper_slack, upper_dual, -predicted[v], -dx[v], mu)
        lower_slack, upper_slack = lower_slack + length * dx[v], upper_slack - length * dx[v]
        x, gradient = state[X, v] + length * dx[v], state[GRADIENT, v] + length * change[v]
        state[LOWER_SLACK, v], state[LOWER_DUAL, v] = lower_slack, lower_dual
        state[UPPER_SLACK, v], state[UPPER_DUAL, v] = upper_slack, upper_dual
        state[X, v], state[GRADIENT, v] = x, gradient
        complementarity += lower_slack * lower_dual + upper_slack * upper_dual
        gap += larger(gradient * lower_slack, -gradient * upper_slack)
        product += x * gradient
    return complementarity, gap, product
