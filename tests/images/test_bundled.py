"""A user who has the archives gets the bundled tables from them."""

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from svm2k.experiment._plan import make_plan
from svm2k.images import image_files, load_bundled
from svm2k.images._extraction import file_checksum
from svm2k.images._tasks import bundled_names


def test_the_bundled_tables_list_every_file_of_the_archives(public_data):
    sources = make_plan(public_data / "fergus2003", None, None, {}).sources
    assert tuple(sorted(sources)) == bundled_names()
    for name, folder in sources.items():
        files, table = image_files(folder), load_bundled(name)
        assert tuple(file.name for file in files) == table.files
        assert tuple(map(file_checksum, files)) == table.checksums


@pytest.mark.parametrize(("features", "n_pictures"), [("halves", 10), ("keypoints", 1)])
def test_the_bundled_rows_are_what_the_command_computes(
    public_data, tmp_path, features, n_pictures
):
    """On a few pictures of each class, and on its largest."""
    rng, rows = np.random.default_rng(0), {}
    for name, folder in make_plan(public_data / "fergus2003", None, None, {}).sources.items():
        table = load_bundled(name)
        drawn = rng.choice(len(table), n_pictures, replace=False)
        rows[name] = np.union1d(drawn, table.sizes.prod(axis=1).argmax())
        (tmp_path / folder.name).mkdir()
        for file in np.take(table.files, rows[name]):
            (tmp_path / folder.name / file).symlink_to(folder / file)

    tables, faults = make_plan(tmp_path, None, None, {}, features).load_tables(None, False)
    assert not faults
    for name, table in tables.items():
        bundled = load_bundled(name, features)
        assert table.recipe == bundled.recipe
        np.testing.assert_array_equal(table.sizes, bundled.sizes[rows[name]])
        np.testing.assert_allclose(table.sharpness, bundled.sharpness[rows[name]], atol=0.01)
        # Another JPEG decoder or BLAS may move a few entries across a threshold.
        for found, stored in zip(table.views, bundled.views, strict=True):
            cosines = np.sum(normalize(found) * normalize(stored[rows[name]]), axis=1)
            assert cosines.min() > 0.99
            np.testing.assert_allclose(
                np.abs(found).sum(axis=1), np.abs(stored[rows[name]]).sum(axis=1), rtol=0.02
            )
