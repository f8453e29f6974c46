"""Every benchmark runs at a tiny size, so that no refactor breaks one unseen."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).parents[2] / "book" / "benchmarks"
SCRIPTS = sorted(p for p in FOLDER.glob("*.py") if "__main__" in p.read_text(encoding="utf-8"))


def run_trial(script, folder, **variables):
    environment = os.environ | {"SVM2K_TRIAL": str(folder), **variables}
    return subprocess.run(
        [sys.executable, script], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_the_script_runs_and_stores_rows(script, tmp_path, request):
    """Each script runs without the public data first, as it does on a fresh clone."""
    run = run_trial(script, tmp_path)
    if "Set SVM2K_DATA" in run.stderr:
        run = run_trial(script, tmp_path, SVM2K_DATA=str(request.getfixturevalue("public_data")))
    assert run.returncode == 0, run.stderr
    tables = [pd.read_csv(path, comment="#") for path in tmp_path.glob("*.csv")]
    assert tables
    assert not any(table.empty for table in tables)
