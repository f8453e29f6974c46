"""The format version of a pickled estimator."""

from typing import Any

from sklearn.base import BaseEstimator

FORMAT_VERSION = 2
_KEY = "_svm2k_format"


class VersionedEstimator(BaseEstimator):
    """Writes its format into its state, opens earlier formats, and refuses later ones."""

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop("_warm", None)  # copies of the training data, and their Gram matrices
        return state | {_KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_KEY, 1)
        if version == 1:
            from svm2k._storage.format_1 import upgrade

            state = upgrade(state)
        elif version != FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version!r}, and this svm2k reads "
                f"formats up to {FORMAT_VERSION}. Install a later svm2k."
            )
        super().__setstate__(state)
