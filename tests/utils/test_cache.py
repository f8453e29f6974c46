import joblib
import numpy as np
import pytest

from svm2k._utils.cache import DiskCache


def cache_in(folder, depends_on="settings"):
    return DiskCache(folder, depends_on=depends_on, what="values")


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_keys_and_dependencies_are_compared_by_content(tmp_path):
    cache_in(tmp_path, [np.arange(5000), {"C": 1, "rank": 2}]).put(("seed", 1), b"value")

    same = cache_in(tmp_path, [np.arange(5000), {"rank": 2, "C": 1}])
    assert same.get(("seed", 1)) == b"value"
    assert same.get(("seed", 2)) is None

    changed = np.arange(5000)
    changed[2500] = 0  # `repr` would leave this entry out
    assert cache_in(tmp_path, [changed, {"C": 1, "rank": 2}]).get(("seed", 1)) is None


@pytest.mark.parametrize(
    "damage",
    [lambda entry: b"", lambda entry: entry[:-1], lambda entry: entry.replace(b"91.3", b"91.7")],
    ids=["emptied", "cut short", "one digit changed"],
)
def test_a_damaged_entry_is_missing_until_it_is_stored_again(tmp_path, damage):
    cache = cache_in(tmp_path)
    cache.put("accuracy", b"91.3")
    (path,) = files_in(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    assert cache.get("accuracy") is None
    cache.put("accuracy", b"91.3")
    assert cache.get("accuracy") == b"91.3"


def test_an_unwritable_folder_warns_once(tmp_path):
    (tmp_path / "file").touch()
    cache = cache_in(tmp_path / "file")
    with pytest.warns(UserWarning, match="values are not being cached") as caught:
        [cache.put(key, b"value") for key in range(3)]
    assert len(caught) == 1
    assert cache.get(0) is None


def test_processes_that_share_an_entry_always_read_a_whole_value(tmp_path):
    values = [b"a" * 200_000, b"b" * 300_000]

    def write_and_read(value):
        cache = DiskCache(tmp_path, depends_on=None, what="values")
        seen = set()
        for _ in range(20):
            cache.put("key", value)
            seen.add(cache.get("key"))
        return seen

    for seen in joblib.Parallel(2)(joblib.delayed(write_and_read)(value) for value in values):
        assert seen <= set(values)
    assert len(files_in(tmp_path)) == 1
