"""What a batch is asked to do, checked before any of it starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from svm2k.experiment._settings import (
    Settings,
    all_parameters,
    default_parameters,
    read_parameters,
    refuse_unknown,
)
from svm2k.images._collections import (
    class_folders,
    has_class_folders,
    match_class,
    plain_name,
    usual_name,
)
from svm2k.images._extraction import extract_tables
from svm2k.images._feature_table import FeatureTable
from svm2k.images._recipes import Recipe, find_recipe, recipe_name
from svm2k.images._tasks import bundled_folder


@dataclass(frozen=True)
class Plan:
    """The classes, splits and settings of a batch, or of one setting of a sweep.

    `sources` maps each class, and the background, to its folder of images if there is a `recipe`
    to describe them by, and else to its feature table. `data` holds them, unless they are bundled.
    `features` names the recipe whose settings are the defaults. `given` holds the parameters that
    the user set, and `swept` the values that set this plan apart in its sweep.
    """

    classes: list[str]
    background: str
    data: Path | None
    sources: dict[str, Path]
    recipe: Recipe | None
    features: str | None
    seeds: list[int]
    settings: Settings
    given: dict[str, object] = field(default_factory=dict)
    swept: dict[str, object] = field(default_factory=dict)

    @property
    def parameters(self) -> dict[str, object]:
        return all_parameters(self.seeds, self.settings)

    @property
    def folder(self) -> str:
        """The start of the names of this plan's files in the output folder."""
        return f"sweep/{setting_name(self.swept)}/" if self.swept else ""

    def load_tables(
        self, cache: str | Path | None, show_progress: bool
    ) -> tuple[dict[str, FeatureTable], dict[str, list[str]]]:
        """The tables of the readable sources, and the unreadable files of the others."""
        if self.recipe:
            return extract_tables(self.sources, self.recipe, cache, show_progress)
        sources = self.sources.items()
        return {name: replace(FeatureTable.load(path), name=name) for name, path in sources}, {}


def setting_name(swept: Mapping[str, object]) -> str:
    return ",".join(f"{name}={value}" for name, value in swept.items())


def default_features(is_bundled: bool) -> str:
    """The paper's images get the reconstruction, and a user's own get the stronger recipe."""
    return "keypoints" if is_bundled else "halves"


def make_plan(
    data: Path | None,
    classes: Sequence[str] | None,
    background: str | None,
    parameters: Mapping[str, object],
    features: str | None = None,
) -> Plan:
    """Check a request, and raise an error that lists the valid names for an unknown one."""
    refuse_unknown(parameters, default_parameters())
    recipe = find_recipe(features or default_features(is_bundled=not data))
    folder = data or bundled_folder(str(recipe.features))
    tables = {path.stem: path for path in sorted(folder.glob("[!.]*.npz"))}
    has_images = data and (not tables or has_class_folders(data))
    sources = class_folders(folder) if has_images else tables
    names, negative = _class_names(list(sources), classes, background)
    if not data:
        names = {source: source for source in names}

    fingerprint = recipe.fingerprint if has_images else FeatureTable.load(tables[negative]).recipe
    if features:
        refuse_other_features(recipe, fingerprint, f"the feature tables in {folder}")
    seeds, settings = read_parameters(parameters, recipe_name(fingerprint))
    return Plan(
        classes=[name for source, name in names.items() if source != negative],
        background=names[negative],
        data=data,
        sources={name: sources[source] for source, name in names.items()},
        recipe=recipe if has_images else None,
        features=recipe_name(fingerprint),
        seeds=seeds,
        settings=settings,
        given=dict(parameters),
    )


def refuse_other_features(asked: Recipe, fingerprint: str, tables: str) -> None:
    if fingerprint != asked.fingerprint and recipe_name(fingerprint) != asked.features:
        raise ValueError(
            f"{asked.features} did not compute {tables}. Name no features to use the tables as "
            "they are, or give the images instead."
        )


def sweep_plans(plan: Plan, sweeps: Mapping[str, Sequence[object]]) -> list[Plan]:
    """One plan for each combination of the swept values; with no sweep, `plan` alone."""
    plans: list[Plan] = []
    for values in product(*sweeps.values()):
        given = dict(zip(sweeps, values, strict=True))
        seeds, settings = read_parameters(plan.given | given, plan.features)
        one = replace(plan, seeds=seeds, settings=settings)
        swept = {name: one.parameters[name] for name in sweeps}
        if any(other.swept == swept for other in plans):
            raise ValueError(f"the sweep holds the setting {swept} twice")
        plans.append(replace(one, swept=swept))
    return plans


def _class_names(
    available: list[str], classes: Sequence[str] | None, background: str | None
) -> tuple[dict[str, str], str]:
    """The name under which each source that is needed is reported, and the background's source."""
    try:
        negative = match_class(background or "background", available, "background")
    except ValueError as error:
        if background:
            raise
        raise ValueError(f"name the negative class with --background: {error}") from None

    if classes:
        # Each keeps the spelling that was asked for, in lower case.
        asked = {match_class(wanted, available): plain_name(wanted) for wanted in classes}
    else:
        asked = {source: _default_name(source, available) for source in available}
        del asked[negative]
    if negative in asked:
        raise ValueError(f"{asked[negative]!r} is the background, so it cannot be a class too")
    if not asked:
        raise ValueError(f"there is no class besides the background, {negative!r}")
    return {**asked, negative: _default_name(negative, available)}, negative


def _default_name(source: str, available: list[str]) -> str:
    """Call ``airplanes_side`` ``airplanes``, unless another folder answers to that."""
    own = match_class(source, available)
    namesakes = [other for other in available if usual_name(other) == usual_name(own)]
    return usual_name(own) if len(namesakes) == 1 else plain_name(own)
