"""A reader can make each stored result again, from its commit and its command."""

import shlex
from pathlib import Path

import pytest

from svm2k_book import load_benchmark

ROOT = Path(__file__).parents[2]
NAMES = sorted(path.stem for path in (ROOT / "src" / "svm2k_book" / "results").glob("*.csv"))


@pytest.mark.parametrize("name", NAMES)
def test_the_result_was_made_by_committed_code(name):
    commit = load_benchmark(name).attrs.get("commit")
    assert commit, f"{name}.csv names no commit. Run its script in a clone."
    assert not commit["uncommitted_changes"], f"Commit the code, then make {name}.csv again."


@pytest.mark.parametrize("name", NAMES)
def test_the_script_that_made_the_result_still_exists(name):
    _, script, *_ = shlex.split(load_benchmark(name).attrs["command"])
    assert (ROOT / script).is_file()
