"""Which solver suits a problem, and the form of Gram matrix that it wants."""

from collections.abc import Callable, Sequence
from functools import partial

from svm2k._utils.advice import warn
from svm2k._utils.memory import USE_A_RANK
from svm2k._views.grams import FactorGram, Gram, whole
from svm2k.problem import Problem, Solution
from svm2k.solvers._interior_point import check_interior_point_memory, solve_interior_point
from svm2k.solvers._reference import check_cvxpy_memory, solve_primal
from svm2k.solvers._smo import solve_from, starting_points
from svm2k.solvers._smo_many_views import check_many_view_memory
from svm2k.solvers._stopping import Progress

Solve = Callable[[Progress | None], Solution]

SOLVER_NAMES = ("auto", "smo", "interior-point", "cvxpy")
# A Newton step costs rows x columns^2 and a fit takes about twenty, while SMO's time depends
# little on the columns. So the interior-point method gets the problems with few columns: under
# _ALWAYS_NARROW, or under a share of the rows up to the width at which its matrix takes 200 MB.
_ALWAYS_NARROW = 300
_NARROW_SHARE = 1 / 3
_NEVER_NARROW = 5000
# Zeros make SMO quicker, but not a Newton step.
_NEVER_NARROW_IF_SPARSE = 1200
# Gram matrices of up to 2 MB are always held, and those above 290 MB never.
_ALWAYS_WHOLE = 500
_NEVER_WHOLE = 6000
# Memory does not limit SMO on two views, so a fit beyond this size is announced.
_MANY_ROWS = 100_000


def choose_solver(
    requested: str,
    n_rows: int,
    n_used: int,
    widths: list[int | None],
    is_coupled: bool = True,
    is_sparse: bool = False,
) -> str:
    """Name the solver, and refuse a problem that it cannot hold.

    `n_used` counts the rows that carry a multiplier; a width is None for a view with no explicit
    features. `is_coupled` is False if no row asks the views to agree, and `is_sparse` says
    that the widest view is a sparse matrix.
    """
    solver, many_agree = requested, len(widths) > 2 and is_coupled
    if requested == "auto" and None in widths:
        solver = "smo"
    elif requested == "auto":
        width = sum(filter(None, widths))
        widest = _NEVER_NARROW_IF_SPARSE if is_sparse else _NEVER_NARROW
        narrow = min(max(_ALWAYS_NARROW, _NARROW_SHARE * n_used), widest)
        # With many views a Newton step can go through the Gram matrices, which limits its cost,
        # and SMO crawls if linear views are badly scaled.
        solver = "interior-point" if width < (_NEVER_NARROW if many_agree else narrow) else "smo"
    if solver == "smo" and many_agree:
        check_many_view_memory(n_rows, n_used, len(widths))
    elif solver == "smo" and n_used > _MANY_ROWS and None in widths:
        warn(
            f"An exact kernel on {n_used:,} rows takes minutes or hours, because the time grows "
            f"with the square of the rows. {USE_A_RANK}",
            stacklevel=3,
        )
    elif solver == "interior-point":
        check_interior_point_memory(n_rows, n_used, widths)
    elif solver == "cvxpy":
        check_cvxpy_memory(n_rows, sum(n_rows * (width or n_rows) for width in widths))
    return solver


def is_worth_holding(n_rows: int, n_used: int) -> bool:
    """Whether to compute a Gram matrix once and whole, and not entry by entry as it is needed."""
    return n_rows <= min(_NEVER_WHOLE, max(_ALWAYS_WHOLE, 2 * n_used))


def in_preferred_form(gram: Gram, solver: str, hold_whole: bool, n_views: int = 2) -> Gram:
    """Convert a Gram matrix to the form that the solver works on, once for several solves."""
    if solver == "smo":
        return whole(gram) if hold_whole else gram
    if solver == "interior-point" and n_views > 2:
        # With so many views the solver may work on the Gram matrices themselves.
        return whole(gram) if hold_whole and not isinstance(gram, FactorGram) else gram
    return FactorGram(gram.factor())


def prepare_solves(
    problems: Sequence[Problem],
    solver: str,
    tol: float,
    max_iter: int | None,
    starts: Sequence[Solution | None],
) -> list[Solve]:
    """A call of this solver for each problem. They share their Gram matrices.

    SMO finds the starting points of them all here, from `starts` or by solving small problems.
    """
    if solver == "smo":
        points = starting_points(problems, starts, max_iter)
        return [partial(solve_from, point, tol, max_iter) for point in points]

    def solve(problem: Problem, callback: Progress | None) -> Solution:
        if solver == "interior-point":
            return solve_interior_point(problem, tol=tol, max_iter=max_iter, callback=callback)
        return solve_primal(problem, tol=tol, max_iter=max_iter)

    return [partial(solve, problem) for problem in problems]
