"""No command loses a file, and damage is mended or named."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from bench import api
from bench.store.load import stack
from bench.store.records import PartRecord
from protocols.errors import InputError
from tests.bench.clinic import bench, files, train, visits, write_cohort

BENCH = [sys.executable, "-m", "bench"]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """Written as `bench run | head`, on an ASCII terminal."""
    home = tmp_path_factory.mktemp("first")
    options = ["--protocol", "staging5fold", "--data", write_cohort(home), "--out", home / "run"]
    command = [*BENCH, "run", "--methods", "last_visit,prior", "--jobs", "1", *options]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        assert b"10 fits to do" in process.stdout.readline()
        process.stdout.close()
    assert process.returncode == 0
    return home


@pytest.fixture
def run(first, tmp_path):
    return shutil.copytree(first / "run", tmp_path / "run")


def test_a_closed_pipe_and_an_ascii_terminal_stop_nothing(first):
    assert len(pd.read_csv(first / "run" / "leaderboard.csv")) == 2
    options = [
        "--protocol",
        "staging5fold",
        "--data",
        first / "cohort.toml",
        "--out",
        first / "run",
    ]
    command = [*BENCH, "run", "--methods", "prior", *options]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"is within ?0.01" in b" ".join(printed.split())  # a plus-minus sign


def test_a_rebuild_keeps_the_users_files_and_edits_and_mends_damage(run, capsys):
    page = (run / "leaderboard.html").read_bytes()
    (run / "report" / "chapter.tex").write_text("mine")
    (run / "report" / "methods.md").write_text("edited")
    (run / "leaderboard.html").write_bytes(page[:999].rstrip())
    (run / "cache" / "report.state").write_bytes(b"\xff")
    api.report(run)
    assert (run / "report" / "chapter.tex").read_text() == "mine"
    assert (run / "report" / "methods.md").read_text() == "edited"
    assert str(run / "report" / "methods.new.md") in capsys.readouterr().out
    assert (run / "leaderboard.html").read_bytes() == page


@pytest.mark.parametrize("lost", ["units", "units/*-*", "units/patients.json"])
def test_a_report_without_its_record_changes_nothing(run, capsys, lost):
    for path in run.glob(lost):
        shutil.rmtree(path) if path.is_dir() else path.write_text("{")
    before = files(run)
    assert bench("report", run) == 2
    assert "delete" not in capsys.readouterr().err.lower()
    assert files(run) == before


def test_predictions_whose_units_are_gone_are_kept(run):
    before = (run / "predictions.csv").read_bytes()
    shutil.rmtree(*run.glob("units/prior-*"))
    assert list(api.report(run).leaderboard.method) == ["last_visit"]
    assert (run / "predictions-earlier.csv").read_bytes() == before


def test_the_next_run_rebuilds_what_is_damaged(first, run):
    (unit,) = run.glob("units/last_visit-*/r0f0")
    next(unit.glob("model/*")).write_bytes(b"junk")
    (unit.with_name("r0f1") / "result.json").write_text("{")
    (run / "units" / "patients.json").write_text("{")
    (run / "run.json").rename(run / "run.damaged")
    fits, board = train("last_visit,prior", first / "cohort.toml", run)
    assert fits == 2
    assert list(board.scores.roc_auc) == pytest.approx(
        list(pd.read_csv(run / "scores.csv").roc_auc)
    )


def test_rows_that_cannot_be_paired_are_refused():
    one = PartRecord(patients=["a"], labels=[0], proba=[[0.5, 0.5]])
    for change in ({"patients": ["b"]}, {"labels": [1]}, {"proba": [[float("nan"), 1]]}):
        with pytest.raises(InputError, match="units/"):
            stack([one, one.model_copy(update=change)])


def test_someone_elses_run_json_is_left_alone(first, tmp_path, capsys):
    (tmp_path / "run.json").write_text('{"experiment": 3}')
    options = ["--protocol", "staging5fold", "--data", first / "cohort.toml", "--out", tmp_path]
    assert bench("run", *options) == bench("report", tmp_path) == 2
    message = capsys.readouterr().err
    assert "not from dementia-bench" in message and "delete" not in message
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]


@pytest.mark.parametrize("refuser", ["filelock.BaseFileLock.acquire", "pathlib.Path.replace"])
def test_a_read_only_folder_gets_a_message(run, monkeypatch, capsys, refuser):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system", str(run))

    monkeypatch.setattr(refuser, refuse)
    assert bench("report", run, "--reference", "last_visit") == 2
    assert "Read-only file system" in capsys.readouterr().err


def test_a_killed_predict_leaves_no_hidden_patients(first, tmp_path):
    new = write_cohort(tmp_path / "new", visits(seed=1, prefix="new-"))
    command = [*BENCH, "predict", first / "run", "--data", new, "--out", tmp_path / "new.csv"]
    with subprocess.Popen([*command, "--jobs", "1"], stderr=subprocess.DEVNULL) as process:
        while not any(tmp_path.glob(".partial-*/*")):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    for _ in range(200):
        time.sleep(0.05 * any(tmp_path.glob(".partial-*")))
    assert not any(tmp_path.glob(".partial-*"))


@pytest.mark.parametrize(
    ("source", "beside", "cause"),
    [
        ("import sys; sys.exit(0)", None, "exits when it is imported"),
        ("from protocols import SITES", "protocols.py", "Rename that file"),
    ],
)
def test_a_method_file_that_cannot_be_imported_is_named(tmp_path, capsys, source, beside, cause):
    (tmp_path / "net.py").write_text(source)
    (tmp_path / (beside or "other.py")).write_text("SITES = 1")
    assert bench("check-method", f"{tmp_path}/net.py:Net") == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("name", ["methods", "protocols"])
def test_a_users_module_that_hides_ours_is_named(tmp_path, name):
    (tmp_path / f"{name}.py").touch()
    (tmp_path / "script.py").write_text("from bench import api")
    environment = os.environ | {"PYTHONPATH": str(Path(api.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, env=environment
    )
    assert f"{tmp_path / name}.py hides dementia-bench's own package" in done.stderr
