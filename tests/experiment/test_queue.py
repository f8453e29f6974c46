import pytest

from svm2k.experiment._plan import make_plan, sweep_plans
from svm2k.experiment._queue import group_by_kernel, share_jobs
from svm2k.experiment._run import NotebookRun


@pytest.mark.parametrize(
    ("n_groups", "jobs", "expected"),
    [(3, 1, (1, 1)), (3, 2, (3, 1)), (4, 2, (2, 1)), (1, 2, (1, 2)), (3, 8, (3, 3))],
)
def test_no_job_is_left_idle(n_groups, jobs, expected):
    assert share_jobs(n_groups, jobs) == expected


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        (2, ["a1 a2 a3", "b1 b2 b3"]),
        (4, ["a1 a3", "a2", "b1 b3", "b2"]),
        (8, ["a1", "a2", "a3", "b1", "b2", "b3"]),
    ],
)
def test_the_settings_of_a_class_share_a_kernel_unless_jobs_are_spare(jobs, expected):
    plans = sweep_plans(make_plan(None, None, None, {}), {"C": [1, 2, 3]})
    groups = group_by_kernel([NotebookRun(plan, name) for name in "ab" for plan in plans], jobs)
    assert [" ".join(f"{run.name}{run.plan.settings.C}" for run in g) for g in groups] == expected
