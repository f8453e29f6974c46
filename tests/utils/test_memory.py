"""The guard sees every limit on memory, and what is in use already."""

import subprocess
import sys

import pytest

from svm2k._utils import memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")

UNDER_ULIMIT = """
import resource, numpy as np, psutil
from svm2k import SVM2K
in_use = psutil.Process().memory_info().{field}
resource.setrlimit(resource.{limit}, (in_use + 10**9, resource.RLIM_INFINITY))
held = np.empty(6 * 10**8, dtype="u1")
views = np.random.default_rng(0).normal(size=(2, 7000, 2))
try:
    SVM2K().fit(views, np.where(np.arange(7000) < 20, np.arange(7000) % 2, np.nan))
except MemoryError as error:
    print(error)
"""


@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_fit_is_refused_under_ulimit(limit, field):
    code = UNDER_ULIMIT.format(limit=limit, field=field)
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "7,000 rows needs about" in output


@pytest.mark.parametrize(
    ("own", "files"),
    [
        (
            "0::/job/step",
            {
                "job/step/memory.max": "max",
                "job/memory.max": "9000",
                "job/memory.current": "5000",
                "job/memory.stat": "anon 4000\ninactive_file 500",
            },
        ),
        (
            "3:cpu,cpuacct:/\n2:memory:/not/mounted/in/a/container",
            {
                "memory/memory.limit_in_bytes": "9000",
                "memory/memory.usage_in_bytes": "5000",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 500",
            },
        ),
    ],
)
def test_control_groups_of_both_versions(tmp_path, monkeypatch, own, files):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUP_ROOT", tmp_path)
    assert memory.available_memory() == 9000 - 5000 + 500
