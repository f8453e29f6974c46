"""SVM_2K with its settings chosen from the labeled rows."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from svm2k._data.training_set import Sample, read_sample
from svm2k._estimators.base import MultiviewClassifier
from svm2k._estimators.labeled_kfold import labeled_folds
from svm2k._estimators.svm2k import SVM2K
from svm2k._search import jobs
from svm2k._search.candidates import Candidate, list_candidates
from svm2k._search.ensemble import Evidence, assemble, member
from svm2k._search.scalings import GAMMA, choose_scalings
from svm2k._search.stacking import HeldOut
from svm2k._training.collapse import CollapseWarning
from svm2k._training.model import SMALLEST_UNIT, FittedModel
from svm2k._utils.advice import warn
from svm2k._utils.checks import is_sequence, one_of, positive, positive_integer
from svm2k._utils.jobs import run_with_progress
from svm2k._views.learning import read_scalings, read_view_settings

# What every estimator of the search takes over unchanged.
_SHARED = (
    "degree",
    "coef0",
    "tol",
    "views",
    "preprocess",
    "unlabeled",
    "class_weight",
    "agreement",
    "epsilon",
)


class SVM2KCV(MultiviewClassifier):
    """SVM_2K that picks the scaling, ``C_eta``, ``C`` and ``rank`` from the labeled rows.

    With no arguments it needs no preparation of the data. It scales each view and learns two
    kinds of low-rank features. It then cross-validates :class:`SVM2K` under each setting, refits
    the few that held-out rows favor, and averages them, with no weight on a view that is plainly
    useless. Time is linear in the number of rows, and a long search shows a progress bar. It warns
    if the result is not clearly better on held-out rows than the largest class.
    :ref:`ch-defaults` explains the steps and compares the result with other methods.

    Parameters
    ----------
    Cs : sequence
        The values of ``C`` to try, each one number or a tuple with one for each view.
    C_etas : sequence of float, optional
        The values of ``C_eta`` to try. By default they are 0, 0.3 and 1 times
        :math:`C m_L / m_U`. The search's own features try agreement only where it is promising
        and cheap: on ``"rbf"``, at the highest ``C``, for up to 20 classes. If a view has no
        labeled row of some class, all get 0.3 and 1 instead, so that the others can teach it.
    ranks : sequence, optional
        The ranks to try, each one value or a tuple. Mapped rows are scaled to unit length. By
        default 15 and 40, or more when there are many classes or labels. With a ``kernel`` of
        your own, ``None`` among them stands for the kernel as it is.
    kernel : "auto", or as in :class:`SVM2K`
        ``"auto"`` tries kernel principal components (``"rbf"``) and ``"diffusion"`` features.
    gamma, degree, coef0
        The settings of a kernel other than ``"auto"``, as in :class:`SVM2K`.
    cv : int
        The number of folds, as in :class:`LabeledKFold`; fewer if there are fewer labels. Each
        fold uses a sample of 500 unlabeled rows, or as many as there are labeled ones.
    average : bool
        With ``False``, keep only the setting of least held-out loss, and score as
        ``SVM2K(normalize=True)`` does under it.
    tol : float
        The relative duality gap of the final fits.
    views, preprocess, unlabeled, class_weight, agreement, epsilon
        As in :class:`SVM2K`.
    n_jobs : int, optional
        How many fits joblib runs at once. Inside ``joblib.parallel_config("dask")`` they go to
        the cluster. The result is the same.
    random_state : int, RandomState or None
        Draws the folds and their sample of rows. The default makes every fit repeatable.
    scaling : "auto", None, or as in :class:`SVM2K`
        One value, or one for each view. ``None`` takes a view as it is given. ``"auto"`` chooses
        if the kernel is ``"auto"`` or ``"diffusion"``, and leaves the views alone under any other.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    labeled_ : ndarray of bool
        Which training rows were labeled.
    estimators_ : list of SVM2K
        The fitted models that are averaged, the heaviest first. Each takes the same ``X``.
    best_score_ : float
        The average's accuracy on held-out rows. Each fold is scored with weights from the other
        folds, but their models and the scaling have seen its labels. So with few labels it errs
        on the high side, though less than the best setting's own accuracy does.
    cv_results_ : dict of lists
        One entry for each setting, ready for a DataFrame: ``"kernel"``, ``"rank"``, ``"C"``,
        ``"C_eta"``, the held-out ``"accuracy"`` and squared hinge ``"loss"``, and each view's
        share of the average, ``"weight_1"``, ``"weight_2"`` and so on. ``SVM2K(**params)`` refits
        the setting with an entry of ``"params"``. If every class has a single label, nothing can
        be held out: accuracy and loss are NaN, and the first settings are used.
    best_params_ : dict
        The ``kernel``, ``rank``, ``C`` and ``C_eta`` of the setting with the most weight, and its
        ``scaling`` and ``gamma`` if the search set them. ``estimators_[0]`` is that model.
    scaling_ : tuple of str
        How each view was scaled: ``"standard"``, ``"range"``, ``"log"``, ``"uniform"`` (as given,
        but for one factor on all columns), ``"tf-idf"``, or ``"none"``.
    preprocess_ : list
        Each view's fitted transformer, or ``None``.
    duality_gap_ : float
        The largest relative duality gap among the final fits.
    """

    def __init__(
        self,
        *,
        Cs: Any = (1.0, 10.0),
        C_etas: Any = None,
        ranks: Any = None,
        kernel: Any = "auto",
        gamma: Any = "scale",
        degree: Any = 3,
        coef0: Any = 0.0,
        cv: int = 4,
        average: bool = True,
        tol: float = 1e-4,
        views: Any = None,
        unlabeled: Any = None,
        class_weight: Any = None,
        agreement: str = "unlabeled",
        epsilon: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        preprocess: Any = None,
        scaling: Any = "auto",
    ) -> None:
        self.Cs = Cs
        self.C_etas = C_etas
        self.ranks = ranks
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cv = cv
        self.average = average
        self.tol = tol
        self.views = views
        self.unlabeled = unlabeled
        self.class_weight = class_weight
        self.agreement = agreement
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.preprocess = preprocess
        self.scaling = scaling

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the settings and fit. The arguments are as in :meth:`SVM2K.fit`."""
        self._check_settings()
        wants_agreement = not isinstance(self.C_etas, Collection) or any(self.C_etas)
        params = self.get_params(deep=False)
        sample, layout = read_sample(X, y, sample_weight, params, wants_agreement)
        candidates = list_candidates(self.Cs, self.C_etas, self.ranks, self._families(), sample)
        scaling, scaling_names = self._choose_scaling(sample)
        families = {
            family: read_view_settings(self._family_params(family, scaling), len(sample.tables))
            for family in self._families()
        }
        spaces = jobs.learn_spaces(families, candidates, sample)
        evidence = self._cross_validate(spaces, candidates, sample)
        weights = evidence.weights()
        chosen = np.flatnonzero(weights.any(axis=1))
        settings = [jobs.settings_of(c, sample, self.epsilon, self.tol) for c in candidates]
        finalists = [(spaces[candidates[i].space], settings[i]) for i in chosen]
        models = run_with_progress("final fits", jobs.refit, finalists, self.n_jobs)
        members = [member(model, sample, recenter=self.average) for model in models]
        ensemble, score = assemble(members, evidence, weights), evidence.accuracy()
        _warn_if_useless(models, score, evidence.held_out, self.class_weight is None)
        all_params = [
            self._family_params(candidate.family, scaling)
            | {"rank": _plain(candidate.ranks), "C": _plain(candidate.C), "C_eta": candidate.C_eta}
            | {"solver": one.solver}
            for candidate, one in zip(candidates, settings, strict=True)
        ]

        # Only now does the model change, so a failed or interrupted fit leaves the last one whole.
        self._record_input(params, layout, sample.labels)
        self._ensemble, self.best_score_, self.scaling_ = ensemble, score, scaling_names
        by_weight = np.argsort(-weights[chosen].sum(axis=1), kind="stable")
        self.estimators_ = [
            SVM2K.from_fit(all_params[i], layout, sample.labels, settings[i], models[place])
            for place, i in zip(by_weight, chosen[by_weight], strict=True)
        ]
        self.duality_gap_ = float(max(np.max(one.duality_gap_) for one in self.estimators_))
        self._record_search(all_params, evidence.held_out, weights)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of ``classes_``: a softmax of the scores, scaled to fit held-out rows.

        They are as rough as the labels are few, and err towards confidence.
        """
        scores, present = self._scores(X)
        return self._ensemble.probabilities(scores, present)

    def _score_views(self, tables: list[Any], present: np.ndarray) -> np.ndarray:
        return self._ensemble.view_scores(tables, present)

    def _check_settings(self) -> None:
        positive("tol", self.tol)
        positive("epsilon", self.epsilon, or_zero=True)
        one_of("average", self.average, (True, False))
        if not isinstance(self.cv, int | np.integer) or positive_integer("cv", self.cv) < 2:
            raise ValueError(
                f"cv must be a number of folds, at least 2; got {self.cv!r}. For folds of your "
                "own, use GridSearchCV with SVM2K."
            )
        if "auto" in self._kernels() and not self._all_kernels_are("auto"):
            raise ValueError(
                "kernel='auto' applies to all views at once; name every view's kernel."
            )
        if "auto" in self._kernels() and not (
            isinstance(self.gamma, str) and self.gamma == "scale"
        ):
            raise ValueError("kernel='auto' sets its own widths. To set gamma, name the kernel.")

    def _kernels(self) -> list[Any]:
        return list(self.kernel) if is_sequence(self.kernel) else [self.kernel]

    def _all_kernels_are(self, name: str) -> bool:
        return all(kernel == name for kernel in self._kernels())

    def _families(self) -> tuple[str, ...]:
        if self._all_kernels_are("auto"):
            return "rbf", "diffusion"
        return ("diffusion",) if self._all_kernels_are("diffusion") else ("given",)

    def _choose_scaling(self, sample: Sample) -> tuple[Any, tuple[str, ...]]:
        """The `scaling` of the estimators, and the names to report."""
        asked = read_scalings(self.scaling, len(sample.tables), also=("auto",))
        if self._families() == ("given",):
            given = [None if name == "auto" else name for name in asked]
            return _plain(given), tuple(name or "none" for name in given)
        # The search's own kernels have a fixed width, so even a view as given gets one factor.
        chosen = choose_scalings(sample, [name or "uniform" for name in asked])
        names = tuple(name if wish else "none" for name, wish in zip(chosen, asked, strict=True))
        return _plain(chosen), names

    def _family_params(self, family: str, scaling: Any) -> dict[str, Any]:
        """The parameters of SVM2K that all the candidates of a family share."""
        kernel, gamma = (self.kernel, self.gamma) if family == "given" else (family, GAMMA)
        own = {"kernel": kernel, "gamma": gamma, "scaling": scaling, "normalize": True}
        return {name: getattr(self, name) for name in _SHARED} | own

    def _cross_validate(
        self, spaces: dict[Any, jobs.Space], candidates: list[Candidate], sample: Sample
    ) -> Evidence:
        labels, rng = sample.labels, check_random_state(self.random_state)
        counts = sample.label_weights > 0
        folds = labeled_folds(labels.codes, self.cv, rng, among=counts)
        unlabeled = rng.permutation(np.flatnonzero(~labels.is_labeled))
        scores = jobs.cross_validate(
            spaces, candidates, folds, unlabeled, self.epsilon, self.average, self.n_jobs
        )
        fold_of, rows = np.nonzero(np.reshape(folds, (-1, len(labels.codes))))
        weights = sample.label_weights[rows] / sample.label_weights[counts].mean()
        prior = np.bincount(labels.codes, sample.label_weights) * sample.class_weights
        if not self.average:
            prior = np.ones_like(prior)  # the SVM's own bias already holds it
        held_out = HeldOut(scores, labels.codes[rows], weights, fold_of)
        return Evidence(held_out, prior / prior.sum(), pick_one=not self.average)

    def _record_search(
        self, all_params: list[dict[str, Any]], held_out: HeldOut, weights: np.ndarray
    ) -> None:
        names = ["kernel", "rank", "C", "C_eta"]
        self.cv_results_ = {name: [params[name] for params in all_params] for name in names}
        self.cv_results_ |= {"accuracy": held_out.accuracies(), "loss": held_out.losses()}
        self.cv_results_ |= {f"weight_{k + 1}": w.tolist() for k, w in enumerate(weights.T)}
        self.cv_results_["params"] = all_params
        best = all_params[weights.sum(axis=1).argmax()]
        names += ["scaling", "gamma"] if best["scaling"] is not None else []
        self.best_params_ = {name: best[name] for name in names}


def _plain(values: Any) -> Any:
    """One value if all views have the same, or else a tuple."""
    return values[0] if len(set(values)) == 1 else tuple(values)


def _warn_if_useless(
    models: list[FittedModel], accuracy: float, held_out: HeldOut, aims_at_accuracy: bool
) -> None:
    spreads = np.max([np.ptp(model.training_scores, axis=1) for model in models], axis=(0, 1))
    if spreads.min() < SMALLEST_UNIT:
        warn(
            "Every chosen setting has collapsed to w = 0, for one class at least: all rows get "
            "about the same score. Try lower C_etas or higher Cs, or check that the views say "
            "something about the labels.",
            CollapseWarning,
            stacklevel=3,
        )
    elif aims_at_accuracy and (n_rows := len(held_out.codes)):
        share = np.bincount(held_out.codes, held_out.weights).max() / held_out.weights.sum()
        standard_error = np.sqrt(share * (1 - share) / n_rows)
        # With a rare class no lead can reach two standard errors, so halving the errors will do.
        if accuracy <= share + min(2 * standard_error, (1 - share) / 2):
            warn(
                f"On {n_rows:,} held-out rows the model's accuracy is {accuracy:.0%}, which is no "
                f"better than always predicting the largest class ({share:.0%}), to within two "
                "standard errors. Check that the rows of the views and of y match, and that no "
                "column is an identifier; or try another `scaling`, or more labels.",
                stacklevel=3,
            )
