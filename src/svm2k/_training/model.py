"""The one way to fit: from views and a sample to solutions, one for each class against the rest."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svm2k._data.training_set import Sample
from svm2k._utils.progress import verbose_bar
from svm2k._views.grams import Gram
from svm2k._views.view import Expansion, View
from svm2k.problem import Problem, Solution
from svm2k.solvers._choice import choose_solver, in_preferred_form, is_worth_holding, solve

# A solution whose classes' mean scores are closer than this has collapsed. Dividing by its spread
# would only amplify rounding.
SMALLEST_UNIT = 0.01


@dataclass(frozen=True)
class Settings:
    """What a solver needs besides the rows. `C` has an entry for each view."""

    C: tuple[float, ...]
    C_eta: float
    epsilon: float
    tol: float
    solver: str = "auto"
    max_iter: int | None = None
    verbose: bool = False


@dataclass(frozen=True, eq=False)
class FittedModel:
    """Each view with its weights, and biases of shape (views, problems).

    For each binary problem it also keeps the certified solution, and the labels as signs.
    """

    views: list[View]
    expansions: list[Expansion]
    biases: np.ndarray
    solutions: list[Solution]
    signs: np.ndarray

    def scores(self, k: int, features: Any) -> np.ndarray:
        """View k's scores, of shape (rows, problems), from what its `transform` gave."""
        return self.views[k].scores(features, self.expansions[k]) + self.biases[k]

    @property
    def training_scores(self) -> np.ndarray:
        """Of shape (views, rows, problems). Where a row lacks a view they are its stand-in's."""
        return training_scores(self.solutions)


def training_scores(solutions: list[Solution]) -> np.ndarray:
    return np.stack([solution.certificate.scores for solution in solutions], axis=-1)


def solver_for(views: list[View], sample: Sample, settings: Settings) -> tuple[str, bool]:
    """The solver's name, and whether it wants whole Gram matrices. Refuses what cannot fit."""
    is_used = sample.labels.is_labeled | (sample.agreeing & (settings.C_eta > 0))
    is_coupled = settings.C_eta > 0 and bool(sample.agreeing.any())
    n_used = int(is_used.sum())
    widths = [
        features.shape[1] if view.kernel.kind == "linear" else None
        for view, features in zip(views, sample.tables, strict=True)
    ]
    solver = choose_solver(settings.solver, sample.n_rows, n_used, widths, is_coupled=is_coupled)
    return solver, is_worth_holding(sample.n_rows, n_used)


@dataclass(frozen=True, eq=False)
class Training:
    """A sample of features with its Gram matrices, which serve every class, fold and price."""

    views: list[View]
    sample: Sample
    solver: str
    grams: tuple[Gram, ...]
    workspace: dict[Any, Any] = field(default_factory=dict)

    def solve(self, settings: Settings, starts: list[Solution] | None = None) -> list[Solution]:
        problems = self.problems(settings)
        return [
            _solve(problem, self.solver, settings, starts[i] if starts else None)
            for i, problem in enumerate(problems)
        ]

    def problems(self, settings: Settings) -> list[Problem]:
        sample = self.sample
        labeled, agreeing = (
            np.flatnonzero(sample.labels.is_labeled),
            np.flatnonzero(sample.agreeing),
        )
        factors = sample.class_weights[sample.labels.codes] * sample.label_weights
        C = np.outer(settings.C, factors) * sample.present[:, labeled]
        is_plain = sample.present.all() and (sample.weights == 1).all()
        weights = None if is_plain else sample.present[:, agreeing] * sample.weights[agreeing]
        shared = labeled, agreeing, C, settings.C_eta, settings.epsilon, weights, self.workspace
        return [Problem(self.grams, y, *shared) for y in sample.labels.signs]

    def hiding(self, hidden: np.ndarray) -> "Training":
        return replace(self, sample=self.sample.hiding(hidden))


def prepare(views: list[View], sample: Sample, settings: Settings) -> Training:
    """`sample` holds the features that the views' `transform` gave."""
    solver, hold_whole = solver_for(views, sample, settings)
    grams = tuple(
        in_preferred_form(view.gram(features, hold_whole), solver, hold_whole, len(views))
        for view, features in zip(views, sample.tables, strict=True)
    )
    return Training(views, sample, solver, grams)


def fit_model(
    training: Training, settings: Settings, starts: list[Solution] | None = None
) -> FittedModel:
    solutions = training.solve(settings, starts)
    pairs = zip(training.problems(settings), solutions, strict=True)
    g = np.stack([problem.coefficients(s.alpha, s.beta) for problem, s in pairs], axis=-1)
    expansions = list(map(View.expansion, training.views, training.sample.tables, g))
    biases = np.column_stack([solution.bias for solution in solutions])
    return FittedModel(training.views, expansions, biases, solutions, training.sample.labels.signs)


def held_out_scores(
    training: Training, path: list[Settings], hidden: np.ndarray, recenter: bool = False
) -> np.ndarray:
    """Fit without the labeled rows that `hidden` marks among them, and score those rows.

    SMO starts each setting from the last one's solution, but for separate SVMs, which take less
    time than a start does. The shape of the result is (settings, views, hidden rows, problems),
    with NaN where a row lacks the view.
    """
    rows = np.flatnonzero(training.sample.labels.is_labeled)[hidden]
    fold, solutions, results = training.hiding(hidden), None, []
    for settings in path:
        solutions = fold.solve(settings, solutions if settings.C_eta > 0 else None)
        scores = training_scores(solutions)
        centers, units = (
            centers_and_units(scores, fold.sample) if recenter else (np.zeros((1, 1)), 1)
        )
        results.append((scores[:, rows] - centers[:, None]) / units)
    return np.where(training.sample.present[:, rows, None], results, np.nan)


def centers_and_units(scores: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Each view's shift, and the common scale, that put the labeled classes' means at -1 and +1.

    Agreement shrinks the scores towards a constant, which drags the threshold towards the smaller
    class long before it spoils the ranking.
    """
    labeled, signs = sample.labels.is_labeled, sample.labels.signs.T
    weights = (sample.present[:, labeled] * sample.label_weights)[:, :, None]
    means = []
    for side in (weights * (signs > 0), weights * (signs < 0)):
        totals, counts = (side * scores[:, labeled]).sum(axis=1), side.sum(axis=1)
        # A view with no such row takes the other views' mean, which agreement has taught it.
        pooled = totals.sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-300)
        means.append(
            np.divide(totals, counts, out=np.tile(pooled, (len(totals), 1)), where=counts > 0)
        )
    inside, outside = means
    return (inside + outside) / 2, np.maximum((inside - outside).mean(axis=0) / 2, SMALLEST_UNIT)


def mean_over_views(scores: np.ndarray, present: np.ndarray) -> np.ndarray:
    """From (views, rows, problems) to each row's mean over the views that it has."""
    return scores.sum(axis=0, where=present[:, :, None]) / present.sum(axis=0)[:, None]


def _solve(problem: Problem, solver: str, settings: Settings, start: Solution | None) -> Solution:
    if not settings.verbose:
        return solve(problem, solver, settings.tol, settings.max_iter, start)
    with verbose_bar(solver, " iterations") as bar:

        def show(n_iter: int, gap: float) -> None:
            bar.set_postfix_str(f"gap {gap:.1e}, tol {settings.tol:g}", refresh=False)
            bar.update(n_iter - bar.n)

        solution = solve(problem, solver, settings.tol, settings.max_iter, start, show)
        show(solution.n_iter, solution.certificate.gap)
    return solution
