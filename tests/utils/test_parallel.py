"""Progress bars, warnings and threads."""

import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from svm2k import SVM2K, SVM2KCV, diagnose
from svm2k._utils import progress
from svm2k._utils.advice import silenced, warn
from svm2k._utils.parallel import map_in_threads, run_with_progress

SEARCH = """
import sys
import numpy as np
from svm2k import SVM2KCV, textbook
from svm2k._utils import progress

progress._PATIENT_SECONDS = float(sys.argv[1])
sys.stderr.isatty = lambda: sys.argv[2] == "terminal"
views, y = textbook.two_views(60, seed=0)
SVM2KCV(ranks=[5]).fit(views, np.where(np.arange(60) < 20, y, np.nan))
"""


@pytest.mark.parametrize(
    ("patience", "stream", "is_shown"),
    [("0", "terminal", True), ("1000", "terminal", False), ("0", "log", False)],
)
def test_a_search_shows_progress_in_a_terminal_once_it_has_lasted(patience, stream, is_shown):
    environment = {name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"}
    command = [sys.executable, "-c", SEARCH, patience, stream]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert ("cross-validation" in run.stderr) == is_shown


def test_fits_need_no_error_stream(two_views, monkeypatch):
    views, y, truth = two_views(shift=3)
    monkeypatch.setattr(sys, "stderr", None)
    monkeypatch.setattr(progress, "_PATIENT_SECONDS", 0)
    for model in SVM2K(C_eta="scale", verbose=True), SVM2KCV(ranks=[3]):
        assert model.fit(views, y).score(views, truth) > 0.9


def test_the_callers_warning_filters_reach_the_workers():
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="from afar"):
        run_with_progress("", warnings.warn, [("from afar",)] * 2, n_jobs=2)


def test_a_diagnosis_in_threads_leaves_the_warnings_as_they_were(two_views):
    views, y, _ = two_views()
    before = list(warnings.filters)
    with joblib.parallel_config("threading"):
        diagnose(SVM2K(C_eta="scale"), views, y, n_jobs=4)
    assert warnings.filters == before


def test_silencing_one_thread_leaves_the_others_audible():
    with silenced(), pytest.warns(UserWarning, match="other thread") as caught:  # noqa: PT031
        warn("this thread", stacklevel=1)
        with ThreadPoolExecutor() as pool:
            pool.submit(warn, "other thread", stacklevel=1).result()
    assert len(caught) == 1


def blas_threads():
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return max((pool["num_threads"] for pool in pools), default=1)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_threads_follow_the_limit_on_blas_and_keep_the_callers_state(n_threads):
    def work(part):
        is_main = threading.current_thread() is threading.main_thread()
        return part, is_main, blas_threads(), np.geterr()["over"]

    with threadpool_limits(n_threads), np.errstate(over="ignore"):
        if blas_threads() != n_threads:
            pytest.skip("this BLAS does not let its threads be set")
        results = map_in_threads(work, range(5))
        assert blas_threads() == n_threads
    assert results == [(part, n_threads == 1, 1, "ignore") for part in range(5)]
