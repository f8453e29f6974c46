"""The settings of the views and of the solver, checked and in one object.

The parameters that say how to read the data have been applied by then, in the `TrainingSet`.
"""

from dataclasses import dataclass

from svm2k._views.settings import ViewSettings


@dataclass(frozen=True)
class Hyperparameters:
    """The settings of one SVM_2K. `views` and `C` have an entry for each view."""

    views: tuple[ViewSettings, ...]
    C: tuple[float, ...]
    C_eta: float
    epsilon: float
    tol: float
    solver: str = "auto"
    max_iter: int | None = None
    verbose: bool = False
