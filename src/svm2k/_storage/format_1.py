"""From the state of an estimator in format 1 to its state today."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svm2k._data import layout
from svm2k._estimators.base import set_name
from svm2k._estimators.probabilities import Calibrations
from svm2k._estimators.svm2k import SVM2K
from svm2k._estimators.svm2k_cv import SVM2KCV
from svm2k._search import ensemble
from svm2k._training.model import FittedModel
from svm2k._utils.checks import per_view, view_name
from svm2k._views.components import Components
from svm2k._views.diffusion import damped_coordinates
from svm2k._views.kernel_functions import Kernel
from svm2k._views.learning import diffusion_views, linear_kernel
from svm2k._views.view import Expansion, View

# The old classes only hold their attributes until `upgrade` has read them.
Layout = ViewSpace = DiffusionMap = Average = Model = Setting = SimpleNamespace
GivenFeatures = LearnedFeatures = SimpleNamespace
_SEARCH_GAMMA = 0.5


class Space(NamedTuple):
    family: str
    ranks: tuple[Any, Any]


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    if "Cs" in state:
        state |= {"preprocess": None, "scaling": "auto"}
        upgrade_fit = _upgrade_search
    elif "C_eta" in state:
        state |= {"preprocess": None, "scaling": None}
        upgrade_fit = _upgrade_svm2k
    else:
        return _upgrade_map(state) if "eigenvalues_" in state else state
    if "_layout" in state:
        state |= {"_layout": _layout(state["_layout"]), "preprocess_": [None, None]}
        upgrade_fit(state)
    return state


def _upgrade_map(state: dict[str, Any]) -> dict[str, Any]:
    landmarks = state.pop("_landmarks")
    arrays = state.pop("_projection"), state.pop("_offset"), state["eigenvalues_"]
    kernel = _kernel(state.pop("_function"), landmarks)
    return state | {"_components": Components(kernel, landmarks, *arrays)}


def _upgrade_svm2k(state: dict[str, Any]) -> None:
    views, expansions = map(list, zip(*map(_view, range(2), state.pop("_spaces")), strict=True))
    biases = np.reshape(state["intercept_"], (-1, 2)).T
    solutions = state.pop("_solutions")
    signs = np.array([_signs(solution.certificate, state["labeled_"]) for solution in solutions])
    state["model_"] = FittedModel(views, expansions, biases, solutions, signs)
    shared = per_view("C", state["C"])
    C = tuple(shared[k] if own is None else own for k, own in enumerate((state["C1"], state["C2"])))
    params = {name: state[name] for name in SVM2K().get_params()}
    state["fitted_params_"] = params | {"C": C, "C1": None, "C2": None}
    state["C_eta_"] = state["C_eta"]
    if (old := state["_calibrations"]) is not None:
        prepared = {set_name(views): calibration for views, calibration in old.items()}
        state["_calibrations"] = Calibrations(np.empty(0), np.empty(0), np.empty(0), prepared)


def _signs(certificate: Any, is_labeled: np.ndarray) -> np.ndarray:
    """The labels were not stored, but only one sign explains each row's slacks."""
    scores = certificate.scores[:, is_labeled]
    negative, positive = (
        np.abs(np.maximum(1 - sign * scores, 0) - certificate.xi).sum(axis=0) for sign in (-1, 1)
    )
    return np.where(positive < negative, 1.0, -1.0)


def _upgrade_search(state: dict[str, Any]) -> None:
    state["fitted_params_"] = {name: state[name] for name in SVM2KCV().get_params()}
    features, models = state.pop("_features"), state.pop("_models")
    spaces = list(dict.fromkeys(model.setting.space for model in models))
    mapped = [_mapped_views(features, k, spaces) for k in range(2)]
    members = []
    for old in models:
        exact, expansions = zip(*map(_view, range(2), old.spaces), strict=True)
        views = [mapped[k].get(old.setting.space, exact[k]) for k in range(2)]
        model = FittedModel(views, list(expansions), old.biases, [], np.empty(0))
        members.append(ensemble.Member(model, old.centers, old.units))
    prepared = {
        set_name([0 in views, 1 in views]): ensemble.Average(
            # Two classes used to have the logits -s and s, which are twice today's.
            old.weights,
            old.offsets,
            old.slope * (2 if len(old.offsets) == 1 else 1),
        )
        for views, old in state.pop("_averages").items()
    }
    state["_ensemble"] = ensemble.Ensemble(members, None, prepared)
    best = np.argmax(np.add(state["cv_results_"]["weight_1"], state["cv_results_"]["weight_2"]))
    state["best_score_"] = state["cv_results_"]["accuracy"][best]


def _layout(old: Any) -> layout.Layout:
    kernel_columns = [
        np.ones(width, dtype=bool) if is_precomputed else None
        for width, is_precomputed in zip(old.widths, old.precomputed, strict=True)
    ]
    per_view = list(old.widths), list(old.column_names), [None, None], kernel_columns
    return layout.Layout(old.columns, *per_view, old.table_width, old.table_names)


def _kernel(old: Kernel, rows: Any) -> Kernel:
    """The old center was the mean row, which would make sparse rows dense."""
    return replace(old, centre=None) if sparse.issparse(rows) else old


def _view(k: int, space: Any) -> tuple[View, Expansion]:
    if space.map is not None:
        columns = 0, len(space.map.eigenvalues_)
        view = View(linear_kernel(k), None, space.map._components, columns, space.normalize)
        return view, Expansion(space.weights)
    support = space.support if space.centres is None else space.centres
    return View(_kernel(space.kernel, support)), Expansion(space.weights, support)


def _mapped_views(features: Any, k: int, spaces: list[Space]) -> dict[Space, View]:
    """View k in each space in which it has a rank."""
    ranked = [space for space in spaces if space.ranks[k] is not None]
    if not ranked:
        return {}
    components, scaling, views = features._components[k]._components, None, {}
    if hasattr(features, "scalings"):
        scaling, anchors, walk = features.scalings[k], features._anchors[k], features._diffusion
        kernel = Kernel("rbf", _SEARCH_GAMMA, 1, 0.0, None, view_name(k))
        components = replace(components, kernel=kernel, landmarks=anchors)
        parts = [damped_coordinates(walk._modes, walk._rates, space.ranks[k]) for space in ranked]
        walks = diffusion_views(k, scaling, anchors, parts, walk._n_neighbors)
        views = dict(zip(ranked, walks, strict=True))
    for space in ranked:
        if space.family != "diffusion":
            columns = 0, min(space.ranks[k], len(components.variances))
            views[space] = View(linear_kernel(k), scaling, components, columns, normalize=True)
    return views
