"""Saving and opening an estimator: its format version, and the chain of migrations."""

from sklearn.base import BaseEstimator

from svm2k._storage import format_1, format_2, format_3
from svm2k._storage.old_modules import OldObject
from svm2k._storage.records import State, convert_nested, estimator_record, from_records, to_records
from svm2k.problem import Certificate, Solution

FORMAT_VERSION = 4
_VERSION_KEY = "_svm2k_format"
# Each takes a state of this format, as a dict, and returns it in the next format.
_MIGRATIONS = {1: format_1.upgrade, 2: format_2.upgrade, 3: format_3.upgrade}


class VersionedEstimator(BaseEstimator):
    """Saves plain data with a version number, opens earlier formats, and refuses later ones."""

    def __getstate__(self) -> State:
        state = self._saved_attributes()
        if "estimators_" in state:
            state["estimators_"] = [
                estimator_record(type(one), one._saved_attributes()) for one in state["estimators_"]
            ]
        return to_records(state) | {_VERSION_KEY: FORMAT_VERSION}

    def _saved_attributes(self) -> State:
        state = dict(super().__getstate__())
        state.pop("_warm", None)  # It holds copies of the training data, and their Gram matrices.
        return state

    def __setstate__(self, state: State) -> None:
        state = dict(state)
        version = state.pop(_VERSION_KEY, 1)
        if version not in (*_MIGRATIONS, FORMAT_VERSION):
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version!r}, and this svm2k reads "
                f"formats up to {FORMAT_VERSION}. Install a later svm2k."
            )
        if version <= 2:
            state = convert_nested(state, before=_old_object_as_dict)
        for earlier in range(version, FORMAT_VERSION):
            state = _MIGRATIONS[earlier](state)
        super().__setstate__(from_records(state))


def _old_object_as_dict(value: object) -> object:
    return vars(value) if isinstance(value, OldObject | Solution | Certificate) else value
