"""Writing the views of a store: its tables and page, optuna.db and MLflow's runs."""

import shutil
from pathlib import Path

import pandas as pd
from rich.console import Console

from bench.atomic import scratch_beside
from bench.store import Store
from bench.stored import Stored, read_stored
from bench.tracking import tracking
from leaderboard.board import Board, build_board
from leaderboard.escape import write_csv
from leaderboard.results import Results
from protocols.hashing import fingerprint


def publish(store: Store, console: Console, rebuild: bool = False) -> tuple[Results, Board]:
    stored = read_stored(store)
    results = stored.results()
    board = build_board(results)

    def state() -> str:
        return fingerprint(stored.state, sorted(p.name for p in _views(store.root)))

    with tracking(stored, board, console):
        if rebuild or not store.is_current("report", state()):
            with console.status("Writing the report"), scratch_beside(store.root / "views") as new:
                _write_views(stored, results, board, new)
                _replace_contents(store.root, new)
            store.mark_current("report", state())
    return results, board


def _replace_contents(folder: Path, draft: Path) -> None:
    for new in draft.iterdir():
        if new.is_dir():
            shutil.rmtree(folder / new.name, ignore_errors=True)
        new.replace(folder / new.name)


def _write_views(stored: Stored, results: Results, board: Board, folder: Path) -> None:
    from leaderboard.write import write_report

    write_csv(pd.DataFrame(stored.store.read_roster().folds), folder / "folds.csv")
    write_csv(results.predictions, folder / "predictions.csv")
    write_report(results, board, folder)
    if any(row.trials for row in stored.run.rows.values()):
        from bench.studies import write_studies

        write_studies(stored, folder / "optuna.db")


def _views(root: Path) -> list[Path]:
    return [path for path in root.glob("[!.]*") if path.name != "cache"]
