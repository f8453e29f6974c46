"""What `train` takes: the settings, and the training rows in each view's feature space.

Features depend on neither C nor C_eta, so one set of them serves many fits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from svm2k._data.tables import Table
from svm2k._data.training_set import TrainingSet
from svm2k._views.grams import Gram
from svm2k._views.learning import learn_views
from svm2k._views.settings import ViewSettings
from svm2k._views.statistics import distant_center, shifted
from svm2k._views.view import View, transform_together
from svm2k.problem import Workspace
from svm2k.solvers._choice import choose_solver, in_preferred_form, is_worth_holding
from svm2k.solvers._smo import is_worth_a_guess

# Up to this C_eta, few betas are free in views whose kernel values are at most about 1.
_MODERATE_PENALTY = 0.05


@dataclass(frozen=True)
class Hyperparameters:
    """The settings of one SVM_2K. `views` and `C` have an entry for each view.

    The parameters that say how to read the data have already been applied, in the `TrainingSet`.
    """

    views: tuple[ViewSettings, ...]
    C: tuple[float, ...]
    C_eta: float
    epsilon: float
    tol: float
    solver: str = "auto"
    max_iter: int | None = None
    verbose: bool = False


@dataclass(eq=False)
class _GramCache:
    """The Gram matrices in the form that the last solver wanted, and that solver's own work.

    A linear view that lies far from the origin is moved by its entry in `centers` first. That
    changes only the bias, and avoids a loss of precision.
    """

    form: tuple[str, bool] | None = None
    grams: tuple[Gram, ...] = ()
    centers: list[np.ndarray | None] = field(default_factory=list)
    workspace: Workspace = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Features:
    """Fitted views, and a training set whose tables they have transformed."""

    views: list[View]
    data: TrainingSet
    cache: _GramCache = field(default_factory=_GramCache)

    def take(self, rows: np.ndarray) -> "Features":
        """A smaller copy with only these rows, which must be in order."""
        is_precomputed = [view.is_precomputed for view in self.views]
        return Features(self.views, self.data.take(rows, is_precomputed))

    def training_on(self, rows: np.ndarray) -> "Features":
        """The same rows and Gram matrices, but the other rows only get scores."""
        return replace(self, data=self.data.training_on(rows))

    def solver_and_grams(self, settings: Hyperparameters) -> tuple[str, tuple[Gram, ...]]:
        """Choose the solver, refuse what cannot fit in memory, and give it its Gram matrices."""
        data = self.data
        agreeing = data.agreeing & (settings.C_eta > 0)
        n_used = int((data.labels.is_labeled | agreeing).sum())
        pairs = list(zip(self.views, data.tables, strict=True))
        widths = [table.shape[1] if view.is_linear else None for view, table in pairs]
        is_sparse = sparse.issparse(max(data.tables, key=lambda table: table.shape[1]))
        solver = choose_solver(
            settings.solver, data.n_rows, n_used, widths, bool(agreeing.any()), is_sparse
        )
        cache = self.cache
        is_only_solve = cache.form is None and len(data.labels.signs) == 1
        hold_whole = is_worth_holding(data.n_rows, n_used) and not (
            is_only_solve and solver == "smo" and self._is_quicker_streamed(settings.C_eta)
        )
        if cache.form != (solver, hold_whole):
            # Free the old matrices first, as both sets may not fit in memory.
            cache.form, cache.grams, cache.workspace = None, (), {}
            cache.centers = [
                distant_center(table) if view.is_linear and view.map is None else None
                for view, table in pairs
            ]
            grams = (view.gram(self.centered(k), hold_whole) for k, view in enumerate(self.views))
            cache.grams = tuple(
                in_preferred_form(gram, solver, hold_whole, data.n_views) for gram in grams
            )
            cache.form = solver, hold_whole
        return solver, cache.grams

    def _is_quicker_streamed(self, C_eta: float) -> bool:
        """Whether the kernels are cheap, and SMO will read most of their values only twice."""
        data = self.data
        if C_eta == 0 or not all(map(View.has_cheap_kernel, self.views, data.tables)):
            return False
        if data.n_views > 2:
            return True  # SMO keeps a copy of its own.
        n_labeled, n_betas = len(data.labels.codes), int(data.agreeing.sum())
        return C_eta <= _MODERATE_PENALTY and is_worth_a_guess(n_labeled, n_betas)

    def centered(self, k: int) -> Table:
        """View k's features as its Gram matrix has them."""
        return shifted(self.data.tables[k], self.cache.centers[k])


def learn_features(
    data: TrainingSet, all_settings: Sequence[tuple[ViewSettings, ...]]
) -> list[Features]:
    """The features under each entry of `all_settings`. Entries share what they have in common."""
    all_views = learn_views(all_settings, data)
    tables_by_view = [
        transform_together([views[k] for views in all_views], table)
        for k, table in enumerate(data.tables)
    ]
    return [
        Features(views, replace(data, tables=[tables[entry] for tables in tables_by_view]))
        for entry, views in enumerate(all_views)
    ]
