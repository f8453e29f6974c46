"""Runs on a real Dask cluster of two worker processes, on the loopback interface."""

import os
import socket
import sys
from itertools import chain, product
from pathlib import Path

import joblib
import pandas as pd
import psutil
import pytest

from svm2k._utils import parallel
from svm2k._utils.parallel import run_all, workers
from svm2k.cli import main
from svm2k.experiment import Settings, collect_splits
from svm2k.experiment import _protocol as splits
from svm2k.images import extract_table, make_task

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its workers stand in another folder, so a relative path of the caller's means nothing."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("workers"))
        running = distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        )
    with running:
        yield running.scheduler_address, folder


@pytest.fixture
def images(tmp_path, monkeypatch, write_images):
    monkeypatch.chdir(tmp_path)
    for name, texture in (("a", "brick"), ("b", "gravel"), ("background", "grass")):
        write_images(Path("data", name), texture, 8)


def test_the_command_gives_the_serial_results_without_a_shared_disk(cluster, images, monkeypatch):
    def note_splits(dask_worker):
        from svm2k.experiment import _protocol

        def noting(task, seed, settings, run_split=_protocol.run_split):
            dask_worker.splits.append((task.name, seed))
            return run_split(task, seed, settings)

        dask_worker.splits, _protocol.run_split = [], noting

    address, workers_folder = cluster
    parameters = ["-p", "n_splits", "3", "-p", "labeled_fraction", "0.3"]
    command = ["reproduce", "--data", "data", "--jobs", "1", *parameters]
    assert main([*command, "--out", "serial", "--cache", "one"]) == 0
    monkeypatch.setattr("svm2k.images._halves.describe", None)  # so the workers must do it
    with distributed.Client(address, set_as_default=False) as client:
        client.run(note_splits)
        assert main([*command, "--out", "dask", "--cache", "two", "--scheduler", address]) == 0
        on_workers = client.run(lambda dask_worker: dask_worker.splits).values()
    assert sorted(chain(*on_workers)) == list(product("ab", range(3)))
    for name in ("table1.csv", "results/a.json", "results/b.json"):
        assert Path("dask", name).read_bytes() == Path("serial", name).read_bytes()
    assert address not in Path("dask/notebooks/a.ipynb").read_text(encoding="utf-8")
    assert list(workers_folder.iterdir()) == []


def test_any_joblib_call_runs_there_with_its_keywords(cluster):
    with workers(scheduler=cluster[0]):
        calls = [joblib.delayed(os.getpid)(), joblib.delayed(int)("11", base=2)]
        process_id, three = joblib.Parallel()(calls)
    assert process_id != os.getpid()
    assert three == 3


def test_a_cluster_without_workers_is_refused(monkeypatch):
    monkeypatch.setattr(parallel, "_FIRST_WORKER_SECONDS", 0.1)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=0, **options) as empty,
        pytest.raises(TimeoutError, match="no worker"),
        workers(scheduler=empty.scheduler_address),
    ):
        list(run_all(abs, [("key", (-1,))], batch=1))


def test_workers_with_another_version_are_refused(cluster, monkeypatch):
    monkeypatch.setattr(parallel, "version", lambda name: "0.0.1")
    with pytest.raises(ValueError, match="same version"), workers(scheduler=cluster[0]):
        pass


def test_killing_the_workers_that_hold_the_data_changes_nothing(cluster, images):
    address, _ = cluster
    task = make_task(extract_table("data/a"), extract_table("data/background"))
    settings, seeds = Settings(labeled_fraction=0.3), range(16)
    calls = [(seed, (task, seed, settings)) for seed in seeds]
    with distributed.Client(address, set_as_default=False) as client, workers(scheduler=address):
        victims = client.run(os.getpid)
        outcomes = run_all(splits.compute_split, calls, batch=1)
        finished = [next(outcomes)]
        for process_id in victims.values():
            psutil.Process(process_id).kill()
        finished.extend(outcomes)
        client.wait_for_workers(2)
        assert not set(client.run(os.getpid).values()) & set(victims.values())
    rows = [outcome.value for outcome in sorted(finished, key=lambda outcome: outcome.key)]
    expected = collect_splits(task, seeds, settings)
    pd.testing.assert_frame_equal(pd.concat(rows, ignore_index=True), expected, check_exact=True)


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, capsys):
    with socket.socket() as reserved, dask.config.set({"distributed.comm.timeouts.connect": 0.2}):
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert main(["reproduce", "--out", str(tmp_path), "--scheduler", address]) == 2
    assert address in capsys.readouterr().err


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ModuleNotFoundError, match="'dask' extra"), workers(scheduler="unused"):
        pass
