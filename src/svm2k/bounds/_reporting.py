"""All the bounds that apply to one fitted model, the best first."""

import warnings
from collections.abc import Hashable

import numpy as np
from numpy.typing import ArrayLike

from svm2k._estimators.refit import Refitter
from svm2k._estimators.svm2k import SVM2K
from svm2k._estimators.svm2k_cv import SVM2KCV
from svm2k._utils.checks import positive_integer
from svm2k._utils.progress import progress
from svm2k.bounds import _notes, _two_views
from svm2k.bounds._checks import Seed, Views, check_delta
from svm2k.bounds._deployed import Deployed, checked_codes, predicted_codes, read_spare
from svm2k.bounds._deployed_proxies import cluster_bound, hold_out_bound, hold_out_proxy
from svm2k.bounds._display import Report
from svm2k.bounds._models import TrainingRows
from svm2k.bounds._sampling import sampling_violations

# On whole Gram matrices the paper's bounds take cubic time: most of a minute at this size.
_MOST_EXACT_ROWS = 2000
_TOO_MANY_ROWS = (
    f"The paper's bounds and the PAC-Bayes bounds are left out: above {_MOST_EXACT_ROWS:,} rows, "
    "exact kernels would take them many minutes. To get them, fit with a `rank` or on fewer rows, "
    "or call them on the matrices of view_kernels."
)


def report(
    model: SVM2K | SVM2KCV,
    X: Views,
    y: ArrayLike,
    *,
    spare: Views | None = None,
    delta: float = 0.05,
    positive_class: Hashable = None,
    n_draws: int = 400,
    random_state: Seed = 0,
) -> Report:
    """Bound the error of a fitted model.

    The result displays as a table, with the smallest valid bound first. It marks each bound whose
    assumptions the model's settings break, and lists the assumptions that it cannot check. Every
    model gets the two proxy bounds of :func:`transductive_proxy_bound`, for which the model is
    fitted once more on some of the labels. An ``SVM2K`` on two views that no row lacks also gets
    the paper's bounds and their repairs. With exact kernels these are computed for up to 2,000
    rows, and with linear or low-rank views for any number. See :ref:`ch-bounds-in-practice`.

    Every bound assumes that the rows to label were drawn at random. If a permutation test finds
    that the labeled and the unlabeled rows differ, no bound is valid. If the spare and the training
    rows differ, no bound on new rows is. Under random sampling this happens to at most 1% of
    reports. :ref:`sec-practice-sampling` says what the test cannot see.

    Parameters
    ----------
    model : SVM2K or SVM2KCV
        A model that was fitted with some unlabeled rows. Parameters that were changed after the fit
        are ignored.
    X, y
        What it was fitted on, in the same order.
    spare : like ``X``, optional
        Unlabeled rows that the fit never saw. With them the proxy bounds also cover new rows.
    delta : float, default=0.05
        The probability of failure of each bound.
    positive_class : label, optional
        With three or more classes the bounds are about ``predict``. Name a class of a two-view
        ``SVM2K`` to bound its problem against the rest instead.
    n_draws : int, default=400
        The number of draws of the Rademacher signs.
    random_state : int, numpy.random.Generator or None, default=0
        Seeds the random signs, the choice of the held-out labels and the permutation test. The
        probability of failure includes this randomness, so the guarantee is lost if you try several
        seeds and keep the best.

    Returns
    -------
    Report
    """
    delta, n_draws = check_delta(delta), positive_integer("n_draws", n_draws)
    codes, rng = checked_codes(model, X, y), np.random.default_rng(random_state)
    as_fitted, is_binary = model._unfitted_copy(), len(model.classes_) == 2
    training = Refitter(as_fitted, X)
    has_two_complete_views = len(training.parts) == 2 and training.present.all()
    is_the_papers_model = isinstance(model, SVM2K) and is_binary and has_two_complete_views
    rows, notes, against_rest = None, [], None
    if is_the_papers_model or positive_class is not None:
        rows = TrainingRows(model, X, positive_class)
        if not is_binary:
            against_rest = rows.positive
            codes = np.where(codes < 0, -1, codes == against_rest)
            notes.append(f"The bounds are about {positive_class!r} against the rest, not predict.")
        if not rows.is_thin and len(codes) > _MOST_EXACT_ROWS:
            warnings.warn(_TOO_MANY_ROWS, stacklevel=2)
            notes.append(_TOO_MANY_ROWS)
            rows = None
    else:
        notes.append(_notes.OTHER_MODELS)
    if as_fitted.class_weight is not None:
        notes.append("The model has class weights, but the bounds count every error alike.")

    name = "predict" if rows is None and against_rest is None else "sign(f1 + f2)"
    deployed = Deployed(name, training, codes, predicted_codes(model, X, against_rest))
    unseen = None if spare is None else read_spare(model, X, spare, against_rest)

    n_steps = 2 + (1 if rows is None else _two_views.N_STEPS) + (0 if unseen is None else 2)
    with progress("bounds", n_steps) as bar:
        if rows is None:
            by_clusters = cluster_bound(deployed, None, delta, rng)
            own = Report({by_clusters.name: by_clusters}, {}, {}, ())
            bar.update()
        else:
            signs = 2.0 * codes[deployed.labeled] - 1
            # The signs have a stream of their own, so that `n_draws` changes no other draw.
            [own_rng] = rng.spawn(1)
            own = _two_views.two_view_report(
                rows, model, signs, delta, n_draws, own_rng, bar.update
            )
            if any(view.map_rows == "auto" for view in rows.views):
                # The model's own features depend on which rows are labeled, so cluster label-free
                # ones.
                by_clusters = cluster_bound(deployed, None, delta, rng)
                own.bounds[by_clusters.name] = by_clusters
                del own.violations[by_clusters.name]
        proxies = [hold_out_proxy(deployed, None, rng)]
        found = [*own.bounds.values(), hold_out_bound(deployed, None, proxies[0], delta)]
        bar.update()
        if unseen is not None:
            found.append(cluster_bound(deployed, unseen, delta, rng))
            proxies.append(hold_out_proxy(deployed, unseen, rng))
            found.append(hold_out_bound(deployed, unseen, proxies[1], delta))
            bar.update(2)
        violations = own.violations | sampling_violations(found, deployed, proxies[0], unseen, rng)
        bar.update()

    for failure in dict.fromkeys(proxy.failure for proxy in proxies if proxy.failure):
        notes.append(f"The hold-out proxy is a constant, so its bound is loose; {failure}")
        warnings.warn(notes[-1], stacklevel=2)

    on_the_error = [bound for bound in found if bound.proved and bound.quantity == "error"]
    valid = [bound for bound in on_the_error if bound.name not in violations]
    best = min(valid, key=lambda bound: bound.value, default=None)
    in_order = found if best is None else [best, *found]
    return Report(
        {bound.name: bound for bound in in_order},
        violations,
        own.complexity,
        (_notes.headline(best, len(valid), delta), *notes, *own.notes, *_notes.UNCHECKED),
    )
