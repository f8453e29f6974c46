"""The factor on some scores under which their softmax is, on average, as confident as asked."""

from collections.abc import Callable

import numpy as np

_LOG_SLOPES = (-6.0, 8.0)  # The search range, for scores of unit spread.
_LOWEST_EXPONENT = -300.0  # Smaller powers would be subnormal, and slow.
_PERFECT = 1 - 1e-14  # No finite slope attains a higher confidence.
_MOST_STEPS = 100
# Newton's method leaves an error of about the square of its last step, and bisection one of about
# its last step.
_LAST_NEWTON_STEP, _LAST_BISECTION = 1e-5, 1e-10


def slope_for_accuracy(scores: np.ndarray, weights: np.ndarray, accuracy: float) -> float:
    """The factor on the scores under which the mean confidence is `accuracy`."""
    shares = weights / weights.sum()
    return float(slopes_for_accuracy(scores.T[None], shares[None], np.array([accuracy]))[0])


def slopes_for_accuracy(scores: np.ndarray, shares: np.ndarray, accuracy: np.ndarray) -> np.ndarray:
    """The same for many sets of scores at once, of shape (sets, problems, rows).

    Each set has its own `accuracy`, and its own `shares` of the rows, which sum to one.
    """
    has_two_classes = scores.shape[1] == 1
    spreads = _spreads(scores, shares > 0)
    # A gap is a class's score minus the likeliest class's. Two classes have only one worth keeping.
    gaps = -np.abs(scores) if has_two_classes else scores - scores.max(axis=1, keepdims=True)
    gaps /= spreads[:, None, None]

    def excess_confidence(
        sets: np.ndarray, log_slopes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        logits = np.exp(log_slopes)[:, None, None] * gaps[sets]
        odds = np.exp(np.maximum(logits, _LOWEST_EXPONENT))
        totals = 1 + odds[:, 0] if has_two_classes else odds.sum(axis=1)
        weighted = shares[sets] / totals
        mean_logits = np.einsum("scr,scr->sr", odds, logits) / totals
        return weighted.sum(axis=1) - accuracy[sets], -np.einsum("sr,sr->s", weighted, mean_logits)

    log_slopes = np.full(len(scores), _LOG_SLOPES[1])
    attainable = np.flatnonzero(accuracy <= _PERFECT)
    log_slopes[attainable] = _roots(excess_confidence, attainable)
    return np.exp(log_slopes) / spreads


def _spreads(scores: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Each set's mean, over its counted rows, of the standard deviation between the classes."""
    of_rows = np.abs(scores[:, 0]) / 2 if scores.shape[1] == 1 else scores.std(axis=1)
    spreads = (of_rows * is_counted).sum(axis=1) / np.maximum(is_counted.sum(axis=1), 1)
    return np.where(spreads == 0, 1, spreads)


def _roots(
    function: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]], sets: np.ndarray
) -> np.ndarray:
    """Where each set's increasing function is zero. `function` returns values and derivatives.

    This is Newton's method, except that a step which would leave the bracket bisects it.
    """
    roots = np.zeros(len(sets))
    low, high = (np.full(len(sets), end) for end in _LOG_SLOPES)
    moving = np.arange(len(sets))
    for _ in range(_MOST_STEPS):
        if not len(moving):
            break
        points = roots[moving]
        values, derivatives = function(sets[moving], points)
        is_below = values < 0
        low[moving[is_below]] = points[is_below]
        high[moving[~is_below]] = points[~is_below]

        newton = points - values / np.maximum(derivatives, 1e-300)
        is_inside = (low[moving] <= newton) & (newton <= high[moving]) & (derivatives > 0)
        roots[moving] = np.where(is_inside, newton, (low[moving] + high[moving]) / 2)
        last_step = np.where(is_inside, _LAST_NEWTON_STEP, _LAST_BISECTION)
        moving = moving[np.abs(roots[moving] - points) > last_step]
    return roots
