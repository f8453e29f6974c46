"""The scikit-learn front on the solvers."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from svm2k._data.labels import Labels
from svm2k._data.layout import Layout
from svm2k._data.training_set import Sample, read_sample, rows_to_learn_from
from svm2k._estimators.base import MultiviewClassifier, view_sets
from svm2k._estimators.probabilities import Calibrations, fit_calibrations
from svm2k._estimators.warm_start import WarmStart
from svm2k._training.collapse import warn_of_collapse
from svm2k._training.model import (
    FittedModel,
    Settings,
    Training,
    fit_model,
    mean_over_views,
    prepare,
    solver_for,
)
from svm2k._utils.checks import one_of, per_view, positive, positive_integer, view_name
from svm2k._utils.memory import require_memory
from svm2k._views.grams import whole
from svm2k._views.learning import learn_views, read_ranks, read_view_settings
from svm2k._views.view import features_in_blocks
from svm2k.problem import Solution
from svm2k.solvers._choice import SOLVER_NAMES

__all__ = ["SVM2K"]

# C_eta m_U / (C m_L) under C_eta="scale". Near 1 the solution starts to collapse, and most of
# the gain has come by a third of that.
SCALE_BALANCE = 0.3


class SVM2K(MultiviewClassifier):
    """Support vector machines, one on each view, that are made to agree on unlabeled rows.

    Solves :eq:`eq-primal`, or for more than two views :eq:`eq-many-primal`: once for two classes,
    and one class against the rest for more. ``C``, ``kernel``, ``gamma``, ``rank``, ``degree``,
    ``coef0``, ``preprocess`` and ``scaling`` take one value, or a tuple with one for each view.

    Parameters
    ----------
    C : float
        The price :math:`C_k` of a margin error.
    C_eta : float or "scale"
        The price :math:`C_\\eta` of disagreement; 0 gives separate SVMs. It is summed over the
        rows, so it should fall as their number grows, as ``"scale"`` does: that is
        :math:`0.3\\, C m_L / m_U`, with the least of the views' ``C``, and rows counted by weight.
    kernel : {"linear", "rbf", "poly", "chi2", "precomputed", "diffusion"} or callable
        As scikit-learn defines them. A callable takes two tables and returns their kernel matrix.
        A precomputed kernel has one column for each training row, labeled or not.
        ``"diffusion"`` is linear in the features of :eq:`eq-defaults-diffusion`, and needs a rank.
    gamma : {"scale", "auto"} or float
        As in scikit-learn's SVC. For ``"chi2"``, ``"scale"`` is the reciprocal of the rows' mean
        chi-squared distance from the mean row.
    rank : int, optional
        First map the view onto this many kernel principal components, with
        :class:`svm2k.kernels.LowRankMap`. ``None`` uses the kernel as it is.
    tol : float
        The relative duality gap :eq:`eq-gap` at which to stop.
    solver : {"auto", "smo", "interior-point", "cvxpy"}
        ``"auto"`` takes the interior-point method when the views have few explicit columns or
        more than two must agree, and SMO otherwise. It never takes cvxpy.
    C1, C2 : float, optional
        Replace ``C`` in view 1 or 2, for a grid search over that view alone.
    degree, coef0
        The settings of ``"poly"``.
    normalize : bool
        In a view that is mapped onto principal components, scale each mapped row to unit length.
    map_rows : {"all", "unlabeled"}
        The rows from which ``preprocess``, ``scaling``, ``gamma="scale"`` and the low-rank map are
        learned. The valid bounds need ``"unlabeled"``.
    views : tuple, optional
        When ``X`` is one table, each view's columns: a slice, positions, a mask or names.
        With ``None``, ``X`` is a list of tables.
    preprocess : transformer, optional
        Turns a view into numbers, as ``TfidfVectorizer`` or ``OneHotEncoder`` do. It is cloned for
        each view, and fitted without labels to the rows that have the view. As in
        ``ColumnTransformer``, a view named ``"title"`` is a vector, and ``["title"]`` a table.
    scaling : {"standard", "range", "uniform", "log", "tf-idf"}, optional
        Prepare a view as :class:`SVM2KCV` does (see :ref:`ch-defaults`): scale its columns, learn
        its map from at most 2,000 rows, and ``normalize``. By default nothing is scaled.
    unlabeled : scalar, optional
        A label that marks unlabeled rows, as NaN, None and ``pd.NA`` always do. A -1 beside two
        other labels needs ``unlabeled=-1``, or ``unlabeled=np.nan`` to keep it as a class.
    class_weight : dict or "balanced", optional
        A factor on ``C`` for the labeled rows of each class.
    agreement : {"unlabeled", "labeled", "all"}
        The rows on which the views must agree. ``"labeled"`` is the earlier, supervised SVM-2K.
    epsilon : float
        Disagreement up to this size is free.
    probability : bool
        Enable :meth:`predict_proba`, by Platt scaling on five folds of the labeled rows. This
        costs five more fits, and the likeliest class can differ from :meth:`predict`.
    warm_start : bool
        Keep a copy of ``X``, with its kernels and low-rank maps, for the next fit on the same
        data, and let SMO start from the last solution. A path over ``C`` or ``C_eta`` is then
        cheaper.
    max_iter : int, optional
        The solver's iteration limit. At the limit it warns, and gives the gap that it reached.
    verbose : bool
        Show the iterations and the gap in a progress bar.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted. With three or more, each attribute from ``objective_`` on has a
        leading axis with one entry for each class.
    labeled_ : ndarray of bool
        Which training rows were labeled.
    preprocess_ : list
        Each view's fitted transformer, or ``None``.
    C_eta_ : float
        The price of disagreement that was used.
    solver_ : str
        The solver that ran.
    objective_, duality_gap_ : float
        The primal value, and ``(primal - dual) / primal``.
    kkt_residuals_ : dict
        See :class:`svm2k.problem.Certificate`.
    alpha_, xi_ : ndarray of shape (n_views, m_L)
        The multipliers and the slacks of the labeled rows, in their order in ``X``.
    beta_, eta_ : ndarray
        The multipliers of the agreement rows, and :math:`\\eta^+ - \\eta^-` on them. With more
        than two views each has a row for each view.
    intercept_, weight_norms_ : ndarray of shape (n_views,)
        :math:`b_k` and :math:`\\|w_k\\|`.
    n_iter_ : int
        The solver's iterations.
    """

    def __init__(
        self,
        C: Any = 1.0,
        C_eta: float | str = 0.1,
        kernel: Any = "rbf",
        gamma: Any = "scale",
        rank: Any = None,
        tol: float = 1e-6,
        solver: str = "auto",
        *,
        C1: float | None = None,
        C2: float | None = None,
        degree: Any = 3,
        coef0: Any = 0.0,
        normalize: bool = False,
        map_rows: str = "all",
        views: Any = None,
        unlabeled: Any = None,
        class_weight: Any = None,
        agreement: str = "unlabeled",
        epsilon: float = 0.0,
        probability: bool = False,
        warm_start: bool = False,
        max_iter: int | None = None,
        verbose: bool = False,
        preprocess: Any = None,
        scaling: Any = None,
    ) -> None:
        self.C = C
        self.C_eta = C_eta
        self.kernel = kernel
        self.gamma = gamma
        self.rank = rank
        self.tol = tol
        self.solver = solver
        self.C1 = C1
        self.C2 = C2
        self.degree = degree
        self.coef0 = coef0
        self.normalize = normalize
        self.map_rows = map_rows
        self.views = views
        self.unlabeled = unlabeled
        self.class_weight = class_weight
        self.agreement = agreement
        self.epsilon = epsilon
        self.probability = probability
        self.warm_start = warm_start
        self.max_iter = max_iter
        self.verbose = verbose
        self.preprocess = preprocess
        self.scaling = scaling

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to labeled and unlabeled rows, which may come in any order.

        Parameters
        ----------
        X : list of two tables or more, or one table if ``views`` is set
            Arrays, data frames or sparse matrices, with one row for each example. A row that is
            NaN in all of a view's columns lacks that view, here and in every other method.
        y : array-like
            One label for each row; NaN or None where the row is unlabeled.
        sample_weight : array-like, optional
            For each row, a factor on ``C`` if it is labeled, and on ``C_eta`` if the views are
            to agree on it.
        """
        self._check_settings()
        params = self.get_params(deep=False)
        sample, layout = read_sample(X, y, sample_weight, params, wants_agreement=self.C_eta != 0)
        settings = self._settings(sample)
        training, warm = self._training(params, sample, settings)
        calibrations = fit_calibrations(training, settings) if self.probability else None
        model = fit_model(training, settings, self._starts(sample))
        warn_of_collapse(model, sample, settings.C_eta)
        # Only now does the model change, so a failed or interrupted fit leaves the last one whole.
        self._record(params, layout, sample.labels, settings, model, calibrations)
        self._warm = warm
        return self

    @classmethod
    def from_fit(
        cls,
        params: dict[str, Any],
        layout: Layout,
        labels: Labels,
        settings: Settings,
        model: FittedModel,
    ) -> Self:
        # Internal: a search shares work among its fits, and then hands each one over as an SVM2K.
        estimator = cls(**params)
        estimator._record(estimator.get_params(deep=False), layout, labels, settings, model, None)
        return estimator

    @property
    def coef_(self) -> list[np.ndarray | None]:
        """For each linear view, :math:`w_k` in the view's own columns (after ``preprocess``).

        The shape is (n_columns,), or (n_classes, n_columns) for three classes or more. A view
        whose score is not linear in its columns has ``None``. Without a ``rank`` the score is
        ``X @ coef + intercept``; a low-rank map first subtracts the mean row.
        """
        check_is_fitted(self)
        pairs = zip(self.model_.views, self.model_.expansions, strict=True)
        found = [view.coefficients(expansion) for view, expansion in pairs]
        if all(weights is None for weights in found):
            raise AttributeError("coef_ needs a linear kernel, with no `scaling` or `normalize`.")
        return [w if w is None else (w[:, 0] if w.shape[1] == 1 else w.T).copy() for w in found]

    def vote(self, X: Any) -> np.ndarray:
        """The paper's rule, the mean of the views' signs: +1, -1, or 0 where two disagree."""
        scores, present = self._scores(X)
        if not (is_given := present.any(axis=1)).all():
            raise ValueError(
                f"The vote needs every view, but {view_name(is_given.argmin())} is None."
            )
        votes = mean_over_views(np.where(scores > 0, 1.0, -1.0), present)
        return votes[:, 0] if len(self.classes_) == 2 else votes

    def _has_probabilities(self) -> bool:
        if not self.probability:
            raise AttributeError("predict_proba needs probability=True.")
        return True

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of ``classes_``, calibrated for the views that each row has."""
        scores, present = self._scores(X)
        if self._calibrations is None:
            raise ValueError("The model was fitted with probability=False; fit it again.")
        mean = mean_over_views(scores, present)
        probabilities = np.empty((len(mean), len(self.classes_)))
        for views, rows in view_sets(present):
            probabilities[rows] = self._calibrations.of(views).probabilities(mean[rows])
        return probabilities

    def view_kernels(self, X: Any) -> tuple[np.ndarray, ...]:
        """Each view's Gram matrix among the rows of ``X``, as the fitted model sees them."""
        tables, present = self.read_views(X)
        if not present.all():
            raise ValueError("view_kernels needs every view of every row.")
        n_views, n_rows = present.shape
        task = f"Holding {n_views} Gram matrices of {n_rows:,} rows"
        require_memory(8 * n_views * n_rows**2, task, "Pass fewer rows.")
        return tuple(
            whole(view.gram(view.transform(table), hold_whole=True)).matrix
            for view, table in zip(self.model_.views, tables, strict=True)
        )

    def _check_settings(self) -> None:
        if not (isinstance(self.C_eta, str) and self.C_eta == "scale"):
            positive("C_eta, unless it is 'scale',", self.C_eta, or_zero=True)
        positive("epsilon", self.epsilon, or_zero=True)
        positive("tol", self.tol)
        one_of("solver", self.solver, SOLVER_NAMES)
        for flag in ("probability", "warm_start"):
            one_of(flag, getattr(self, flag), (True, False))
        if self.max_iter is not None:
            positive_integer("max_iter", self.max_iter)

    def _settings(self, sample: Sample) -> Settings:
        own = {0: self.C1, 1: self.C2}
        C = tuple(
            positive(f"C ({view_name(k)})", shared if own.get(k) is None else own[k])
            for k, shared in enumerate(per_view("C", self.C, len(sample.tables)))
        )
        C_eta = self.C_eta
        if C_eta == "scale":
            C_eta = SCALE_BALANCE * min(C) * sample.labels_per_agreeing_row
        how = self.tol, self.solver, self.max_iter, self.verbose
        return Settings(C, float(C_eta), float(self.epsilon), *how)

    def _training(
        self, params: dict[str, Any], sample: Sample, settings: Settings
    ) -> tuple[Training, WarmStart | None]:
        """Learn the views and their Gram matrices, unless a warm start has them."""
        view_settings = read_view_settings(params, len(sample.tables))
        ranks = read_ranks("rank", self.rank, len(sample.tables))
        rows = rows_to_learn_from(sample.present, sample.labels, self.map_rows)
        recipe = view_settings, ranks, rows.tobytes()
        # A callable may have changed inside.
        keeps = self.warm_start and not any(callable(one.kernel) for one in view_settings)
        last = getattr(self, "_warm", None) if keeps else None
        if last is not None and last.serves(recipe, sample.tables):
            tables, views = last.tables, last.training.views
            features = replace(sample, tables=last.training.sample.tables)
            if solver_for(views, features, settings) == last.solver_choice:
                return replace(last.training, sample=features), last
        else:
            tables = [table.copy() if keeps else table for table in sample.tables]
            [views] = learn_views(view_settings, [ranks], tables, rows)
            mapped = [view.transform(table) for view, table in zip(views, tables, strict=True)]
            features = replace(sample, tables=mapped)
        training = prepare(views, features, settings)
        if not keeps:
            return training, None
        return training, WarmStart(recipe, tables, training, solver_for(views, features, settings))

    def _starts(self, sample: Sample) -> list[Solution] | None:
        """The last fit's solutions, if it posed problems of the same shape."""
        if not (self.warm_start and hasattr(self, "model_")):
            return None
        last = self.model_.solutions
        is_similar = (
            self.model_.biases.shape == (len(sample.tables), len(sample.labels.signs))
            and np.array_equal(self.labeled_, sample.labels.is_labeled)
            and last[0].beta.shape[-1] == sample.agreeing.sum()
        )
        return last if is_similar else None

    def _record(
        self,
        params: dict[str, Any],
        layout: Layout,
        labels: Labels,
        settings: Settings,
        model: FittedModel,
        calibrations: Calibrations | None,
    ) -> None:
        def gathered(values: list[Any]) -> Any:
            return values[0] if len(values) == 1 else np.array(values)

        used = {"C": settings.C, "C1": None, "C2": None, "C_eta": settings.C_eta}
        self._record_input(params | used, layout, labels)
        self.model_, self._calibrations = model, calibrations
        solutions = model.solutions
        certificates = [solution.certificate for solution in solutions]
        self.C_eta_, self.solver_ = settings.C_eta, solutions[0].solver
        self.n_iter_ = gathered([solution.n_iter for solution in solutions])
        self.alpha_ = gathered([solution.alpha for solution in solutions])
        self.beta_ = gathered([solution.beta for solution in solutions])
        self.intercept_ = gathered([solution.bias for solution in solutions])
        self.objective_ = gathered([certificate.primal for certificate in certificates])
        self.duality_gap_ = gathered([certificate.gap for certificate in certificates])
        self.xi_ = gathered([certificate.xi for certificate in certificates])
        self.eta_ = gathered([certificate.eta for certificate in certificates])
        self.weight_norms_ = np.sqrt(gathered([c.squared_norms for c in certificates]))
        self.kkt_residuals_ = {
            name: gathered([c.kkt[name] for c in certificates]) for name in certificates[0].kkt
        }

    def _score_views(self, tables: list[Any], present: np.ndarray) -> np.ndarray:
        model = self.model_
        scores = np.empty((*present.shape, model.biases.shape[1]))
        for k in np.flatnonzero(present.any(axis=1)).tolist():
            for rows, [features] in features_in_blocks([model.views[k]], tables[k]):
                scores[k, rows] = model.scores(k, features)
        return scores
