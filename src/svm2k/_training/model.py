"""Training SVM_2K on features.

Every fit in the package ends in `train`, which solves one problem for two classes, and one for
each class against the rest if there are more.
"""

from dataclasses import dataclass

import numpy as np

from svm2k._data.tables import Table
from svm2k._data.training_set import TrainingSet
from svm2k._training.features import Features, Hyperparameters
from svm2k._utils.progress import verbose_bar
from svm2k._views.view import Expansion, View
from svm2k.problem import Problem, Solution
from svm2k.solvers._choice import Solve, prepare_solves


@dataclass(frozen=True, eq=False)
class FittedModel:
    """What prediction needs: the views, their weights, and biases of shape (views, problems)."""

    views: list[View]
    expansions: list[Expansion]
    biases: np.ndarray

    def scores(self, k: int, features: Table) -> np.ndarray:
        """View k's scores, of shape (rows, problems), from what its `transform` gave."""
        return self.views[k].scores(features, self.expansions[k]) + self.biases[k]


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """A model, its settings, and the certified solution of each of its binary problems."""

    model: FittedModel
    settings: Hyperparameters
    solutions: list[Solution]

    @property
    def scores(self) -> np.ndarray:
        """Of shape (views, rows, problems). Ignore the entries of a view that the row lacks."""
        return np.stack([solution.certificate.scores for solution in self.solutions], axis=-1)


def train(
    features: Features, settings: Hyperparameters, start: TrainingResult | None = None
) -> TrainingResult:
    """Fit one SVM_2K. SMO begins at `start`, which must be a fit to the same rows and labels."""
    data = features.data
    solver, grams = features.solver_and_grams(settings)
    labeled, agreeing = np.flatnonzero(data.labels.is_labeled), np.flatnonzero(data.agreeing)
    row_factors = data.class_weights[data.labels.codes] * data.label_weights
    C = np.outer(settings.C, row_factors) * data.present[:, labeled]
    agreement_weights = _agreement_weights(data)

    problems = [
        Problem(
            grams,
            y,
            labeled,
            agreeing,
            C,
            settings.C_eta,
            settings.epsilon,
            agreement_weights,
            features.cache.workspace,
        )
        for y in data.labels.signs
    ]
    starts = start.solutions if start else [None] * len(problems)
    solves = prepare_solves(problems, solver, settings.tol, settings.max_iter, starts)
    solutions = [_with_progress(solve, solver, settings) for solve in solves]

    pairs = zip(problems, solutions, strict=True)
    g = np.stack([problem.coefficients(one.alpha, one.beta) for problem, one in pairs], axis=-1)
    expansions = [
        view.expansion(features.centered(k), g[k]) for k, view in enumerate(features.views)
    ]
    biases = np.column_stack([solution.bias for solution in solutions])
    for k, center in enumerate(features.cache.centers):
        if center is not None:
            biases[k] -= center @ expansions[k].weights
    return TrainingResult(FittedModel(features.views, expansions, biases), settings, solutions)


def _agreement_weights(data: TrainingSet) -> np.ndarray | None:
    """None if they would all be 1, which saves a large array."""
    if data.present.all() and (data.weights == 1).all():
        return None
    return data.present[:, data.agreeing] * data.weights[data.agreeing]


def _with_progress(solve: Solve, solver: str, settings: Hyperparameters) -> Solution:
    if not settings.verbose:
        return solve(None)
    with verbose_bar(solver, " iterations") as bar:

        def show(n_iter: int, gap: float) -> None:
            bar.set_postfix_str(f"gap {gap:.1e}, tol {settings.tol:g}", refresh=False)
            bar.update(n_iter - bar.n)

        solution = solve(show)
        show(solution.n_iter, solution.certificate.gap)
    return solution
