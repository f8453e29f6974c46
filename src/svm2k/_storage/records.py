"""Format 3: the package's own objects as plain dicts.

Each becomes a dict of its fields, with its tag under the key `TAG`. So a class can be moved or
renamed freely, but a change to its tag or its fields needs a new format and a migration.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from svm2k._data.layout import Layout
from svm2k._search.average import Average, Member
from svm2k._search.ensemble import Ensemble
from svm2k._search.held_out import HeldOut
from svm2k._search.stacking import Stacker
from svm2k._search.subsets import Imitator
from svm2k._training.calibration import Calibration
from svm2k._training.fingerprint import Fingerprint
from svm2k._training.model import FittedModel
from svm2k._training.probabilities import CalibrationRows, Calibrations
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
    "ensemble": Ensemble,
    "member": Member,
    "average": Average,
    "stacker": Stacker,
    "imitator": Imitator,
    "held-out scores": HeldOut,
}
_TAGS = {cls: tag for tag, cls in _CLASSES.items()}


def to_records(state: State) -> State:
    def as_dict(value: Any) -> Any:
        if type(value) not in _TAGS:
            return value
        own = {field.name: getattr(value, field.name) for field in fields(value)}
        return {TAG: _TAGS[type(value)], **own}

    return convert_nested(state, before=as_dict)


def from_records(state: State) -> State:
    def as_object(value: Any) -> Any:
        if not (type(value) is dict and TAG in value):
            return value
        return _CLASSES[value.pop(TAG)](**value)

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
