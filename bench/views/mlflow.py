"""MLflow as a view of a run folder. It gets no patient id, prediction or model.

There is an experiment per protocol and cohort, a parent run per row, and a child run per fold.
"""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from filelock import FileLock
from rich.console import Console

from bench.parallel.pool import LocalPool
from bench.store.load import LoadedRun
from bench.store.records import UnitRecord, shareable
from bench.views.mlflow_uri import configure_mlflow, database_file, tracking_uri
from leaderboard.board import Board
from leaderboard.text.provenance import protocol_name
from protocols.atomic import atomically, remove_leftovers
from protocols.hashing import fingerprint

if TYPE_CHECKING:
    from mlflow import MlflowClient

Points = list[tuple[int, str, float]]


@contextmanager
def tracking(loaded: LoadedRun, board: Board, console: Console) -> Iterator[None]:
    """Log what MLflow lacks: the folds while the block writes the report, and then the rest.

    If MLflow cannot be reached, the next command on this folder does it.
    """
    uri = tracking_uri()
    database = database_file(uri)

    def state() -> str:
        identity = database.stat().st_ino if database and database.exists() else None
        return fingerprint(uri, identity, loaded.state)

    if not loaded.units or loaded.folder.is_current("mlflow", state()):
        yield
        return
    with closing(LocalPool([{}], (loaded, board, uri))) as worker:
        folds = worker.submit(log, False)
        yield
        with console.status("Logging to MLflow"):
            failure = folds.result() or worker.submit(log, True).result()
    if failure:
        console.print(
            f"MLflow could not be updated ({failure.kind}: {failure.message[:200]}). Results "
            "are kept, and the next `bench run` or `bench report` on this folder will log them."
        )
    else:
        loaded.folder.mark_current("mlflow", state())


def log(report_is_ready: bool, content: tuple[LoadedRun, Board, str]) -> None:
    loaded, board, uri = content
    database = database_file(uri)
    with FileLock(f"{database}.lock") if database else nullcontext():
        tracker = _Tracker(_connect(uri, database), loaded, board)
        parents = {name: tracker.log_folds(name) for name in loaded.units}
        if report_is_ready:
            tracker.finish(parents)


def _connect(uri: str, database: Path | None) -> "MlflowClient":
    configure_mlflow()
    from mlflow import MlflowClient

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    if database and not database.exists():
        # MLflow's many migrations would leave a broken database if they were interrupted.
        remove_leftovers(database)
        with atomically(database) as draft:
            MlflowClient(f"sqlite:///{draft}").search_experiments()
    return MlflowClient(uri)


class _Tracker:
    """Each run has a key, and is FINISHED only once it is whole. An interrupted one is found by its
    key and logged again with the same timestamps, which MLflow does not duplicate."""

    def __init__(self, client: "MlflowClient", loaded: LoadedRun, board: Board) -> None:
        self.client, self.loaded, self.board, self.run = client, loaded, board, loaded.run
        self.experiment = self._experiment()
        self.known = self._known_runs()

    def finish(self, parents: dict[str, str]) -> None:
        for name, parent in parents.items():
            self._log_summary(name, parent)
        for outdated in self.known.values():
            if outdated.info.status == "RUNNING" and outdated.data.tags["folder"] == self._folder:
                self.client.set_terminated(outdated.info.run_id, "KILLED")

    def log_folds(self, name: str) -> str:
        """Returns the row's parent run."""
        row, units = self.loaded.record.rows[name], self.loaded.units[name]
        key = fingerprint(name, row.key, self.run.focus)
        tags = {
            "method": name,
            "group": row.group,
            "data": self.run.source.name,
            "simulated": str(self.run.simulated).lower(),
            "protocol": protocol_name(self.run),
            "preset": self.run.preset,
            "imaging": self.run.imaging,
            "imported": str(row.imported).lower(),
        }
        parent, _ = self._open(key, name, tags, units[0].finished_ms)
        scores = self.board.scores[self.board.scores["method"] == name]
        for unit, values in zip(
            units, _numbers(scores.sort_values(["repeat", "fold"])), strict=True
        ):
            place = {"repeat": str(unit.repeat), "fold": str(unit.fold)}
            child, finished = self._open(
                fingerprint(key, place),
                f"{name} repeat {unit.repeat} fold {unit.fold}",
                tags | place | {"mlflow.parentRunId": parent},
                unit.finished_ms,
            )
            if not finished:
                self._log_fold(child, unit, values)
        return parent

    def _log_summary(self, name: str, parent: str) -> None:
        row, units = self.loaded.record.rows[name], self.loaded.units[name]
        (summary,) = _numbers(self.board.leaderboard[self.board.leaderboard["method"] == name])
        latest = max(unit.finished_ms for unit in units)
        params = row.settings | row.facts | {"seed": self.run.seed, "trials": row.trials or 0}
        points = [
            (self.run.repeats, k, v) for k, v in summary.items() if k.endswith(("_mean", "_sd"))
        ]
        self._write(parent, params, points, latest)
        pages = ["leaderboard.html"] if name == next(iter(self.run.rows)) else []
        for file in ["leaderboard.md", "leaderboard.csv", *pages]:
            self.client.log_artifact(parent, str(self.loaded.folder.root / file))
        self.client.set_terminated(parent, end_time=latest)

    def _log_fold(self, run_id: str, unit: UnitRecord, scores: dict[str, float]) -> None:
        points = [
            (0, name, value) for name, value in scores.items() if name not in ("repeat", "fold")
        ]
        points += [(step, f"curve/{name}", value) for step, name, value in unit.curve]
        points += [(t.number, "trial_value", t.value) for t in unit.trials if t.value is not None]
        self._write(run_id, shareable(unit.settings), points, unit.finished_ms)
        if unit.trials:
            trials = [t.model_dump(exclude={"curve", "params"}) | t.params for t in unit.trials]
            self.client.log_dict(run_id, {"trials": trials}, "trials.json")
        self.client.set_terminated(run_id, end_time=unit.finished_ms)

    def _write(self, run_id: str, params: Mapping[str, Any], points: Points, when: int) -> None:
        from mlflow.entities import Metric, Param

        self.client.log_batch(
            run_id,
            metrics=[Metric(_legal(name), value, when, step) for step, name, value in points],
            params=[Param(_legal(name), str(value)) for name, value in params.items()],
        )

    def _open(self, key: str, name: str, tags: dict[str, str], when: int) -> tuple[str, bool]:
        """The run with this key, made if need be, and whether it is finished."""
        if run := self.known.pop(key, None):
            return run.info.run_id, (run.info.status, run.info.end_time) == ("FINISHED", when)
        tags = tags | {"key": key, "folder": self._folder}
        return self.client.create_run(self.experiment, when, tags, name).info.run_id, False

    @property
    def _folder(self) -> str:
        return fingerprint(os.fspath(self.loaded.folder.root.resolve()))

    def _experiment(self) -> str:
        data = "simulated" if self.run.simulated else self.run.source.name
        name = f"{protocol_name(self.run)} - {data} - {self.run.data_fingerprint[:6]}"
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            # Without the tag, MLflow's UI may open it as an experiment on language models.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return self.client.create_experiment(name, tags=kind)
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _known_runs(self) -> dict[str, Any]:
        known: dict[str, Any] = {}
        token = None
        while True:
            page = self.client.search_runs([self.experiment], page_token=token)
            known |= {run.data.tags["key"]: run for run in page if "key" in run.data.tags}
            if not (token := page.token):
                return known


def _numbers(table: pd.DataFrame) -> list[dict[str, float]]:
    rows = table.select_dtypes("number").astype(float).to_dict("records")
    return [{name: value for name, value in row.items() if not pd.isna(value)} for row in rows]


def _legal(name: str) -> str:
    return re.sub(r"[^\w/-]", "_", name)
