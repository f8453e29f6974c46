"""The compiled inner loops of SMO.

With two views they take pair moves inside a group, and triple moves across the three groups. With
more views they take moves round a cycle. The two share a file because they share constants, and
numba notices a change only in a loop's own file.

`state` has one column for each variable, sorted by group, and the rows named below. The slope of
the objective is GRADIENT + RISE when a variable goes up and GRADIENT + FALL when it comes down;
the two offsets hold the slope of epsilon |x|, which has a kink at zero, and are huge where a
bound blocks the way.

The loops index with unsigned integers, without which numba does not vectorize them. For the same
reason an extreme is found in one loop, and its index in another. A test such as `not a > b` is
also true of NaN, so that an overflow ends the moves.
"""

from typing import NamedTuple

import numba
import numpy as np

from svm2k._utils.compiled import compiled, larger, smaller

X, GRADIENT, LOWER, UPPER, EPSILON, RISE, FALL, DIAGONAL = range(8)
N_STATE_ROWS = 8
BLOCKED = 1e150  # It is finite, so that sums and squares of slopes never become NaN.
# Each move goes past the minimum along its line by this factor, as in successive over-relaxation.
# Any factor below 2 descends. Of those from 1 to 1.5, the ones near this took the fewest moves
# over the speed benchmark's tasks.
OVERSHOOT = 1.25
# The least curvature, as a share of Q's largest entry. Without one, rounding in the slopes of two
# equal rows would promise an unbounded gain.
LEAST_CURVATURE = 1e-13
TINY = 1e-100  # It keeps a divisor positive when Q is zero.
_ARRIVED = 1 + 1e-14  # A variable that ends within rounding of a bound is put exactly on it.

# A move takes about a microsecond, so the overhead of function calls would be noticeable.
_inlined = numba.njit(inline="always")


class Move(NamedTuple):
    """A feasible direction. A pair has 0 for its third entry."""

    variables: tuple[int, int, int]
    directions: tuple[float, float, float]
    descent: float  # minus the objective's slope
    curvature: float


@_inlined
def _refresh(state: np.ndarray, v: int) -> None:
    x, epsilon = state[X, v], state[EPSILON, v]
    rise = epsilon if x >= 0 else -epsilon
    fall = epsilon if x > 0 else -epsilon
    state[RISE, v] = BLOCKED if x >= state[UPPER, v] else rise
    state[FALL, v] = -BLOCKED if x <= state[LOWER, v] else fall


@compiled
def refresh_offsets(state: np.ndarray) -> None:
    for v in range(state.shape[1]):
        _refresh(state, v)


@compiled
def extreme_slopes(state: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each group, the least slope going up and the greatest slope coming down."""
    extremes = np.empty((3, 2))
    for group in range(3):
        least, greatest = BLOCKED, -BLOCKED
        for v in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):
            least = smaller(least, state[GRADIENT, v] + state[RISE, v])
            greatest = larger(greatest, state[GRADIENT, v] + state[FALL, v])
        extremes[group, 0] = least if least < BLOCKED / 2 else np.inf
        extremes[group, 1] = greatest if greatest > -BLOCKED / 2 else -np.inf
    return extremes


@compiled
def absorb_biases(
    state: np.ndarray, edges: np.ndarray, b1: float, b2: float, violations: np.ndarray
) -> float:
    """Add the biases to the gradient, which changes no feasible direction's slope.

    Fills in each variable's violation of the KKT conditions (negative if it rests firmly on a
    bound), and returns the duality gap.
    """
    gap = 0.0
    biases = (b1, b2, b1 - b2)
    for group in range(3):
        bias = biases[group]
        for v in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):
            slope, x, epsilon = state[GRADIENT, v] + bias, state[X, v], state[EPSILON, v]
            state[GRADIENT, v] = slope
            violations[v] = larger(-slope - state[RISE, v], slope + state[FALL, v])
            # A variable's share of the gap is what the linearized objective would gain at its
            # best point, which is the lower bound, the upper bound or the kink.
            at_lower = slope * (x - state[LOWER, v]) + epsilon * (abs(x) + state[LOWER, v])
            at_upper = slope * (x - state[UPPER, v]) + epsilon * (abs(x) - state[UPPER, v])
            gap += larger(larger(at_lower, at_upper), slope * x + epsilon * abs(x))
    return gap


@compiled
def take_moves(
    Q: np.ndarray, state: np.ndarray, edges: np.ndarray, n_moves: int
) -> tuple[int, float]:
    """Take up to `n_moves` moves. Returns how many were taken, and the objective's decrease."""
    least_curvature = LEAST_CURVATURE * state[DIAGONAL].max() + TINY
    extremes, gains, gained = np.empty((3, 2)), np.empty(len(Q)), 0.0
    # A move of length zero fills in the extremes.
    _update_gradient(Q, state, edges, (0, 0, 0), (0.0, 0.0, 0.0), extremes)
    for taken in range(n_moves):
        pair = _best_pair(Q, state, edges, extremes, least_curvature, gains)
        triple = _steepest_triple(Q, state, edges, extremes, least_curvature)
        move = triple if _gain(triple) > _gain(pair) else pair
        if not move.descent > 0:
            return taken, gained
        length, changes = _apply(move, state)
        _update_gradient(Q, state, edges, move.variables, changes, extremes)
        gained += length * (move.descent - length * move.curvature / 2)
    return n_moves, gained


@_inlined
def _gain(move: Move) -> float:
    """Twice the decrease in the objective, if no bound is in the way."""
    return max(move.descent, 0.0) ** 2 / move.curvature


@_inlined
def _best_pair(
    Q: np.ndarray,
    state: np.ndarray,
    edges: np.ndarray,
    extremes: np.ndarray,
    least_curvature: float,
    gains: np.ndarray,
) -> Move:
    """The steepest variable of the worst group, and the partner with which it gains most."""
    group = 0
    for other in (1, 2):
        if _spread(extremes, other) > _spread(extremes, group):
            group = other
    least, greatest = extremes[group, 0], extremes[group, 1]
    if not greatest > least:
        return _no_move()
    sign = 1.0 if -least > greatest else -1.0
    i, own_slope = _steepest(state, edges, extremes, group, sign)
    G, offsets, diagonal = state[GRADIENT], state[FALL if sign > 0 else RISE], state[DIAGONAL]
    row, own_diagonal, best = Q[i], diagonal[i], 0.0
    members = range(np.uint64(edges[group]), np.uint64(edges[group + 1]))
    for v in members:
        descent = larger(sign * (G[v] + offsets[v] - own_slope), 0.0)
        curvature = larger(own_diagonal + diagonal[v] - 2 * row[v], least_curvature)
        gains[v] = gain = descent * descent / curvature
        best = larger(best, gain)
    j = 0
    for v in members:
        j = max(j, int(np.int64(v)) if gains[v] == best else 0)
    descent = sign * (G[j] + offsets[j] - own_slope)
    curvature = max(own_diagonal + diagonal[j] - 2 * row[j], least_curvature)
    return Move((i, j, j), (sign, -sign, 0.0), descent, curvature) if best > 0 else _no_move()


@_inlined
def _steepest_triple(
    Q: np.ndarray,
    state: np.ndarray,
    edges: np.ndarray,
    extremes: np.ndarray,
    least_curvature: float,
) -> Move:
    """The steepest move (x_1 + t, x_2 - t, x_3 - t), of either sign, if no pair is steeper."""
    forward = extremes[1, 1] + extremes[2, 1] - extremes[0, 0]
    backward = extremes[0, 1] - extremes[1, 0] - extremes[2, 0]
    steepest_pair = max(_spread(extremes, 0), _spread(extremes, 1), _spread(extremes, 2))
    if not max(forward, backward) > max(steepest_pair, 0.0):
        return _no_move()
    sign = 1.0 if forward > backward else -1.0
    i = _steepest(state, edges, extremes, 0, sign)[0]
    j = _steepest(state, edges, extremes, 1, -sign)[0]
    k = _steepest(state, edges, extremes, 2, -sign)[0]
    curvature = state[DIAGONAL, i] + state[DIAGONAL, j] + state[DIAGONAL, k]
    curvature = max(curvature + 2 * (Q[j, k] - Q[i, k]), least_curvature)
    return Move((i, j, k), (sign, -sign, -sign), max(forward, backward), curvature)


@_inlined
def _spread(extremes: np.ndarray, group: int) -> float:
    """The descent of the group's steepest pair."""
    return extremes[group, 1] - extremes[group, 0]


@_inlined
def _no_move() -> Move:
    return Move((0, 0, 0), (0.0, 0.0, 0.0), 0.0, 1.0)


@_inlined
def _steepest(
    state: np.ndarray, edges: np.ndarray, extremes: np.ndarray, group: int, direction: float
) -> tuple[int, float]:
    """The group's variable that descends most steeply in this direction, and its slope."""
    offset, slope = (RISE, extremes[group, 0]) if direction > 0 else (FALL, extremes[group, 1])
    G, offsets, found = state[GRADIENT], state[offset], 0
    for v in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):
        found = max(found, int(np.int64(v)) if G[v] + offsets[v] == slope else 0)
    return found, slope


@_inlined
def _apply(move: Move, state: np.ndarray) -> tuple[float, tuple[float, float, float]]:
    """Take the move, or as much as the bounds allow. Returns its length and the three changes."""
    (i, j, k), (di, dj, dk) = move.variables, move.directions
    length = OVERSHOOT * move.descent / move.curvature
    for v, direction in ((i, di), (j, dj), (k, dk)):
        if direction != 0:
            length = min(length, abs(_stop_of(state, v, direction) - state[X, v]))
    change_i = _shift(state, i, di, length)
    change_j = _shift(state, j, dj, length)
    change_k = _shift(state, k, dk, length) if dk != 0 else 0.0
    return length, (change_i, change_j, change_k)


@_inlined
def _stop_of(state: np.ndarray, v: int, direction: float) -> float:
    """Where a variable that moves in this direction first meets a bound or the kink."""
    if state[EPSILON, v] > 0 and state[X, v] * direction < 0:
        return 0.0
    return state[UPPER if direction > 0 else LOWER, v]


@_inlined
def _shift(state: np.ndarray, v: int, direction: float, length: float) -> float:
    old, stop = state[X, v], _stop_of(state, v, direction)
    state[X, v] = stop if abs(stop - old) <= length * _ARRIVED else old + direction * length
    _refresh(state, v)
    return state[X, v] - old


@_inlined
def _update_gradient(
    Q: np.ndarray,
    state: np.ndarray,
    edges: np.ndarray,
    variables: tuple[int, int, int],
    changes: tuple[float, float, float],
    extremes: np.ndarray,
) -> None:
    """Bring the gradient up to date with a move, and with it each group's extreme slopes."""
    (i, j, k), (di, dj, dk) = variables, changes
    G, rise, fall = state[GRADIENT], state[RISE], state[FALL]
    if dk != 0:
        for v in range(np.uint64(len(G))):
            G[v] += dk * Q[k, v]
    for group in range(3):
        least, greatest = BLOCKED, -BLOCKED
        for v in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):
            G[v] = slope = G[v] + (di * Q[i, v] + dj * Q[j, v])
            least, greatest = smaller(least, slope + rise[v]), larger(greatest, slope + fall[v])
        extremes[group, 0], extremes[group, 1] = least, greatest


# More than two views: moves round a cycle of views.
#
# The views and one more node, the ground, form a graph. An arc from one view to another raises an
# example's beta in the first and lowers it in the second. An arc to the ground raises an alpha of
# its view, and an arc from the ground lowers one. So a cycle raises one coefficient of each of its
# views and lowers one, which keeps every equality true.
#
# Here `state` holds each view's alphas and then each view's betas. `K` holds the views' Gram
# matrices. The first `n_labeled` of its rows carry the alphas and the last ones the betas, and the
# two ranges may overlap. The ground has the number after the last view's.


@compiled
def update_arcs(state: np.ndarray, n_labeled: int, is_stale: np.ndarray, arcs: np.ndarray) -> None:
    """Set `arcs[a, b]` to the least slope of any arc from a to b, if either view is stale."""
    G, rise, fall = state[GRADIENT], state[RISE], state[FALL]
    ground = n_views = len(is_stale)
    n_agreeing = len(G) // n_views - n_labeled
    for a in range(n_views):
        if is_stale[a]:
            out, back = BLOCKED, BLOCKED
            for v in range(np.uint64(a * n_labeled), np.uint64((a + 1) * n_labeled)):
                out, back = smaller(out, G[v] + rise[v]), smaller(back, -G[v] - fall[v])
            arcs[a, ground], arcs[ground, a] = out, back
        for b in range(a):
            if is_stale[a] or is_stale[b]:
                first_of_a = np.uint64(n_views * n_labeled + a * n_agreeing)
                first_of_b = np.uint64(n_views * n_labeled + b * n_agreeing)
                out, back = BLOCKED, BLOCKED
                for j in range(np.uint64(n_agreeing)):
                    of_a, of_b = first_of_a + j, first_of_b + j
                    out = smaller(out, G[of_a] - G[of_b] + rise[of_a] - fall[of_b])
                    back = smaller(back, G[of_b] - G[of_a] + rise[of_b] - fall[of_a])
                arcs[a, b], arcs[b, a] = out, back


@compiled
def steepest_cycle(
    arcs: np.ndarray, walks: np.ndarray, successors: np.ndarray, cycle: np.ndarray
) -> int:
    """Put the nodes of the cycle of least mean slope in `cycle`, and return their number.

    This is Karp's algorithm. It returns 0 if no cycle descends. `walks[s, a]` becomes the least
    slope of a walk of s arcs from node a, and `successors[s, a]` the second node of that walk.
    """
    n_nodes = len(arcs)
    for a in range(n_nodes):
        walks[0, a] = 0.0
    for s in range(1, n_nodes + 1):
        for a in range(n_nodes):
            least, successor = np.inf, a
            for b in range(n_nodes):
                slope = arcs[a, b] + walks[s - 1, b]
                if slope < least:
                    least, successor = slope, b
            walks[s, a], successors[s, a] = least, successor

    least_mean, node = 0.0, -1
    for a in range(n_nodes):
        mean = -np.inf
        for s in range(n_nodes):
            mean = larger(mean, (walks[n_nodes, a] - walks[s, a]) / (n_nodes - s))
        if walks[n_nodes, a] < BLOCKED / 2 and mean < least_mean:
            least_mean, node = mean, a
    if node < 0:
        return 0

    # That node's longest walk must visit some node twice, and the part in between is the cycle.
    for n_visited in range(n_nodes + 1):
        for first in range(n_visited):
            if cycle[first] == node:
                for p in range(first, n_visited):
                    cycle[p - first] = cycle[p]
                return n_visited - first
        cycle[n_visited] = node
        node = successors[n_nodes - n_visited, node]
    return 0


@compiled
def take_cycle_moves(
    K: np.ndarray, diagonals: np.ndarray, state: np.ndarray, n_labeled: int, n_moves: int
) -> tuple[int, float]:
    """Take up to `n_moves` moves. Returns how many were taken, and the objective's decrease."""
    n_views, n_rows = diagonals.shape
    ground, n_nodes = n_views, n_views + 1
    G, rise, fall = state[GRADIENT], state[RISE], state[FALL]
    n_agreeing = len(G) // n_views - n_labeled
    first_agreeing = n_rows - n_agreeing
    least_curvature = LEAST_CURVATURE * diagonals.max() + TINY

    arcs, is_stale = np.full((n_nodes, n_nodes), BLOCKED), np.full(n_views, True)
    walks = np.empty((n_nodes + 1, n_nodes))
    successors, cycle = np.empty((n_nodes + 1, n_nodes), np.int64), np.empty(n_nodes, np.int64)
    # For each view of the cycle, the variables that it raises and lowers, and their rows of K.
    raised, lowered = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    raised_row, lowered_row = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    merits, curvatures = np.empty(n_rows), np.empty(n_rows)

    gained = 0.0
    for taken in range(n_moves):
        update_arcs(state, n_labeled, is_stale, arcs)
        size = steepest_cycle(arcs, walks, successors, cycle)
        if size < 2:
            return taken, gained

        # Every arc gets its steepest example, except the flattest arc. That comes last, and gets
        # the example with which the whole move gains most.
        flattest, flattest_slope = 0, -np.inf
        for p in range(size):
            slope = arcs[cycle[p], cycle[(p + 1) % size]]
            if slope > flattest_slope:
                flattest, flattest_slope = p, slope
        descent = curvature = 0.0
        for p in range(1, size + 1):
            a, b = cycle[(flattest + p) % size], cycle[(flattest + p + 1) % size]
            if a == ground or b == ground:
                count, first_row, first_variable = n_labeled, 0, 0
            else:
                count, first_row, first_variable = n_agreeing, first_agreeing, n_views * n_labeled
            first_of_a, first_of_b = first_variable + a * count, first_variable + b * count
            examples, row = range(np.uint64(count)), np.uint64(first_row)

            for j in examples:
                merits[j] = descent
            if a != ground:
                for j in examples:
                    merits[j] -= G[np.uint64(first_of_a) + j] + rise[np.uint64(first_of_a) + j]
            if b != ground:
                for j in examples:
                    merits[j] += G[np.uint64(first_of_b) + j] + fall[np.uint64(first_of_b) + j]
            if p == size:
                for j in examples:
                    curvatures[j] = curvature
                for k, i in ((a, lowered_row[a]), (b, raised_row[b])):
                    if k != ground:
                        own = diagonals[k, i]
                        for j in examples:
                            curvatures[j] += own + diagonals[k, row + j] - 2 * K[k, i, row + j]
                for j in examples:
                    merits[j] *= abs(merits[j]) / larger(curvatures[j], least_curvature)
            chosen = _position_of_largest(merits, count)

            raised[a], lowered[b] = first_of_a + chosen, first_of_b + chosen
            raised_row[a] = lowered_row[b] = first_row + chosen
            if a != ground:
                descent -= G[raised[a]] + rise[raised[a]]
            if b != ground:
                descent += G[lowered[b]] + fall[lowered[b]]
            if p == size:
                curvature = larger(curvatures[chosen], least_curvature)
            elif p > 1 and a != ground:
                up, down = raised_row[a], lowered_row[a]
                curvature += diagonals[a, up] + diagonals[a, down] - 2 * K[a, up, down]
        if not descent > 0:
            return taken, gained

        for k in range(n_views):
            is_stale[k] = False
        length = OVERSHOOT * descent / curvature
        for p in range(size):
            k = cycle[p]
            if k != ground:
                is_stale[k] = True
                for v, direction in ((raised[k], 1.0), (lowered[k], -1.0)):
                    length = smaller(length, abs(_stop_of(state, v, direction) - state[X, v]))
        for k in range(n_views):
            if is_stale[k]:
                for v, i, direction in (
                    (raised[k], raised_row[k], 1.0),
                    (lowered[k], lowered_row[k], -1.0),
                ):
                    add_row(K, k, i, _shift(state, v, direction, length), n_labeled, G)
        gained += length * (descent - length * curvature / 2)
    return n_moves, gained


@compiled
def add_row(K: np.ndarray, k: int, i: int, change: float, n_labeled: int, G: np.ndarray) -> None:
    """Bring the gradient G up to date with a change in view k's coefficient on row i."""
    n_views, n_rows, _ = K.shape
    n_agreeing = len(G) // n_views - n_labeled
    first_alpha = np.uint64(k * n_labeled)
    for j in range(np.uint64(n_labeled)):
        G[first_alpha + j] += change * K[k, i, j]
    first_beta = np.uint64(n_views * n_labeled + k * n_agreeing)
    first_agreeing = np.uint64(n_rows - n_agreeing)
    for j in range(np.uint64(n_agreeing)):
        G[first_beta + j] += change * K[k, i, first_agreeing + j]


@compiled
def _position_of_largest(values: np.ndarray, count: int) -> int:
    largest, position = -np.inf, 0
    for j in range(np.uint64(count)):
        largest = larger(largest, values[j])
    for j in range(np.uint64(count)):
        position = max(position, int(np.int64(j)) if values[j] == largest else 0)
    return position
