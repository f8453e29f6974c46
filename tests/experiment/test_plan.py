import numpy as np
import pytest

from svm2k.experiment import Settings
from svm2k.experiment._plan import make_plan, sweep_plans
from svm2k.images import FeatureTable


@pytest.fixture
def data(tmp_path):
    def make(*names):
        for name in names:
            (tmp_path / name).mkdir()
            (tmp_path / name / "0001.jpg").touch()
        return tmp_path

    return make


def test_the_default_is_the_papers_experiment():
    plan = make_plan(None, None, None, {})
    assert (plan.classes, plan.background) == (["airplanes", "faces", "motorbikes"], "background")
    assert (plan.seeds, plan.settings.labeled_fraction) == (list(range(10)), 0.05)


def test_bundled_classes_match_in_any_case_and_run_once():
    plan = make_plan(None, ["FACES", "Airplanes_side", "faces"], None, {})
    assert plan.classes == ["faces", "airplanes"]


def test_the_original_archives(data):
    root = data("airplanes_side", "background", "faces", "motorbikes_side")
    plan = make_plan(root, None, None, {})
    assert plan.classes == ["airplanes", "faces", "motorbikes"]
    assert plan.sources["motorbikes"] == root / "motorbikes_side"
    assert make_plan(root, ["Airplanes"], None, {}).sources["airplanes"] == root / "airplanes_side"


def test_caltech_101(data):
    root = data("BACKGROUND_Google", "Leopards", "watch")
    plan = make_plan(root, ["leopards"], None, {})
    assert plan.sources == {"leopards": root / "Leopards", "background": root / "BACKGROUND_Google"}


def test_an_archive_name_never_takes_another_folders_place(data):
    plan = make_plan(data("airplanes", "airplanes_side", "background"), None, None, {})
    assert plan.classes == ["airplanes", "airplanes_side"]


@pytest.mark.parametrize(
    ("classes", "background", "message"),
    [
        (["cow"], "dog", "unknown class 'cow'; the valid ones are 'cat', 'dog'"),
        (["cat"], "cow", "unknown background 'cow'; the valid ones are 'cat', 'dog'"),
        (["cat"], None, "--background.*'cat', 'dog'"),
        (["CAT"], "cat", "is the background"),
    ],
)
def test_bad_names(data, classes, background, message):
    with pytest.raises(ValueError, match=message):
        make_plan(data("cat", "dog"), classes, background, {})


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"c_eta": 1}, r"did you mean C_eta.*valid ones are n_splits, first_seed, .*rank"),
        ({"n_splits": 0}, "n_splits"),
        ({"n_splits": 2.5}, "n_splits"),
        ({"first_seed": -1}, "first_seed"),
        ({"C_eta": "big"}, "C_eta"),
        ({"labeled_fraction": 5}, "labeled_fraction"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        make_plan(None, None, None, parameters)


def test_each_recipe_brings_its_settings_and_a_parameter_replaces_one(data):
    assert make_plan(None, None, None, {}, "halves").settings == Settings()
    settings = make_plan(None, None, None, {"C": "7"}, "Keypoints").settings
    assert (settings.C, settings.rank, settings.class_weight) == (7, None, None)
    own = make_plan(data("a", "background"), None, None, {"rank": "none"}, "svm2k.images:describe")
    assert (own.settings.C, own.settings.rank, own.settings.rivals) == ("auto", None, "auto")


def test_own_features_need_images():
    with pytest.raises(ValueError, match="needs a folder of images"):
        make_plan(None, None, None, {}, "svm2k.images:describe")


def test_a_folder_of_tables_is_taken_as_it_is(tmp_path):
    for name in ("Owls", "background"):
        FeatureTable.from_arrays(name, [np.eye(3), np.eye(3)]).save(tmp_path / f"{name}.npz")
    plan = make_plan(tmp_path, None, None, {})
    assert (plan.classes, plan.recipe, plan.settings.C) == (["owls"], None, "auto")
    with pytest.raises(ValueError, match="keypoints did not compute"):
        make_plan(tmp_path, None, None, {}, "keypoints")


def test_sweeps_cross_and_keep_the_other_parameters():
    plan = make_plan(None, None, None, {"C": "3"})
    plans = sweep_plans(plan, {"rank": ["5", "none"], "n_splits": ["1", "2"]})
    found = [(p.settings.rank, len(p.seeds), p.settings.C) for p in plans]
    assert found == [(5, 1, 3), (5, 2, 3), (None, 1, 3), (None, 2, 3)]
    assert sweep_plans(plan, {}) == [plan]
    with pytest.raises(ValueError, match="twice"):
        sweep_plans(plan, {"C_eta": ["0.1", "0.10"]})


def test_the_papers_images_get_the_reconstruction_unless_the_halves_are_asked_for():
    for features, expected in (None, "keypoints"), ("halves", "halves"):
        plan = make_plan(None, None, None, {}, features)
        assert (plan.features, plan.settings) == (expected, Settings.for_features(expected))


def test_a_rank_frees_the_values_of_C_that_were_tuned_for_raw_counts():
    plan = make_plan(None, None, None, {"C_eta": "0.1"})
    full, low = (p.settings for p in sweep_plans(plan, {"rank": ["none", "40"]}))
    assert (full.C, full.C_eta) == (Settings.for_features("keypoints").C, 0.1)
    assert (low.C, low.C_eta, low.svm_C) == ("auto", 0.1, full.svm_C)
    assert make_plan(None, None, None, {"svm_rank": 40}).settings.svm_C == "auto"
