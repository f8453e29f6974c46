import hashlib
import os

import numpy as np
import pytest
from PIL import Image

from svm2k.images import _halves as halves
from svm2k.images import extract_table


@pytest.fixture
def described(monkeypatch, tmp_path):
    """The images that are really computed in this test, which starts with an empty cache."""
    monkeypatch.setenv("SVM2K_CACHE", str(tmp_path / "cache"))
    seen, describe = [], halves.describe
    monkeypatch.setattr(halves, "describe", lambda grey: seen.append(grey) or describe(grey))
    return seen


def assert_rows_describe(table, paths):
    assert table.checksums == tuple(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths)
    for row, path in enumerate(paths):
        with Image.open(path) as image:
            truth = halves.describe(np.asarray(image) / 255)
        for view, expected in zip(table.views, truth, strict=True):
            np.testing.assert_array_equal(view[row], expected)


@pytest.mark.parametrize("jobs", [1, 2])
def test_rows_follow_the_files(tmp_path, write_images, jobs):
    paths = write_images(tmp_path / "Bricks", "brick", 5)
    table = extract_table(tmp_path / "Bricks", jobs=jobs, cache=tmp_path / "cache")
    assert (table.name, table.files) == ("Bricks", tuple(path.name for path in paths))
    assert table.sizes.tolist() == [[80, 112]] * 5
    assert_rows_describe(table, paths)


def test_the_cache_goes_by_content_not_by_name_or_date(tmp_path, write_images, described):
    folder = tmp_path / "a"
    paths = write_images(folder, "brick", 3)
    extract_table(folder)
    paths[2] = paths[2].rename(folder / "renamed.png")
    extract_table(folder)
    assert len(described) == 3

    before = paths[0].stat()
    write_images(folder, "grass", 1)
    os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    table = extract_table(folder)
    assert len(described) == 4
    assert_rows_describe(table, paths)


def test_another_recipe_misses_the_cache(tmp_path, write_images, described, monkeypatch):
    write_images(tmp_path / "a", "brick", 1)
    extract_table(tmp_path / "a")
    monkeypatch.setattr(halves, "fingerprint", lambda: "another")
    assert extract_table(tmp_path / "a").recipe == "another"
    assert len(described) == 2


def test_damaged_cache_entries_are_computed_again(tmp_path, write_images, described):
    paths = write_images(tmp_path / "a", "brick", 3)
    extract_table(tmp_path / "a")
    for entry, length in zip((tmp_path / "cache").glob("features/*/*"), (0, 3, 200), strict=True):
        entry.write_bytes(entry.read_bytes()[:length])
    table = extract_table(tmp_path / "a")
    assert len(described) == 6
    assert_rows_describe(table, paths)


def test_an_unwritable_cache_only_warns(tmp_path, write_images):
    paths = write_images(tmp_path / "a", "brick", 2)
    with pytest.warns(UserWarning, match="not being cached") as caught:
        assert len(extract_table(tmp_path / "a", cache=paths[0])) == 2
    assert len(caught) == 1


def test_flat_and_tiny_images_keep_their_rows_and_warn_even_when_cached(tmp_path, write_images):
    write_images(tmp_path, "brick", 1)
    Image.new("RGB", (60, 40), "teal").save(tmp_path / "flat.jpg")
    Image.fromarray(np.eye(4, dtype=np.uint8) * 255).save(tmp_path / "tiny.png")
    for _ in range(2):
        with pytest.warns(
            UserWarning, match=r"(?s)2 image.*flat\.jpg: flat.*tiny\.png: only 4 x 4"
        ):
            assert len(extract_table(tmp_path)) == 3


def test_all_unreadable_files_are_named_in_one_message(tmp_path, write_images):
    good, *bad = write_images(tmp_path, "brick", 4)
    bad[0].write_bytes(bad[0].read_bytes()[:500])
    bad[1].write_bytes(b"")
    bad[2].write_bytes(b"")
    with pytest.raises(ValueError, match="3 image") as error:
        extract_table(tmp_path)
    assert all(str(path) in str(error.value) for path in bad)
    assert str(good) not in str(error.value)


def test_progress_is_drawn_only_on_request_and_never_in_a_log(
    tmp_path, write_images, capsys, monkeypatch
):
    write_images(tmp_path / "a", "brick", 2)
    extract_table(tmp_path / "a", cache=tmp_path / "log", progress=True)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    extract_table(tmp_path / "a", cache=tmp_path / "one")
    assert capsys.readouterr().err == ""
    extract_table(tmp_path / "a", cache=tmp_path / "two", progress=True)
    assert "2/2" in capsys.readouterr().err


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no image"):
        extract_table(tmp_path)
