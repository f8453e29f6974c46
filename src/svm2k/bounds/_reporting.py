"""All the bounds that apply to one fitted model, the best first."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from svm2k._data.labels import read_labels
from svm2k._estimators.refit import Refitter
from svm2k._estimators.svm2k import SVM2K
from svm2k._estimators.svm2k_cv import SVM2KCV
from svm2k._utils.checks import positive_integer
from svm2k._utils.progress import progress
from svm2k.bounds import _two_views
from svm2k.bounds._checks import Seed, check_delta
from svm2k.bounds._deployed import Deployed, Spare, cluster_bound, hold_out_bound
from svm2k.bounds._display import Report
from svm2k.bounds._models import TrainingRows, labeled_first, training_scores
from svm2k.bounds._results import Bound

# On whole Gram matrices the paper's bounds take cubic time: most of a minute at this size.
_MOST_EXACT_ROWS = 2000
_TOO_MANY_ROWS = (
    f"The paper's bounds and the PAC-Bayes bounds are left out: above {_MOST_EXACT_ROWS:,} rows, "
    "exact kernels would take them many minutes. To get them, fit with a `rank` or on fewer rows, "
    "or call them on the matrices of view_kernels."
)
_OTHER_MODELS = (
    "The paper's bounds and the PAC-Bayes bounds are proved for two views that every row has, and "
    "one SVM2K. With three classes or more they need positive_class=. Proxy bounds hold for any "
    "classifier."
)
_UNSEEN = (
    "The report cannot see how the labeled rows were chosen. It assumes a uniformly random "
    "subset that shows every class; a fixed number for each class is not one. The bounds about "
    "new rows also need all rows to be independent draws from the same source as the new ones.",
    "It cannot see what was done before the model: scaling, a codebook, a precomputed or custom "
    "kernel. For the error on new rows that must have used neither the labeled nor the spare "
    "rows, and for D no training row. For the error on the unlabeled rows it may have used all "
    "rows, but neither their labels nor which are labeled.",
    "It cannot see tuning outside the model; what SVM2KCV chooses itself is accounted for. C and "
    "C_eta may have been chosen on these labels, except for the hold-out proxy. The kernel, gamma "
    "and rank must not have been.",
)


def report(
    model: SVM2K | SVM2KCV,
    X: Any,
    y: ArrayLike,
    *,
    spare: Any = None,
    delta: float = 0.05,
    positive_class: Any = None,
    n_draws: int = 400,
    random_state: Seed = 0,
) -> Report:
    """Bound the error of a fitted model.

    The result displays as a table, with the smallest valid bound first. It marks each bound whose
    assumptions the model's settings break, and lists the assumptions that it cannot check. Every
    model gets the two proxy bounds, for which it is fitted once more on some of the labels. An
    ``SVM2K`` on two complete views also gets the paper's bounds and their repairs: up to 2,000 rows
    with exact kernels, and at any size with linear or low-rank views. See
    :ref:`ch-bounds-in-practice`.

    Parameters
    ----------
    model : SVM2K or SVM2KCV
        A model that was fitted with some unlabeled rows. It is judged as it was fitted, whatever
        parameters have been set since.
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
        Seeds the draws and the hold-out, over which the probability is also taken. Trying
        several seeds and keeping the best voids the guarantee.

    Returns
    -------
    Report
    """
    delta, n_draws = check_delta(delta), positive_integer("n_draws", n_draws)
    codes, rng = _checked_codes(model, X, y), np.random.default_rng(random_state)
    params, is_binary = model.fitted_params_, len(model.classes_) == 2
    training = Refitter.of(type(model), params, X)
    is_papers = isinstance(model, SVM2K) and len(training.parts) == 2 and training.present.all()
    rows, notes, against_rest = None, [], None
    if (is_papers and is_binary) or positive_class is not None:
        rows = TrainingRows(model, X, positive_class)
        if not is_binary:
            against_rest = rows.positive
            codes = np.where(codes < 0, -1, codes == against_rest)
            notes.append(f"The bounds are about {positive_class!r} against the rest, not predict.")
        if not rows.is_thin and len(codes) > _MOST_EXACT_ROWS:
            warnings.warn(_TOO_MANY_ROWS, stacklevel=2)
            rows, notes = None, [*notes, _TOO_MANY_ROWS]
    else:
        notes.append(_OTHER_MODELS)
    if params["class_weight"] is not None:
        notes.append("The model has class weights, but the bounds count every error alike.")

    name = "predict" if rows is None and against_rest is None else "sign(f1 + f2)"
    deployed = Deployed(name, training, codes, _decide(model, X, against_rest))
    tasks: list[tuple[Any, Spare | None]] = [(cluster_bound, None)] * (rows is None)
    tasks.append((hold_out_bound, None))
    if spare is not None:
        unseen = _read_spare(model, X, spare, against_rest)
        tasks += [(cluster_bound, unseen), (hold_out_bound, unseen)]
    own = Report({}, {}, {}, ())
    with progress("bounds", len(tasks) + _two_views.N_STEPS * (rows is not None)) as bar:
        if rows is not None:
            signs = 2.0 * codes[deployed.labeled] - 1
            own = _two_views.two_view_report(rows, params, signs, delta, n_draws, rng, bar.update)
        found = list(own.bounds.values())
        for bound, other_rows in tasks:
            found.append(bound(deployed, other_rows, delta, rng))
            bar.update()
    best, headline = _best(found, own.violations, delta)
    bounds = {bound.name: bound for bound in (best, *found)}
    return Report(bounds, own.violations, own.complexity, (headline, *notes, *own.notes, *_UNSEEN))


def _checked_codes(model: Any, X: Any, y: ArrayLike) -> np.ndarray:
    """Each row's index in ``classes_`` or -1, if these are the rows and labels of the fit."""
    if not isinstance(model, SVM2K | SVM2KCV):
        raise TypeError(
            f"The report needs a fitted SVM2K or SVM2KCV; got {type(model).__name__}. From a "
            "pipeline, pass the model inside it and the rows as that model receives them."
        )
    check_is_fitted(model)
    labeled_first(model)
    # A search that was saved in format 1 kept nothing to compare the rows with.
    members = [model] if isinstance(model, SVM2K) else getattr(model, "estimators_", [])[:1]
    for member in members:
        training_scores(member, X)
    labels = read_labels(y, model.fitted_params_["unlabeled"], len(model.labeled_))
    pairs = [(labels.is_labeled, model.labeled_), (labels.classes, model.classes_)]
    pairs += [(labels.signs, member.model_.signs) for member in members]
    if not all(np.array_equal(*pair) for pair in pairs):
        raise ValueError("y is not the labels that the model was fitted on, with the same gaps.")
    codes = np.full(len(model.labeled_), -1)
    codes[labels.is_labeled] = labels.codes
    return codes


def _decide(model: Any, X: Any, against_rest: int | None) -> np.ndarray:
    if against_rest is None:
        return np.searchsorted(model.classes_, model.predict(X))
    return (model.decision_function(X)[:, against_rest] > 0).astype(int)


def _read_spare(model: Any, X: Any, spare: Any, against_rest: int | None) -> Spare:
    def fingerprints(rows: Any) -> pd.Series:
        scores = model.view_decision_function(rows)
        return pd.util.hash_pandas_object(
            pd.DataFrame(scores.reshape(len(scores), -1).round(8)), False
        )

    try:
        new = fingerprints(spare)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`spare` must be rows that the model can predict: {error}") from error
    seen = fingerprints(X)
    # Rows may repeat by nature, but then they repeat among the training rows too.
    share, natural = new.isin(seen).mean(), seen.duplicated(keep=False).mean()
    if share > natural + 3 * np.sqrt((natural + 1 / len(new)) / len(new)):
        raise ValueError(
            f"{share:.0%} of the spare rows are also in X. `spare` must be rows that the fit never "
            "saw: set some unlabeled rows aside, and fit without them."
        )
    parts, present = model.split_views(spare)
    return Spare(parts, present, _decide(model, spare, against_rest))


def _best(found: list[Bound], violations: dict[str, str], delta: float) -> tuple[Bound, str]:
    """The smallest valid bound on an error, and what it says. The hold-out proxy is always one."""
    valid = [b for b in found if b.proved and b.name not in violations and "error" in b.covers]
    best, k = min(valid, key=lambda bound: bound.value), len(valid)
    return best, (
        f"By the {best.name}, {best.covers} is at most {min(best.value, 1):.3f}. Each bound may "
        f"fail with probability {delta:g}. This is the smallest of {k} valid ones, so it may fail "
        f"with probability up to {min(k * delta, 1):g}. For {delta:g} overall, call report with "
        f"delta={delta:g} / {k}, which raises every bound."
    )
