"""The settings of a run, and how they are read from the command line and from papermill."""

import ast
import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Final, Literal, Self

from svm2k._utils.checks import one_of, per_view, positive, positive_integer

AUTO: Final = "auto"
Auto = Literal["auto"]
# In the class notebook, this stands for the value that the recipe carries.
CARRIED = "recipe"
_DEFAULT_SEEDS = {"n_splits": 10, "first_seed": 0}  # The paper takes ten splits.
# `svm2k reproduce` passes some parameters in this variable, as JSON, so that the executed notebook
# does not record them: the number of jobs, a scheduler, scratch files and private folders.
OVERRIDES_VARIABLE = "SVM2K_NOTEBOOK_OVERRIDES"


@dataclass(frozen=True)
class Settings:
    """The experiment's settings. The defaults are those of the recipe ``"halves"``.

    A recipe is a way to compute two views of an image: see :func:`svm2k.images.extract_table`. Each
    default is the value that gave its method the best accuracy on validation splits
    (:ref:`ch-features`). A regularization parameter or a rank that is ``"auto"`` is chosen in each
    split, by cross-validation on that split's labeled rows.

    Attributes
    ----------
    labeled_fraction : float
        The share of the images that keep their labels. The paper's is 5%.
    C, C_eta, rank
        The hyperparameters of :class:`svm2k.SVM2K`. ``C`` may be a pair, with a value for each
        view, and ``rank=None`` leaves the views as they are.
    svm_C, svm_rank
        The hyperparameters of the concatenated SVM. The one-view SVMs get twice this C, as their
        kernel is half as large.
    full_rank_C : float
        The ``C`` of the concatenated SVM at full rank, that is, without kernel PCA.
    class_weight : "balanced" or None
        The class weights that every method uses.
    radius : float, optional
        One bound on the norm of ``(w, b)`` for both Rademacher complexities. With ``None`` each
        model's own norm is its radius, and SVM_2K's complexity can then be the larger one.
    rivals : {"halves", "keypoints", "auto"}
        Which hyperparameters the other baselines get: those that were tuned for the named recipe,
        or with ``"auto"`` those that cross-validation chooses in each split.
    """

    labeled_fraction: float = 0.05
    C: float | tuple[float, float] | Auto = 50.0
    C_eta: float | Auto | Literal["scale"] = 3.5
    rank: int | Auto | None = 60
    svm_C: float | Auto = 0.5
    svm_rank: int | Auto | None = 60
    full_rank_C: float | Auto = 5.0
    class_weight: str | None = "balanced"
    radius: float | None = None
    rivals: str = "halves"

    def __post_init__(self) -> None:
        if positive("labeled_fraction", self.labeled_fraction) >= 1:
            raise ValueError(f"labeled_fraction must be below 1; got {self.labeled_fraction}.")
        if isinstance(self.C, list):  # papermill and JSON turn a pair into a list
            object.__setattr__(self, "C", tuple(self.C))
        if self.C != AUTO:
            for C in per_view("C", self.C):
                positive("C", C)
        if self.C_eta not in (AUTO, "scale"):
            positive("C_eta", self.C_eta, or_zero=True)
        for name in ("svm_C", "full_rank_C"):
            if getattr(self, name) != AUTO:
                positive(name, getattr(self, name))
        for name in ("rank", "svm_rank"):
            if getattr(self, name) not in (None, AUTO):
                positive_integer(name, getattr(self, name))
        if self.class_weight not in ("balanced", None):
            raise ValueError(f"class_weight must be 'balanced' or None; got {self.class_weight!r}.")
        if self.radius is not None:
            positive("radius", self.radius)
        one_of("rivals", self.rivals, ("halves", "keypoints", AUTO))

    @classmethod
    def for_features(cls, features: object, **given: Any) -> Self:
        """Return the settings that were tuned for the recipe ``"halves"`` or ``"keypoints"``.

        For any other features, every hyperparameter is ``"auto"``.

        Keyword arguments replace single settings. The values of C for ``"keypoints"`` suit raw
        counts, and kernel PCA rescales the counts. So if you give a method a rank with that recipe,
        its regularization parameters become ``"auto"``.
        """
        carried = _CARRIED.get(features if isinstance(features, str) else AUTO, _CARRIED[AUTO])
        settings = cls(**asdict(carried))
        if settings.rank is None and given.get("rank") is not None:
            settings = replace(settings, C=AUTO, C_eta=AUTO)
        if settings.svm_rank is None and given.get("svm_rank") is not None:
            settings = replace(settings, svm_C=AUTO)
        return replace(settings, **given)


# The winners of book/benchmarks/tuning.py. The other methods keep theirs in `Method.tuned`.
_CARRIED = {
    "halves": Settings(),
    "keypoints": Settings(
        C=(0.0025, 0.005),
        C_eta=1.5e-5,
        rank=None,
        svm_C=0.0016,
        svm_rank=None,
        full_rank_C=0.0016,
        class_weight=None,
        radius=2.0,  # the least whole number that holds every fit on the validation splits
        rivals="keypoints",
    ),
    AUTO: Settings(
        C=AUTO,
        C_eta=AUTO,
        rank=AUTO,
        svm_C=AUTO,
        svm_rank=AUTO,
        full_rank_C=AUTO,
        rivals=AUTO,
    ),
}


def default_parameters(features: object = "halves") -> dict[str, object]:
    return _DEFAULT_SEEDS | asdict(Settings.for_features(features))


def read_value(value: object) -> object:
    """Read text that spells a number or None as such, and any other word in lower case."""
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    try:
        return ast.literal_eval("None" if word == "none" else word)
    except (ValueError, SyntaxError):
        return word


def read_parameters(
    parameters: Mapping[str, object], features: object
) -> tuple[list[int], Settings]:
    """The seeds and the settings, with the recipe's own values for what is not given."""
    refuse_unknown(parameters, default_parameters())
    values = {name: read_value(value) for name, value in parameters.items()}
    given = _DEFAULT_SEEDS | {name: value for name, value in values.items() if value != CARRIED}
    first_seed = checked_integer("first_seed", given.pop("first_seed"), least=0)
    n_splits = checked_integer("n_splits", given.pop("n_splits"), least=1)
    return list(range(first_seed, first_seed + n_splits)), Settings.for_features(features, **given)


def all_parameters(seeds: Sequence[int], settings: Settings) -> dict[str, object]:
    """The inverse of `read_parameters`: a value for each name in `default_parameters`."""
    return {"n_splits": len(seeds), "first_seed": seeds[0], **asdict(settings)}


def checked_integer(name: str, value: object, least: int) -> int:
    if type(value) is not int or value < least:
        raise ValueError(f"{name} must be an integer, at least {least}; got {value!r}")
    return value


def refuse_unknown(names: Iterable[str], valid: Collection[str]) -> None:
    by_lower_case = {name.lower(): name for name in valid}
    for name in names:
        if name not in valid:
            close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
            hint = f" (did you mean {by_lower_case[close[0]]}?)" if close else ""
            raise ValueError(
                f"unknown parameter {name!r}{hint}; the valid ones are {', '.join(valid)}"
            )
