"""A run folder's MLflow runs. They hold no patient id, prediction or model.

There is an experiment per protocol and cohort, a parent run per row, a child run per fold, and a
run with the report.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bench.store.load import LoadedRun, to_results
from bench.store.records import RunRecord, UnitRecord, shareable
from bench.views.mlflow_store import artifact_location, connect
from leaderboard.board import Board, build_board
from leaderboard.text.provenance import protocol_name
from protocols.atomic import REPORT_LEDGER, written_files
from protocols.hashing import fingerprint

Points = list[tuple[int, str, float]]
ARTIFACTS = ("leaderboard.html", "leaderboard.md", "leaderboard.csv")


class Experiment:
    """Each run has a key, and is FINISHED only once it is whole.

    An interrupted run is found by its key, and logged again with the same timestamps, which MLflow
    does not duplicate. The tag `current` is false on runs that the leaderboard no longer holds.
    """

    def __init__(self, uri: str, record: RunRecord, root: Path) -> None:
        self.client, self.record = connect(uri), record
        self.folder = fingerprint(os.fspath(root.resolve()))
        self.id = self._open_experiment(uri)
        self.runs = self._known_runs()
        self.folders = {self.folder}  # and what it was called before a move
        self.current: set[str] = set()
        self.finished: set[tuple[str, int]] = set()

    def log_unit(self, name: str, unit: UnitRecord) -> None:
        place = {"repeat": str(unit.repeat), "fold": str(unit.fold)}
        parent = self._parent(name, unit).info.run_id
        tags = place | self._row_tags(name) | {"mlflow.parentRunId": parent}
        title = f"{name} repeat {unit.repeat} fold {unit.fold}"
        key = fingerprint(self._key(name), place)
        run = self._open(key, title, "fold", _started(unit), tags).info
        ended = run.run_id, unit.finished_ms
        if ended in self.finished or (run.status, run.end_time) == ("FINISHED", unit.finished_ms):
            return
        results = to_results(self.record.view([name]), {name: [unit]}, pd.DataFrame())
        (scores,) = _numbers(build_board(results).scores)
        points = [(0, metric, value) for metric, value in scores.items() if metric not in place]
        points += [(step, f"curve/{metric}", value) for step, metric, value in unit.curve]
        points += [(t.number, "trial_value", t.value) for t in unit.trials if t.value is not None]
        self._write(run.run_id, shareable(unit.settings), points, unit.finished_ms)
        if unit.trials:
            trials = [
                trial.model_dump(exclude={"curve", "params"}) | shareable(trial.params)
                for trial in unit.trials
            ]
            self.client.log_dict(run.run_id, {"trials": trials}, "trials.json")
        self.client.set_terminated(run.run_id, end_time=unit.finished_ms)
        self.finished.add(ended)

    def log_leaderboard(self, loaded: LoadedRun, board: Board) -> None:
        self.current.clear()
        for name, units in loaded.units.items():
            for unit in units:
                self.log_unit(name, unit)
            parent = self._log_summary(name, units, board)
            self.client.set_terminated(parent, end_time=max(unit.finished_ms for unit in units))
        self._log_report(loaded)
        for key, run in self._known_runs().items():
            if key not in self.current and run.data.tags.get("folder") in self.folders:
                if run.data.tags.get("current") != "false":
                    self.client.set_tag(run.info.run_id, "current", "false")
                if run.info.status == "RUNNING":
                    self.client.set_terminated(run.info.run_id, "KILLED")

    def _log_report(self, loaded: LoadedRun) -> None:
        root = loaded.folder.root
        when = max(unit.finished_ms for units in loaded.units.values() for unit in units)
        run = self._open(fingerprint("report", self.folder), "report", "report", when, {}).info
        for file in filter(written_files(root, REPORT_LEDGER).get, ARTIFACTS):
            self.client.log_artifact(run.run_id, str(root / file))
        self.client.set_terminated(run.run_id, end_time=when)

    def _log_summary(self, name: str, units: list[UnitRecord], board: Board) -> str:
        row, parent = self.record.rows[name], self._parent(name, units[0])
        (summary,) = _numbers(board.leaderboard[board.leaderboard["method"] == name])
        summary |= {metric.removesuffix("_mean"): value for metric, value in summary.items()}
        summary["repeats"] = self.record.repeats
        points: Points = []
        if any(parent.data.metrics.get(metric) != value for metric, value in summary.items()):
            # MLflow shows the highest step, so a new mean takes the next one.
            history = self.client.get_metric_history(parent.info.run_id, "accuracy_mean")
            step = max((point.step + 1 for point in history), default=0)
            points = [(step, metric, value) for metric, value in summary.items()]
        first = [unit for unit in units if unit.repeat == 0]
        params = row.settings | row.facts | {"seed": self.record.seed, "trials": row.trials or 0}
        when = max(unit.finished_ms for unit in first)
        self._write(parent.info.run_id, params, points + _mean_curve(first), when)
        return parent.info.run_id

    def _write(self, run_id: str, params: Mapping[str, Any], points: Points, when: int) -> None:
        from mlflow.entities import Metric, Param

        self.client.log_batch(
            run_id,
            metrics=[Metric(_legal(name), value, when, step) for step, name, value in points],
            params=[Param(_legal(name), str(value)) for name, value in params.items()],
        )

    def _key(self, name: str) -> str:
        return fingerprint(name, self.record.rows[name].key, self.record.focus)

    def _parent(self, name: str, unit: UnitRecord) -> Any:
        return self._open(self._key(name), name, "method", _started(unit), self._row_tags(name))

    def _row_tags(self, name: str) -> dict[str, str]:
        row = self.record.rows[name]
        return {"method": name, "group": row.group, "imported": str(row.imported).lower()}

    def _open(self, key: str, title: str, level: str, started: int, tags: dict[str, str]) -> Any:
        """The run with this key, created if need be."""
        record, ours = self.record, {"level": level, "current": "true", "folder": self.folder}
        if key not in self.runs:
            tags = tags | ours
            tags |= {
                "key": key,
                "data": record.source.name,
                "simulated": str(record.simulated).lower(),
                "protocol": protocol_name(record.view([])),
                "preset": record.preset,
                "imaging": record.imaging,
            }
            self.runs[key] = self.client.create_run(self.id, started, tags, title)
        run = self.runs[key]
        self.folders.add(run.data.tags["folder"])
        for tag, value in ours.items():
            if run.data.tags.get(tag) != value:
                self.client.set_tag(run.info.run_id, tag, value)
                run.data.tags[tag] = value
        self.current.add(key)
        return run

    def _open_experiment(self, uri: str) -> str:
        record = self.record
        data = "simulated" if record.simulated else record.source.name
        name = f"{protocol_name(record.view([]))} - {data} - {record.data_fingerprint[:6]}"
        if experiment := self.client.get_experiment_by_name(name):
            found = experiment.experiment_id
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(found)
        else:
            # Without the tag, MLflow's UI may open it as an experiment on language models.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            location = artifact_location(uri, fingerprint(name))
            found = self.client.create_experiment(name, location, kind)
        self.client.set_experiment_tag(found, "primary_metric", record.protocol.primary_metric)
        return found

    def _known_runs(self) -> dict[str, Any]:
        known: dict[str, Any] = {}
        token = None
        while True:
            page = self.client.search_runs([self.id], page_token=token)
            known |= {run.data.tags["key"]: run for run in page if "key" in run.data.tags}
            if not (token := page.token):
                return known


def _started(unit: UnitRecord) -> int:
    seconds = sum(trial.seconds for trial in unit.trials) + max(0, unit.fit_seconds)
    return unit.finished_ms - round(1000 * seconds)


def _mean_curve(units: list[UnitRecord]) -> Points:
    """The mean over these folds, at the steps that all of them reached."""
    points = pd.DataFrame([point for unit in units for point in unit.curve], columns=[0, 1, 2])
    steps = points.groupby([0, 1])[2]
    means = steps.mean()[steps.count() == len(units)]
    return [(int(step), f"curve/{metric}", value) for (step, metric), value in means.items()]


def _numbers(table: pd.DataFrame) -> list[dict[str, float]]:
    rows = table.select_dtypes("number").astype(float).to_dict("records")
    return [{name: value for name, value in row.items() if not pd.isna(value)} for row in rows]


def _legal(name: str) -> str:
    return re.sub(r"[^\w/-]", "_", name)
