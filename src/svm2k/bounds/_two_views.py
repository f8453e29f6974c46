"""The paper's bounds and their repairs, for one binary problem of a model with two views."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from svm2k._utils.checks import per_view
from svm2k.bounds._checks import Array
from svm2k.bounds._clusters import cluster_proxies
from svm2k.bounds._disagreement import repaired_D
from svm2k.bounds._display import Report
from svm2k.bounds._generalization import coregularized_bound, margin_bound
from svm2k.bounds._grams import Grams, nearest_kernel
from svm2k.bounds._models import TrainingRows
from svm2k.bounds._pac_bayes import pac_bayes_bound, transductive_pac_bayes_bound
from svm2k.bounds._printed import printed_D, printed_D_hat, printed_theorem_1
from svm2k.bounds._proxy import ProxyCounts, bound_on_unlabeled_rows
from svm2k.bounds._rademacher import rademacher_complexity
from svm2k.bounds._results import Bound

Result = TypeVar("Result")

N_STEPS = 7
_INDEFINITE = (
    "a kernel matrix has negative eigenvalues, which the fit's quick test missed. They are set to "
    "zero for these figures; do the same, and fit again."
)


def two_view_report(
    rows: TrainingRows,
    params: dict[str, Any],
    signs: Array,
    delta: float,
    n_draws: int,
    rng: np.random.Generator,
    step: Callable[[], object],
) -> Report:
    """`signs` are the labels, and `step` is called as each of the `N_STEPS` long steps ends."""

    def counted(result: Result) -> Result:
        step()
        return result

    m, radius = rows.n_labeled, float(rows.norms.max())
    xi = np.maximum(1 - signs * rows.scores[:, :m], 0)

    grams, is_kernel = _definite_grams(rows)
    sample = (*grams, m)
    observed = rows.observed
    D_hat = printed_D_hat(*sample, radius=radius, observed=observed, delta=delta)
    sigma = rng.choice([-1, 1], (n_draws, m))
    complexity = {
        name: counted(rademacher_complexity(*sample, radius, limit, sigma))
        for name, limit in {"printed": D_hat.value, "observed": observed}.items()
    }
    found = [
        printed_D(*sample, radius=radius, observed=observed, delta=delta),
        D_hat,
        printed_theorem_1(xi, complexity=complexity["printed"].value, delta=delta),
    ]
    is_bounded = _has_unit_kernels(params)
    if is_bounded:
        found.append(
            repaired_D(*sample, kernel_max=1.0, radius=radius, observed=observed, delta=delta)
        )

    functions = (*grams, signs, rows.scores, rows.norms)
    on_new_rows = [
        counted(margin_bound(*functions, delta=delta, n_draws=n_draws, random_state=rng)),
        counted(coregularized_bound(*functions, delta=delta)),
        counted(pac_bayes_bound(*functions, delta=delta)),
    ]
    predictions = np.sign(rows.scores[:, m:].sum(axis=0))
    proxies, prior = counted(cluster_proxies(*grams))
    counts = ProxyCounts.of(proxies, signs, predictions)
    on_these_rows = [
        counted(transductive_pac_bayes_bound(*functions, delta=delta)),
        bound_on_unlabeled_rows("cluster proxy bound", "sign(f1 + f2)", counts, delta * prior),
    ]
    found += [*on_new_rows, *on_these_rows]

    violations = _violations(params, on_new_rows, on_these_rows)
    if not is_kernel:
        proved = (bound.name for bound in found if bound.proved)
        violations |= dict.fromkeys(proved, _INDEFINITE)
    notes = tuple(_scope(params, is_bounded))
    return Report({bound.name: bound for bound in found}, violations, complexity, notes)


def _definite_grams(rows: TrainingRows) -> tuple[Grams, bool]:
    """The checked Gram matrices; or if one is indefinite, the nearest kernels, and False."""
    try:
        return rows.grams, True
    except ValueError:
        return (nearest_kernel(rows.matrix(0)), nearest_kernel(rows.matrix(1))), False


def _views(params: dict[str, Any]) -> list[tuple[Any, ...]]:
    names = "kernel", "gamma", "rank", "scaling", "preprocess"
    return list(zip(*(per_view(name, params[name]) for name in names), strict=True))


def _has_unit_kernels(params: dict[str, Any]) -> bool:
    """Tell whether k(x, x) <= 1 for every possible row."""
    return all(
        kernel in ("rbf", "chi2") if rank is None else params["normalize"]
        for kernel, _, rank, *_ in _views(params)
    )


def _violations(
    params: dict[str, Any], on_new_rows: list[Bound], on_these_rows: list[Bound]
) -> dict[str, str]:
    learned = set()
    for kernel, gamma, rank, scaling, preprocess in _views(params):
        if gamma == "scale" and kernel in ("rbf", "poly", "chi2"):
            learned.add("gamma")
        if rank is not None:
            learned.add("the low-rank map")
        if scaling not in (None, "none"):
            learned.add("the scaling")
        if preprocess not in (None, "passthrough"):
            learned.add("the preprocessing")
    if not learned:
        return {}
    cause = f"the model learned {' and '.join(sorted(learned))} from"
    if params["map_rows"] == "all":
        broken, reason = on_new_rows, "the labeled rows too. Fit with map_rows='unlabeled'."
    else:
        broken = on_these_rows
        reason = "the unlabeled rows only, which depends on the split. Fit with map_rows='all'."
    violations = {bound.name: f"{cause} {reason}" for bound in broken}
    if _has_unit_kernels(params):
        violations["repaired D"] = f"{cause} the rows that measure D. It needs a fixed kernel."
    return violations


def _scope(params: dict[str, Any], is_bounded: bool) -> list[str]:
    """Say what the bounds cover where the model is not the paper's."""
    notes = ["The errors are those of sign(f1 + f2), not of the vote or of one view alone."]
    agreement, epsilon = params["agreement"], params["epsilon"]
    if agreement != "unlabeled" or epsilon > 0:
        notes.append(
            f"The model has agreement={agreement!r} and epsilon={epsilon:g}. The valid "
            "bounds hold for any fit; disagreement is still |f1 - f2| on the unlabeled rows."
        )
    if not is_bounded:
        notes.append(
            "The repaired D is left out, as no bound on the kernels is known. If you know one, "
            "call repaired_D with kernel_max."
        )
    return notes
