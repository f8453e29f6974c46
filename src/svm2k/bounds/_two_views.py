"""The paper's bounds and their repairs, for one binary problem of a model with two views."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from svm2k._estimators.svm2k import SVM2K
from svm2k._views.view import View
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
    model: SVM2K,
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
    is_bounded = all(view.is_bounded for view in rows.views)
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

    violations = _violations(model, rows.views, on_new_rows, on_these_rows)
    if not is_kernel:
        proved = (bound.name for bound in found if bound.proved)
        violations |= dict.fromkeys(proved, _INDEFINITE)
    notes = tuple(_scope(model._unfitted_copy(), is_bounded))
    if len(model.classes_) == 2 and model.thresholds_.any():
        notes += ("Here f1 and f2 are the views' scores less the model's threshold.",)
    return Report({bound.name: bound for bound in found}, violations, complexity, notes)


def _definite_grams(rows: TrainingRows) -> tuple[Grams, bool]:
    """The checked Gram matrices; or if one is indefinite, the nearest kernels, and False."""
    try:
        return rows.grams, True
    except ValueError:
        return (nearest_kernel(rows.matrix(0)), nearest_kernel(rows.matrix(1))), False


def _violations(
    model: SVM2K, views: list[View], on_new_rows: list[Bound], on_these_rows: list[Bound]
) -> dict[str, str]:
    """The bounds that are invalid because of how the features were learned, with the reasons."""
    learned = {part for view in views for part in view.learned_parts}
    if any(transformer is not None for transformer in model.preprocess_):
        learned.add("the preprocessing")
    if not learned:
        return {}
    cause = f"the model learned {' and '.join(sorted(learned))} from"
    map_rows = {view.map_rows for view in views}
    violations = {"repaired D": f"{cause} the rows that measure D. It needs a fixed kernel."}
    if map_rows != {"unlabeled"}:
        reason = f"{cause} the labeled rows too. Fit with map_rows='unlabeled'."
        violations |= {bound.name: reason for bound in on_new_rows}
    if map_rows != {"all"}:
        source = "rows that it sampled, or screened for outliers, by which are labeled"
        if map_rows == {"unlabeled"}:
            source = "the unlabeled rows only"
        reason = f"{cause} {source}, which depends on the split. Fit with map_rows='all'."
        violations |= {bound.name: reason for bound in on_these_rows}
    if not all(view.is_bounded for view in views):
        del violations["repaired D"]  # The report leaves it out.
    return violations


def _scope(model: SVM2K, is_bounded: bool) -> list[str]:
    """Say what the bounds cover where the model is not the paper's."""
    notes = ["The errors are those of sign(f1 + f2), not of the vote or of one view alone."]
    agreement, epsilon = model.agreement, model.epsilon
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
