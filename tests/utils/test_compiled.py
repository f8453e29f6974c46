import ast
import importlib
import os
import pkgutil
import subprocess
import sys
from inspect import getsource

import pytest
from numba.extending import is_jitted

import svm2k


def test_no_loop_uses_a_name_from_another_file_of_the_package():
    """numba would keep the cached loop after a change to that file."""
    names = [found.name for found in pkgutil.walk_packages(svm2k.__path__, "svm2k.")]
    n_loops = 0
    for module in map(importlib.import_module, names):
        loops = [one.py_func for one in vars(module).values() if is_jitted(one)]
        loops = [loop for loop in loops if loop.__module__ == module.__name__]
        if not loops:
            continue
        n_loops += len(loops)
        imported = {
            alias.asname or alias.name
            for node in ast.parse(getsource(module)).body
            if isinstance(node, ast.ImportFrom) and node.module.startswith("svm2k")
            for alias in node.names
        }
        for loop in loops:
            assert imported & set(loop.__code__.co_names) <= {"larger", "smaller"}, loop
    assert n_loops > 20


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
