"""Warning of a search whose result cannot be used as it is."""

import numpy as np
from sklearn.metrics import roc_auc_score

from svm2k._data.labels import Labels
from svm2k._search.search import SearchResult
from svm2k._training.collapse import CollapseWarning
from svm2k._training.scores import MIN_SCORE_SCALE, per_class
from svm2k._utils.advice import warn

# A ranking is clearly better than chance if its AUC exceeds a half by two standard errors. This
# much always suffices, because a handful of labels could otherwise never pass.
_CLEAR_LEAD = 0.2
# A class is seldom predicted if it gets less than this fraction of the held-out rows that it has.
_SELDOM = 0.25


def warn_if_useless(found: SearchResult, labels: Labels, has_class_weights: bool) -> None:
    spreads = np.max([np.ptp(result.scores, axis=1) for result in found.final_fits], axis=(0, 1))
    if spreads.min() < MIN_SCORE_SCALE:
        warn(
            "Every chosen setting has collapsed to w = 0, for one class at least: all rows get "
            "about the same score. Try lower C_etas or higher Cs, or check that the views say "
            "something about the labels.",
            CollapseWarning,
            stacklevel=3,
        )
        return
    codes, weights, scores = found.held_out.codes, found.held_out.weights, per_class(found.scores)
    counts = np.bincount(codes, minlength=len(labels.classes))
    tested = np.flatnonzero(counts)
    if len(tested) < 2:
        return

    auc = np.mean([roc_auc_score(codes == c, scores[:, c], sample_weight=weights) for c in tested])
    # This is the variance of Mann and Whitney's statistic, for scores that are unrelated to y.
    shares = counts[tested] / len(codes)
    variance = np.mean(1 / (12 * found.n_independent * shares * (1 - shares))) / (len(tested) - 1)
    if auc <= 0.5 + min(2 * np.sqrt(variance), _CLEAR_LEAD):
        warn(
            f"On {len(codes):,} held-out rows the model ranks the classes no better than chance, "
            f"to within two standard errors: its AUC is {auc:.2f}. Try more labels or another "
            "`scaling`. Check too that no column is an identifier, and that the rows of the views "
            "and of y match.",
            stacklevel=3,
        )
        return

    rarest = tested[counts[tested].argmin()]
    n_predicted = np.sum(scores.argmax(axis=1) == rarest)
    is_rare = 2 * counts[rarest] < counts.max()
    if is_rare and n_predicted < _SELDOM * counts[rarest] and not has_class_weights:
        warn(
            f"On {len(codes):,} held-out rows the model ranks the classes well (AUC {auc:.2f}), "
            f"but it predicts the rare class {labels.classes.tolist()[rarest]!r} for {n_predicted} "
            f"of them, where {counts[rarest]} have it. That is best for accuracy. To find more of "
            "that class, pass class_weight='balanced', or set your own threshold on predict_proba.",
            stacklevel=3,
        )
