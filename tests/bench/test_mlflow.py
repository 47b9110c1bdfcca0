import json
import shutil
import socket
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from mlflow import MlflowClient

from bench import api
from bench.store.folder import RunFolder
from bench.store.load import load_run
from bench.store.records import Trial
from bench.views.mlflow_runs import Experiment
from bench.views.mlflow_store import connect, tracking_uri
from leaderboard.board import build_board
from protocols.errors import InputError
from tests.bench.clinic import train, write_cohort

pytestmark = pytest.mark.usefixtures("with_mlflow")


def test_mlflow_catches_up_after_a_dead_server_and_an_interruption(tmp_path, monkeypatch, capsys):
    def run():
        return api.run("xgb,prior", "staging5fold", data=data, out="run", jobs=1)

    data = write_cohort(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert len(run().leaderboard) == 2
    assert "MLflow could not be updated" in capsys.readouterr().out

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    loaded = load_run(RunFolder(Path("run")))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(MlflowClient, "set_terminated", interrupt)
        experiment = Experiment(tracking_uri(), loaded.record, Path("run"))
        experiment.log_leaderboard(loaded, build_board(loaded.results()))
    run()
    report = run()

    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (experiment,) = client.search_experiments(filter_string="name LIKE 'staging5fold%'")
    runs = client.search_runs([experiment.experiment_id])
    assert {run.info.status for run in runs} == {"FINISHED"}
    (page,) = [run for run in runs if run.data.tags["level"] == "report"]
    runs.remove(page)
    artifacts = {file.path for file in client.list_artifacts(page.info.run_id)}
    assert {"leaderboard.md", "leaderboard.html"} <= artifacts
    assert len(list(Path("mlruns").rglob("leaderboard.html"))) == 1
    parents = {run.info.run_name: run for run in runs if "fold" not in run.data.tags}
    children = Counter(run.data.tags.get("mlflow.parentRunId") for run in runs)
    assert children == {None: 2} | {run.info.run_id: 5 for run in parents.values()}

    (fold,) = [run for run in runs if run.info.run_name == "xgb repeat 0 fold 0"]
    assert fold.data.metrics["roc_auc"] == report.scores.query("method == 'xgb'").roc_auc.iloc[0]
    assert fold.data.params["max_depth"] == "4"
    assert fold.data.tags["simulated"] == "false"
    steps = [m.step for m in client.get_metric_history(fold.info.run_id, "curve/validation_loss")]
    assert len(steps) == len(set(steps)) > 2
    assert fold.info.end_time - fold.info.start_time == round(
        1000 * fold.data.metrics["fit_seconds"]
    )
    for name, mean in report.leaderboard.set_index("method").roc_auc_mean.items():
        assert parents[name].data.metrics["roc_auc"] == mean
    first_round = [
        client.get_metric_history(run.info.run_id, "curve/validation_loss")[0].value
        for run in runs
        if run.data.tags["method"] == "xgb" and "fold" in run.data.tags
    ]
    own = client.get_metric_history(parents["xgb"].info.run_id, "curve/validation_loss")
    assert own[0].value == pytest.approx(sum(first_round) / 5)
    for file in [Path("mlflow.db"), *filter(Path.is_file, Path("mlruns").rglob("*"))]:
        assert b"patient-0" not in file.read_bytes()


def test_mlflow_follows_fewer_repeats_and_a_folder_renamed_to_an_odd_name(tmp_path, monkeypatch):
    def run(repeats):
        options = {"data": data, "out": "run", "repeats": repeats, "jobs": 1}
        return api.run("last_visit", "staging5fold", **options).leaderboard.roc_auc_mean[0]

    data, before, after = write_cohort(tmp_path), tmp_path / "which?", tmp_path / "my%20study"
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    before.mkdir()
    monkeypatch.chdir(before)
    of_two = run(repeats=2)
    monkeypatch.chdir(before.rename(after))
    of_one = run(repeats=1)

    assert {path.name for path in tmp_path.iterdir()} == {"cohort.toml", "visits.csv", after.name}
    client = MlflowClient(f"sqlite:///{shutil.copy(after / 'mlflow.db', tmp_path)}")
    (experiment,) = client.search_experiments(filter_string="name LIKE 'staging5fold%'")
    current = client.search_runs([experiment.experiment_id], "tags.current = 'true'")
    (parent,) = [run for run in current if run.data.tags["level"] == "method"]
    (report,) = [run for run in current if run.data.tags["level"] == "report"]
    (page,) = after.glob(f"mlruns/*/{report.info.run_id}/artifacts/leaderboard.html")
    assert page.read_bytes() == (after / "run" / "leaderboard.html").read_bytes()
    assert parent.data.metrics["roc_auc_mean"] == of_one != of_two
    assert len(current) == 2 + 5


def test_no_path_that_was_tuned_reaches_mlflow(tmp_path):
    train("prior", write_cohort(tmp_path), tmp_path / "run")
    loaded, settings = load_run(RunFolder(tmp_path / "run")), {"weights": "/home/someone/w.pth"}
    trials = [Trial(number=0, state="COMPLETE", params=settings, value=0.5)]
    unit = loaded.units["prior"][0].model_copy(update={"settings": settings, "trials": trials})
    experiment = Experiment(tracking_uri(), loaded.record, tmp_path / "run")
    experiment.log_unit("prior", unit)
    (run,) = experiment.client.search_runs([experiment.id], "params.weights = 'w.pth'")
    logged = Path(experiment.client.download_artifacts(run.info.run_id, "trials.json", tmp_path))
    assert json.loads(logged.read_text())["trials"][0]["weights"] == "w.pth"


def test_a_database_of_an_older_mlflow_is_left_untouched(tmp_path):
    database = tmp_path / "theirs.db"
    with closing(sqlite3.connect(database)) as theirs:
        theirs.executescript(
            "CREATE TABLE alembic_version (version_num); CREATE TABLE experiments (name);"
            "INSERT INTO alembic_version VALUES ('0584bdc529eb');"
        )
    before = database.read_bytes()
    with pytest.raises(InputError, match="left untouched"):
        connect(f"sqlite:///{database}")
    assert database.read_bytes() == before
