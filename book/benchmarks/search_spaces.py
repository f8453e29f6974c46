"""The range of each method's hyperparameters in the image experiment, and how it is tuned.

Every method may try the same number of settings, on the same validation splits, and keeps the one
with the best mean over the classes. No validation seed is ever reported.
"""

from functools import cache
from itertools import product

import numpy as np
from svm2k.experiment import _methods as methods
from svm2k.experiment import _protocol as protocol
from svm2k.experiment import draw_labeled
from svm2k.experiment._protocol import METHODS, accuracy
from svm2k.experiment._split import Split
from svm2k_book import sized

from full_rank_fits import FullRankFits
from search import Space, climb

CLASSES = sized(("airplanes", "faces", "motorbikes"), ("faces",))
VALIDATION_SEEDS = sized(range(100, 110), [100])
BUDGET = sized(60, 2)
LABELED_FRACTION = 0.05
SEARCH_TOL = 1e-3  # A duality gap of this size moves an accuracy far less than a new split does.


def tidy(value):
    return float(f"{value:.3g}")


def decades(first, last, steps=(1, 2, 5)):
    """Each of the steps in every decade from 10**first to 10**last."""
    return tuple(tidy(step * 10.0**power) for power in range(first, last + 1) for step in steps)


# C is for views of about unit variance. If the views have a C each, it is the larger of the two.
CS = decades(-3, 5)
# The SVM at full rank has nothing else to tune, so it spends its whole budget on values of C.
FINE_CS = decades(-2, 3, steps=(1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.3, 8))
C2_OVER_C1 = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 100, 1000)
C_ETA_OVER_C = (0, 1e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.2, 0.5)
RANKS = (3, 5, 10, 15, 25, 40, 60, 100, 150, 250)
FIRST_RANK = 40


def every(**values):
    return [dict(zip(values, point, strict=True)) for point in product(*values.values())]


FIRST_CS = (0.5, 5.0, 50.0)
TWO_CS = Space({"C": CS, "C2/C1": C2_OVER_C1}, every(C=FIRST_CS, **{"C2/C1": (1, 0.1, 10)}))
SPACES = {
    "svm_concatenated": Space({"C": CS}, every(C=FIRST_CS)),
    "svm_weighted": TWO_CS,
    "svm_averaged": TWO_CS,
    "svm2k": Space(
        TWO_CS.axes | {"C_eta/C": C_ETA_OVER_C},
        every(C=FIRST_CS, **{"C2/C1": (1,), "C_eta/C": (1e-4, 0.003, 0.03)})
        + every(C=(5.0,), **{"C2/C1": (0.1, 10), "C_eta/C": (1e-4, 0.003)}),
    ),
    "coregularized_ls": Space(
        {"C": CS, "coupling": (0, *decades(-3, 2, steps=(1, 3)))},
        every(C=FIRST_CS, coupling=(0.1, 1.0, 10.0)),
    ),
    "cca_svm": Space(
        {"C": CS, "n_pairs": (1, 2, 3, 5, 10, 15, 20, 30, 45, 60)},
        every(C=FIRST_CS, n_pairs=(3, 10, 30)),
    ),
    "self_training": Space(
        {"C": CS, "margin": (0, 0.1, 0.25, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0)},
        every(C=FIRST_CS, margin=(0.25, 0.6, 1.0)),
    ),
    "two_clusters": Space({}, [{}]),
}


def space_of(method, is_low_rank):
    """The method's space, to which the low-rank map adds the rank as one more axis."""
    space = SPACES[method]
    if is_low_rank:
        starts = [start | {"rank": FIRST_RANK} for start in space.starts]
        return Space(space.axes | {"rank": RANKS}, starts)
    return Space({"C": FINE_CS}, space.starts) if method == "svm_concatenated" else space


class Tasks:
    """The classes' tasks on one kind of features, as pairs of `MappedViews` and labels."""

    def __init__(self, pairs, is_low_rank, class_weight):
        self.pairs, self.is_low_rank, self.class_weight = pairs, is_low_rank, class_weight
        # The best C goes with the reciprocal of the variance, which the low-rank map sets to 1.
        variance = 1 if is_low_rank else np.mean([maps.variance for maps, _ in pairs])
        self.unit = 10.0 ** -round(np.log10(variance))
        self._validation = [
            (sample, y, FullRankFits(sample)) for sample, y in self.splits(VALIDATION_SEEDS)
        ]
        self._validation_scores = cache(self._validation_scores)

    def splits(self, seeds):
        """The sample and the true labels of each class and seed."""
        for (maps, y), seed in product(self.pairs, seeds):
            labeled = draw_labeled(y, LABELED_FRACTION, seed)
            yield Split.of(maps, y, labeled, self.class_weight), y

    def tune(self, method, rule=np.asarray):
        """Search the method's space. `rule` is applied to each view's score before the mean.

        Returns a record of each setting that was tried, the best first.
        """

        def merit(point):
            every_split = self._validation_scores(method, tuple(point.items()))
            accuracies = [
                accuracy(rule(scores).mean(axis=1), y, ~sample.labeled)
                for scores, (sample, y, _) in zip(every_split, self._validation, strict=True)
            ]
            return round(np.mean(accuracies), 2)  # so that rounding errors break no tie

        space = space_of(method, self.is_low_rank)
        return [
            {
                "settings": self._settings(method, point),
                "validation_accuracy": value,
                "inside": space.is_inside(point),
            }
            for point, value in climb(space, merit, BUDGET)
        ]

    def _validation_scores(self, method, items):
        settings = self._settings(method, dict(items))
        return [
            view_scores(method, sample, settings, SEARCH_TOL, fits)
            for sample, _, fits in self._validation
        ]

    def _settings(self, method, point):
        """The arguments of the method at a point of its space."""
        settings = {"rank": None} | point
        if "C" in settings:
            unit = 1 if method == "cca_svm" else self.unit  # CCA whitens the views.
            C = settings["C"] = tidy(unit * point["C"])
        if "C_eta/C" in settings:
            settings["C_eta"] = tidy(C * settings.pop("C_eta/C"))
        ratio = settings.pop("C2/C1", 1)
        if ratio != 1:
            settings["C"] = (C, tidy(C * ratio)) if ratio < 1 else (tidy(C / ratio), C)
        return settings


def view_scores(method, sample, settings, tol=1e-6, earlier_fits=None):
    """Every row's scores: one column for each view if the method has a score for each."""
    if method == "svm2k" and settings["rank"] is None:
        return (earlier_fits or FullRankFits(sample)).scores(settings["C"], settings["C_eta"], tol)
    if method == "svm2k":
        return protocol.svm2k(sample, **settings, tol=tol).view_scores
    if method in ("svm_weighted", "svm_averaged"):
        kernels, Cs = sample.kernels(settings["rank"]), np.broadcast_to(settings["C"], 2)
        if method == "svm_averaged":
            pairs = zip(kernels, Cs, strict=True)
        else:
            # Weighting a view's kernel is the concatenated SVM's way to give it a C of its own.
            pairs = [(np.tensordot(Cs / Cs.max(), kernels, axes=1), Cs.max())]
        return np.column_stack([methods.kernel_svm(sample, K, C).scores for K, C in pairs])
    return METHODS[method].learner(sample, **settings).view_scores.reshape(len(sample.labels), -1)
