import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from svm2k._utils import compiled

LOOP = """
from compiled import compiled
@compiled
def double(x):
    return 2 * x
print(double(21), sum(double.stats.cache_hits.values()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's cache folder")
@pytest.mark.parametrize(("cache", "second_run"), [("cache", "42 1"), ("loop.py/cache", "42 0")])
def test_compiling_in_a_read_only_install(tmp_path, cache, second_run):
    shutil.copy(Path(compiled.__file__), tmp_path)
    (tmp_path / "loop.py").write_text(LOOP)
    (tmp_path / "__pycache__").touch()  # a file in its place stops even root from writing there
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / cache), "NUMBA_CACHE_DIR": ""}
    runs = [
        subprocess.check_output([sys.executable, tmp_path / "loop.py"], env=environment, text=True)
        for _ in range(2)
    ]
    assert [run.strip() for run in runs] == ["42 0", second_run]


def test_a_change_to_the_decorators_file_is_compiled_afresh(tmp_path):
    source = Path(compiled.__file__).read_text(encoding="utf-8")
    loop = LOOP.replace("import compiled", "import compiled, larger")
    (tmp_path / "loop.py").write_text(loop.replace("2 * x", "larger(x, 42.0)"))
    for text, expected in [(source, "42.0"), (source.replace('(">")', '("<") '), "21.0")]:
        (tmp_path / "compiled.py").write_text(text, encoding="utf-8")
        output = subprocess.check_output([sys.executable, tmp_path / "loop.py"], text=True)
        assert output.split()[0] == expected


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cache_file_that_was_cut_short_is_written_again(tmp_path, suffix):
    shutil.copy(Path(compiled.__file__), tmp_path)
    (tmp_path / "loop.py").write_text(LOOP)

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, tmp_path / "loop.py"], env=environment)

    run()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:30])
    assert [run().split() for _ in range(2)] == [[b"42", b"0"], [b"42", b"1"]]


def test_a_full_disk_only_costs_the_cache(monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", fail)
    assert compiled.compiled(lambda x: 2 * x)(21) == 42


FITS = """
import numpy as np
from svm2k import SVM2K, textbook
views, y = textbook.two_views(30, seed=0)
y = np.where(np.arange(30) < 10, y, np.nan)
for solver in ("smo", "interior-point"):
    print(SVM2K(C_eta=0.05, solver=solver).fit(views, y).objective_)
grams = [view @ view.T for view in views]
print(SVM2K(C_eta=0.05, kernel="precomputed").fit(grams, y).objective_)
"""


def test_fits_without_the_compiler_reach_the_same_optimum():
    def objectives(disabled):
        environment = os.environ | {"NUMBA_DISABLE_JIT": disabled}
        output = subprocess.check_output([sys.executable, "-c", FITS], env=environment)
        return list(map(float, output.split()))

    assert objectives("1") == pytest.approx(objectives("0"), rel=1e-5)
