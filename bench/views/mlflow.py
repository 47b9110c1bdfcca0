"""Keeping MLflow up to date from a process of its own, so that no fit ever waits for it."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any

from rich.console import Console

from bench.parallel.pool import LocalPool
from bench.store.folder import RunFolder, read_unit
from bench.store.load import LoadedRun
from bench.store.records import RunRecord
from bench.views.mlflow_runs import Experiment
from bench.views.mlflow_store import database_file, environment, locked, tracking_uri
from leaderboard.board import Board
from protocols.hashing import fingerprint

_IMPORTS = __name__, "mlflow", "mlflow.store.tracking.sqlalchemy_store"
_experiment: Experiment | None = None  # in the logging process, which serves one command


class Tracking:
    """Whatever cannot be logged now is logged by the next command on this folder."""

    def __init__(self, folder: RunFolder, console: Console) -> None:
        self._folder, self._console, self._uri = folder, console, tracking_uri()
        self._pool = LocalPool([environment()], (self._uri, folder.root), _IMPORTS)
        self._jobs: list[Future[Any]] = []
        if not folder.has_run():  # so there will be something to log, and MLflow is slow to import
            self._pool.start()

    def close(self) -> None:
        self._pool.close()

    def log_units(self, record: RunRecord, units: list[tuple[str, Path]]) -> None:
        """Start logging finished units, given by their row and folder, unless MLflow has failed."""
        self._jobs = [job for job in self._jobs if not job.done() or job.result()]
        if not any(job.done() for job in self._jobs):
            self._jobs.append(self._pool.submit(_log_units, (record.model_copy(deep=True), units)))

    def start(self, loaded: LoadedRun) -> None:
        """Log the folds that MLflow lacks, while the caller writes the report."""
        if self._is_behind(loaded):
            rows, folder = loaded.record.rows, self._folder
            units = [
                (name, folder.unit(rows[name], unit.repeat, unit.fold))
                for name, units in loaded.units.items()
                for unit in units
            ]
            self.log_units(loaded.record, units)

    def finish(self, loaded: LoadedRun, board: Board) -> None:
        """Log each row's means and the written report, and wait for that."""
        if not self._is_behind(loaded):
            return
        with self._console.status("Logging to MLflow"):
            failure = next(filter(None, map(Future.result, self._jobs)), None)
            failure = failure or self._pool.submit(_log_leaderboard, (loaded, board)).result()
        if failure:
            self._console.print(
                f"MLflow could not be updated ({failure.message[:300] or failure.kind}). Results "
                "are kept, and the next `bench run` or `bench report` on this folder will log them."
            )
        else:
            self._folder.mark_current("mlflow", self._state(loaded))

    def _is_behind(self, loaded: LoadedRun) -> bool:
        return bool(loaded.units) and not self._folder.is_current("mlflow", self._state(loaded))

    def _state(self, loaded: LoadedRun) -> str:
        file = database_file(self._uri)
        identity = [str(file.resolve()), file.stat().st_ino] if file and file.exists() else None
        return fingerprint(self._uri, identity, loaded.state)


def _log_units(job: tuple[RunRecord, list[tuple[str, Path]]], place: tuple[str, Path]) -> None:
    record, units = job
    with locked(place[0]):
        for name, folder in units:
            if unit := read_unit(folder):
                _connected(record, *place).log_unit(name, unit)


def _log_leaderboard(job: tuple[LoadedRun, Board], place: tuple[str, Path]) -> None:
    with locked(place[0]):
        _connected(job[0].record, *place).log_leaderboard(*job)


def _connected(record: RunRecord, uri: str, root: Path) -> Experiment:
    global _experiment
    _experiment = _experiment or Experiment(uri, record, root)
    _experiment.record = record
    return _experiment
