"""Time the batched solver for R-hat against cvxpy, at the paper's size and on the real features.

Times are processor seconds on one thread. cvxpy gets its best chance: the quickest of the primal
and the dual under Clarabel and SCS, tolerances just tight enough for 1%, and no charge for building
the model. It is timed on a few draws, and scaled to 200. Takes about three minutes.
"""

import itertools
import time
import warnings

import numpy as np
import pandas as pd
from cvxpy import SolverError
from svm2k import SVM2K
from svm2k.bounds import Complexity, rademacher_complexity
from svm2k.bounds._models import TrainingRows
from svm2k.bounds._rademacher import primal_model
from svm2k.experiment import Settings, draw_labeled
from svm2k.experiment._protocol import make_model
from svm2k.images import load_task
from svm2k_book import save_benchmark, sized
from svm2k_book.cone_dual import dual_model
from threadpoolctl import threadpool_limits

N_DRAWS = sized(200, 5)
EVERY_NTH_ROW = sized(1, 15)
GAP = 0.01
TIMED_DRAWS = sized(5, 1)
SECONDS_FOR_MORE_DRAWS = 10
BACK_ENDS = {
    "SCS": [{"eps_abs": eps, "eps_rel": eps} for eps in (1e-2, 1e-3, 1e-4)],
    "CLARABEL": [
        {"tol_gap_rel": GAP, "tol_gap_abs": 1e-8, "tol_feas": eps} for eps in (1e-2, 1e-4)
    ],
}
TIME_LIMITS = {"SCS": "time_limit_secs", "CLARABEL": "time_limit"}


def time_ours(arguments: tuple, sigma: np.ndarray) -> tuple[float, Complexity]:
    times = []
    for _ in range(5):
        start = time.process_time()
        result = rademacher_complexity(*arguments, sigma=sigma, tol=GAP)
        times.append(time.process_time() - start)
    return float(np.median(times)), result


def time_setup(model: tuple, options: dict, sigma: np.ndarray, ours: Complexity) -> float | None:
    """Seconds a draw, or None if cvxpy fails or is over 1% outside the certified bracket."""
    problem, parameter = model
    times: list[float] = []
    for draw in range(TIMED_DRAWS):
        parameter.value = sigma[draw]
        if draw == 0:
            problem.get_problem_data(options["solver"])  # builds the model and caches it
        start = time.process_time()
        try:
            value = problem.solve(**options) / sigma.shape[1]
        except SolverError:
            return None
        times.append(time.process_time() - start)
        if not (1 - GAP) * ours.draws_lower[draw] <= value <= (1 + GAP) * ours.draws_upper[draw]:
            return None
        if sum(times) > SECONDS_FOR_MORE_DRAWS:
            break
    return float(np.mean(times))


def time_cvxpy(arguments: tuple, sigma: np.ndarray, ours: Complexity) -> tuple[float, str]:
    K1, K2, m, radius, limit = arguments
    best = (np.inf, "")
    forms = {"dual": dual_model, "primal": primal_model}
    for solver, (form, build) in itertools.product(BACK_ENDS, forms.items()):
        for tolerances in BACK_ENDS[solver]:
            options = {"solver": solver, **tolerances, TIME_LIMITS[solver]: min(4 * best[0], 120)}
            if solver == "CLARABEL":
                options["max_threads"] = 1
            model = build((K1, K2), m, np.full(2, radius), limit)
            seconds = time_setup(model, options, sigma, ours)
            print(f"  {form} {solver} {tolerances}: {seconds}", flush=True)
            if seconds is not None:
                best = min(best, (seconds, f"{form}, {solver}"))
                break
    return N_DRAWS * best[0], best[1]


def main() -> None:
    task, settings = load_task("faces"), Settings()
    *views, truth = (part[::EVERY_NTH_ROW] for part in (*task.views, task.y))
    y = np.where(draw_labeled(truth, settings.labeled_fraction, 0), truth, np.nan)
    models = {
        f"rank {settings.rank}": make_model(settings),
        "full-rank RBF": SVM2K(C=settings.C, C_eta=0.01, class_weight="balanced"),
    }
    results = []
    for kernels, model in models.items():
        rows = TrainingRows(model.fit(views, y), views)
        sigma = np.random.default_rng(0).choice([-1.0, 1.0], (N_DRAWS, rows.n_labeled))
        for name, limit in {"observed": rows.observed, "tight": rows.observed / 10}.items():
            arguments = (*map(rows.matrix, range(2)), rows.n_labeled, rows.norms.max(), limit)
            seconds, ours = time_ours(arguments, sigma)
            cvxpy_seconds, setup = time_cvxpy(arguments, sigma, ours)
            results.append(
                {
                    "kernels": kernels,
                    "limit": name,
                    "slack_share": ours.slack.mean(),
                    "widest_gap": np.max(1 - ours.draws_lower / ours.draws_upper),
                    "seconds": seconds,
                    "cvxpy_seconds": cvxpy_seconds,
                    "cvxpy_setup": setup,
                    "speed_up": cvxpy_seconds / seconds,
                }
            )
            print(results[-1], flush=True)
    sizes = {"n_labeled": rows.n_labeled, "n_rows": len(y), "n_draws": N_DRAWS}
    save_benchmark("rademacher_speed", pd.DataFrame(results), **sizes)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Solution may be inaccurate")
    with threadpool_limits(1):
        main()
