import socket
from collections import Counter
from pathlib import Path

import pytest
from mlflow import MlflowClient

from bench import api
from bench.store.folder import RunFolder
from bench.store.load import load_run
from bench.views import mlflow as tracking
from bench.views.mlflow_uri import tracking_uri
from leaderboard.board import build_board
from tests.bench.clinic import write_cohort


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
        tracking.log(True, (loaded, build_board(loaded.results()), tracking_uri()))
    run()
    report = run()

    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (experiment,) = client.search_experiments(filter_string="name LIKE 'staging5fold%'")
    runs = client.search_runs([experiment.experiment_id])
    assert {run.info.status for run in runs} == {"FINISHED"}
    parents = {run.info.run_name: run for run in runs if "fold" not in run.data.tags}
    children = Counter(run.data.tags.get("mlflow.parentRunId") for run in runs)
    assert children == {None: 2} | {run.info.run_id: 5 for run in parents.values()}

    (fold,) = [run for run in runs if run.info.run_name == "xgb repeat 0 fold 0"]
    assert fold.data.metrics["roc_auc"] == report.scores.query("method == 'xgb'").roc_auc.iloc[0]
    assert fold.data.params["max_depth"] == "4"
    assert fold.data.tags["simulated"] == "false"
    steps = [m.step for m in client.get_metric_history(fold.info.run_id, "curve/validation_loss")]
    assert len(steps) == len(set(steps)) > 2
    artifacts = {file.path for file in client.list_artifacts(parents["xgb"].info.run_id)}
    assert {"leaderboard.md", "leaderboard.html"} <= artifacts
    for file in [Path("mlflow.db"), *filter(Path.is_file, Path("mlruns").rglob("*"))]:
        assert b"patient-0" not in file.read_bytes()
