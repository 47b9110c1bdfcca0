"""Writing the views of a run folder: its tables and page, optuna.db and MLflow's runs."""

import shutil
from pathlib import Path

import pandas as pd
from rich.console import Console

from bench.store.folder import RunFolder
from bench.store.load import LoadedRun, load_run
from bench.views.mlflow import tracking
from leaderboard.board import Board, build_board
from leaderboard.results import Results
from leaderboard.text.escape import write_csv
from protocols.atomic import scratch_beside
from protocols.hashing import fingerprint


def publish(folder: RunFolder, console: Console, rebuild: bool = False) -> tuple[Results, Board]:
    loaded = load_run(folder)
    results = loaded.results()
    board = build_board(results)

    def state() -> str:
        return fingerprint(loaded.state, sorted(p.name for p in _views(folder.root)))

    with tracking(loaded, board, console):
        if rebuild or not folder.is_current("report", state()):
            with console.status("Writing the report"), scratch_beside(folder.root / "views") as new:
                _write_views(loaded, results, board, new)
                _replace_contents(folder.root, new)
            folder.mark_current("report", state())
    return results, board


def _replace_contents(root: Path, draft: Path) -> None:
    for new in draft.iterdir():
        if new.is_dir():
            shutil.rmtree(root / new.name, ignore_errors=True)
        new.replace(root / new.name)


def _write_views(loaded: LoadedRun, results: Results, board: Board, draft: Path) -> None:
    from leaderboard.render.write import write_report

    write_csv(pd.DataFrame(loaded.folder.read_roster().folds), draft / "folds.csv")
    write_csv(results.predictions.table(results.run.classes), draft / "predictions.csv")
    write_report(results, board, draft)
    if any(row.trials for row in loaded.run.rows.values()):
        from bench.views.optuna_db import write_studies

        write_studies(loaded, draft / "optuna.db")


def _views(root: Path) -> list[Path]:
    return [path for path in root.glob("[!.]*") if path.name != "cache"]
