"""The parameters of a run, read alike from the command line and from papermill."""

import ast
import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from svm2k.experiment._settings import Settings

# In the class notebook, this stands for the value that the recipe carries.
CARRIED = "recipe"
_DEFAULT_SEEDS: dict[str, Any] = {"n_splits": 10, "first_seed": 0}


def default_parameters(features: object = "halves") -> dict[str, Any]:
    return _DEFAULT_SEEDS | asdict(Settings.for_features(features))


def read_value(value: Any) -> Any:
    """Read text that spells a number or None as such, and any other word in lower case."""
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    try:
        return ast.literal_eval("None" if word == "none" else word)
    except (ValueError, SyntaxError):
        return word


def read_parameters(parameters: Mapping[str, Any], features: object) -> tuple[list[int], Settings]:
    """The seeds and the settings, with the recipe's own values for what is not given."""
    refuse_unknown(parameters, default_parameters())
    values = {name: read_value(value) for name, value in parameters.items()}
    given = _DEFAULT_SEEDS | {name: value for name, value in values.items() if value != CARRIED}
    seeds = read_seeds(given.pop("first_seed"), given.pop("n_splits"))
    return list(seeds), Settings.for_features(features, **given)


def all_parameters(seeds: Sequence[int], settings: Settings) -> dict[str, Any]:
    """The inverse of `read_parameters`: a value for each name in `default_parameters`."""
    return {"n_splits": len(seeds), "first_seed": seeds[0], **asdict(settings)}


def read_seeds(first_seed: int, n_splits: int) -> range:
    for name, value, least in (("first_seed", first_seed, 0), ("n_splits", n_splits, 1)):
        if type(value) is not int or value < least:
            raise ValueError(f"{name} must be an integer, at least {least}; got {value!r}")
    return range(first_seed, first_seed + n_splits)


def refuse_unknown(names: Iterable[str], valid: Collection[str]) -> None:
    by_lower_case = {name.lower(): name for name in valid}
    for name in names:
        if name not in valid:
            close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
            hint = f" (did you mean {by_lower_case[close[0]]}?)" if close else ""
            raise ValueError(
                f"unknown parameter {name!r}{hint}; the valid ones are {', '.join(valid)}"
            )
