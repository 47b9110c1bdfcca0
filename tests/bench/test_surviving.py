import resource
import signal
import subprocess
import sys

import pandas as pd
import pytest

from bench import api
from benchmarks.kills import BENCH, survivals
from tests.bench.clinic import write_cohort, write_methods


def test_killed_runs_resume_to_identical_predictions(tmp_path):
    arguments = ["tune", "--methods", "xgb", "--trials", "3", "--protocol", "staging5fold"]
    arguments += ["--data", str(write_cohort(tmp_path)), "--jobs", "1"]
    assert [same for *_, same in survivals(arguments, 3, tmp_path)] == [True] * 3


def test_a_run_that_could_not_write_resumes(tmp_path):
    data = write_cohort(tmp_path)
    expected = api.run("rf,prior", "staging5fold", data=data, out=tmp_path / "whole", jobs=1)
    options = ["--methods", "rf,prior", "--protocol", "staging5fold", "--data", data, "--jobs", "1"]
    starved = subprocess.run(
        [*BENCH, "run", *options, "--out", tmp_path / "run"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (25_000, 25_000)),
        capture_output=True,
        text=True,
    )
    assert starved.returncode == 1
    assert "disk is full" in starved.stderr
    assert "Traceback" not in starved.stderr
    resumed = api.run("rf,prior", "staging5fold", data=data, out=tmp_path / "run", jobs=1)
    pd.testing.assert_frame_equal(resumed.predictions, expected.predictions, check_exact=True)


@pytest.fixture
def scheduler(tmp_path):
    """A real scheduler and two worker processes on loopback, none restarted if it dies."""
    distributed = pytest.importorskip("distributed")

    def dask(*arguments):
        options = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", tmp_path / "s.json"]
        command = [sys.executable, "-m", "dask", *arguments, *options]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)

    processes = [dask("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")]
    processes += [dask("worker", "--no-nanny", "--nthreads", "2") for _ in range(2)]
    try:
        with distributed.Client(scheduler_file=tmp_path / "s.json", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            yield client.scheduler.address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_predictions_though_a_worker_dies(scheduler, tmp_path):
    address, workers = scheduler
    methods = ["mlp", f"{write_methods(tmp_path)}:DiesOnce"]
    options = {"data": write_cohort(tmp_path), "trials": 2, "settings": {"mlp.max_epochs": 2}}
    remote = api.run(methods, "staging5fold", out=tmp_path / "remote", scheduler=address, **options)
    assert sorted(worker.poll() or 0 for worker in workers) == [-signal.SIGKILL, 0]
    local = api.run(methods, "staging5fold", out=tmp_path / "local", jobs=1, **options)
    assert len(remote.leaderboard) == 4
    pd.testing.assert_frame_equal(remote.predictions, local.predictions, check_exact=True)
