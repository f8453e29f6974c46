"""What a pickle holds: the package's own objects as plain dicts.

Each becomes a dict of its fields, with its tag under the key `TAG`. So a class can be moved or
renamed freely, but a change to its tag or its fields needs a new format and a migration.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import pandas as pd

from svm2k._data.layout import Layout
from svm2k._search.average import Average, Member
from svm2k._search.ensemble import Ensemble
from svm2k._search.held_out import HeldOut
from svm2k._search.stacking import Stacker
from svm2k._search.subsets import Imitator
from svm2k._storage.arrays import DistinctTables, as_levels
from svm2k._training.calibration import Calibration
from svm2k._training.fingerprint import Fingerprint
from svm2k._training.model import FittedModel
from svm2k._training.probabilities import CalibrationRows, Calibrations
from svm2k._training.readout import Readout
from svm2k._views.components import Components
from svm2k._views.diffusion import DiffusionMap
from svm2k._views.kernel_functions import Kernel
from svm2k._views.scaling import Scaling
from svm2k._views.view import Expansion, View

State = dict[str, Any]

TAG = "__svm2k__"
_CLASSES: dict[str, type] = {
    "layout": Layout,
    "model": FittedModel,
    "view": View,
    "kernel": Kernel,
    "scaling": Scaling,
    "principal components": Components,
    "diffusion map": DiffusionMap,
    "expansion": Expansion,
    "fingerprint": Fingerprint,
    "calibrations": Calibrations,
    "calibration": Calibration,
    "calibration rows": CalibrationRows,
    "readout": Readout,
    "ensemble": Ensemble,
    "member": Member,
    "average": Average,
    "stacker": Stacker,
    "imitator": Imitator,
    "held-out scores": HeldOut,
}
_TAGS = {cls: tag for tag, cls in _CLASSES.items()}
_PANDAS_KEYS = (pd.Index, pd.Series, pd.api.extensions.ExtensionArray)


def to_records(state: State) -> State:
    tables = DistinctTables()

    def as_dict(value: Any) -> Any:
        if type(value) in (tuple, list) and any(isinstance(key, _PANDAS_KEYS) for key in value):
            # These are the columns of `views`, and skops cannot save pandas' own sequences.
            return type(value)(list(key) if isinstance(key, _PANDAS_KEYS) else key for key in value)
        if packed := as_levels(value):
            return {TAG: "levels", "levels": packed[0], "indices": packed[1]}
        if type(value) not in _TAGS:
            return value
        # These objects never change, so they can share their arrays once they are opened again.
        own = {one.name: tables.first_equal_to(getattr(value, one.name)) for one in fields(value)}
        return {TAG: _TAGS[type(value)], **own}

    return convert_nested(state, before=as_dict)


def estimator_record(cls: type, attributes: State) -> State:
    """An estimator inside another. As a record it shares its arrays with the outer one."""
    return {TAG: "estimator", "class": cls, "attributes": attributes}


def from_records(state: State) -> State:
    def as_object(value: Any) -> Any:
        if not (type(value) is dict and TAG in value):
            return value
        tag = value.pop(TAG)
        if tag == "levels":
            return value["levels"][value["indices"]]
        if tag == "estimator":
            estimator = object.__new__(value["class"])
            vars(estimator).update(value["attributes"])
            return estimator
        return _CLASSES[tag](**value)

    return convert_nested(state, after=as_object)


def convert_nested(
    state: State,
    before: Callable[[Any], Any] = lambda value: value,
    after: Callable[[Any], Any] = lambda value: value,
) -> State:
    """Copy nested dicts and lists, converting each value `before` and `after` its own contents.

    A value that occurs twice is converted once, so what was shared stays shared.
    """
    converted: dict[int, Any] = {}

    def convert(original: Any) -> Any:
        if id(original) not in converted:
            value = before(original)
            if type(value) is dict:
                value = {key: convert(entry) for key, entry in value.items()}
            elif type(value) is list:
                value = [convert(entry) for entry in value]
            converted[id(original)] = after(value)
        return converted[id(original)]

    return convert(state)
