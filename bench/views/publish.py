"""Writing the views of a run folder: its tables and page, optuna.db and MLflow's runs."""

import time
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path

from rich.console import Console

from bench.parallel.share import report_helper
from bench.run.worker import Unit
from bench.store.folder import RunFolder
from bench.store.load import LoadedRun, load_run
from bench.store.records import RunRecord
from bench.views.mlflow import Tracking
from bench.views.safekeeping import keep_lost_predictions, keep_unrecorded
from leaderboard.board import Board, build_board
from leaderboard.results import Results
from leaderboard.text.escape import write_csv
from leaderboard.threads import Share, in_turn
from protocols.atomic import (
    REPORT_LEDGER,
    latest_version,
    replace_unless_edited,
    scratch_beside,
    written_files,
)
from protocols.hashing import fingerprint

LONG = timedelta(minutes=4)  # a shorter run is not held up by partial reports
FIRST_REPORT_SECONDS = 25
REPORT_SHARE = 0.02  # of the time, at most, for writing the later ones


class LiveViews:
    """Keeps MLflow, and the report of a long run, up to date while it trains."""

    def __init__(self, folder: RunFolder, tracking: Tracking, console: Console) -> None:
        self._folder, self._tracking, self._console = folder, tracking, console
        self._started, self._shown = time.monotonic(), 0
        self._due = self._started + FIRST_REPORT_SECONDS

    def __call__(self, run: RunRecord, unit: Unit, pending: set[str], estimate: timedelta) -> None:
        self._tracking.log_units(run, [(unit.recipe.name, unit.folder)])
        now, finished = time.monotonic(), len(run.rows) - len(pending)
        is_long = max(estimate, timedelta(seconds=now - self._started)) > LONG
        if is_long and pending and finished > self._shown and now >= self._due:
            loaded = load_run(self._folder, run).partial(pending)
            results = loaded.results()
            _write_report(loaded, results, build_board(results), self._console)
            if not self._shown:
                page = latest_version(self._folder.root / "leaderboard.html")
                self._console.print(f"A partial report, refreshed as rows finish: {page}")
            self._shown, self._due = finished, now + (time.monotonic() - now) / REPORT_SHARE


def publish(
    loaded: LoadedRun, shown: LoadedRun, tracking: Tracking, console: Console, rebuild: bool
) -> tuple[Results, Board]:
    """Bring the views up to date. Files that the user added or edited stay as they are.

    The report holds the rows of `shown`. predictions.csv, optuna.db and MLflow never hold a subset.
    """
    folder, is_whole = loaded.folder, not shown.run.hidden
    if is_whole:
        tracking.start(loaded)

    def state() -> str:
        return fingerprint(shown.state, written_files(folder.root, REPORT_LEDGER))

    is_due = rebuild or not folder.is_current("report", state())
    with report_helper(shown.run) if is_due else nullcontext(in_turn) as share:
        results = shown.results()
        board = build_board(results)
        if is_due:
            with console.status("Writing the report"):
                _write_report(loaded, results, board, console, share)
            folder.mark_current("report", state())
    if is_whole:
        tracking.finish(loaded, board)
    return results, board


def publish_cases(results: Results, board: Board, root: Path, console: Console) -> None:
    from leaderboard.render.cases import write_cases

    with scratch_beside(root / "cases") as new:
        if file := write_cases(results, board, new):
            kept = replace_unless_edited(new, root)
            console.print(*kept or [f"Single patients, not to be shared: {root / file.name}"])
        else:
            console.print(
                "There are no corrected cases: they need at_attn and its clinical-only row."
            )


def _write_report(
    loaded: LoadedRun, results: Results, board: Board, console: Console, share: Share = in_turn
) -> None:
    from leaderboard.render.write import write_report

    root = loaded.folder.root
    with scratch_beside(root / "views") as new:
        write_report(results, board, new, share)
        _write_records(loaded, loaded.results() if results.run.hidden else results, new)
        kept = [*keep_lost_predictions(loaded), *keep_unrecorded(root, new)]
        kept += replace_unless_edited(new, root, REPORT_LEDGER)
    for message in kept:
        console.print(message)


def _write_records(loaded: LoadedRun, results: Results, draft: Path) -> None:
    write_csv(loaded.folder.read_roster().fold_table(), draft / "folds.csv")
    write_csv(results.predictions.table(results.run.classes), draft / "predictions.csv")
    if any(row.trials for row in loaded.run.rows.values()):
        from bench.views.optuna_db import write_studies

        write_studies(loaded, draft / "optuna.db")
