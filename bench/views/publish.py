"""Writing the views of a run folder: its tables and page, optuna.db and MLflow's runs."""

import shutil
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

import pandas as pd
from rich.console import Console

from bench.store.folder import read_unit
from bench.store.load import LoadedRun
from bench.views.mlflow import Tracking
from leaderboard.board import Board, build_board
from leaderboard.results import UNIT, Results
from leaderboard.text.escape import spreadsheet, write_csv
from protocols.atomic import replace_unless_edited, scratch_beside, written_files
from protocols.errors import some_of
from protocols.hashing import file_digest, fingerprint


def publish(
    loaded: LoadedRun, shown: LoadedRun, tracking: Tracking, console: Console, rebuild: bool
) -> tuple[Results, Board]:
    """Bring the views up to date. Files that the user added or edited stay as they are.

    The report holds the rows of `shown`. predictions.csv, optuna.db and MLflow never hold a subset.
    """
    folder, is_whole = loaded.folder, not shown.run.hidden
    if is_whole:
        tracking.start(loaded)
    results = shown.results()
    board = build_board(results)

    def state() -> str:
        return fingerprint(shown.state, written_files(folder.root))

    if rebuild or not folder.is_current("report", state()):
        from leaderboard.render.write import write_report

        with console.status("Writing the report"), scratch_beside(folder.root / "views") as new:
            write_report(results, board, new)
            _write_records(loaded, results if is_whole else loaded.results(), new)
            kept = [*_keep_lost_predictions(loaded), *_keep_unrecorded(folder.root, new)]
            kept += replace_unless_edited(new, folder.root, whole=True)
        for message in kept:
            console.print(message)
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


def _keep_lost_predictions(loaded: LoadedRun) -> Iterator[str]:
    """Where units are gone, predictions.csv is their last copy."""
    table, folder, rows = loaded.folder.root / "predictions.csv", loaded.folder, loaded.record.rows
    absent = {spreadsheet(name): rows[name] for name in rows.keys() - loaded.units.keys()}
    if not (absent and written_files(folder.root).get(table.name)):
        return
    fits = pd.read_csv(table, usecols=UNIT, dtype={"method": str}).drop_duplicates()
    lost = {
        name
        for name, repeat, fold in fits.itertuples(index=False)
        if name in absent and not read_unit(folder.unit(absent[name], repeat, fold))
    }
    if lost:
        copy = shutil.copy(table, _unused(table.with_name("predictions-earlier.csv")))
        yield f"units/ lacks fits of {some_of(sorted(lost))}. Their predictions are kept in {copy}."


def _keep_unrecorded(root: Path, drafts: Path) -> Iterator[str]:
    """Without a ledger, as in format 1, any view may have been edited. So all are set aside."""
    if written_files(root):
        return
    names = [file.relative_to(drafts) for file in drafts.rglob("*") if file.is_file()]
    old = [
        name
        for name in [*names, Path("report/corrected_cases.tex")]
        if file_digest(root / name) not in (None, file_digest(drafts / name))
    ]
    aside = _unused(root / "report-earlier")
    for name in old:
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).replace(aside / name)
    if old:
        yield f"The earlier report, with any edits, is now in {aside}. It can hold patients."


def _unused(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(candidate for candidate in chain([path], numbered) if not candidate.exists())


def _write_records(loaded: LoadedRun, results: Results, draft: Path) -> None:
    write_csv(pd.DataFrame(loaded.folder.read_roster().folds), draft / "folds.csv")
    write_csv(results.predictions.table(results.run.classes), draft / "predictions.csv")
    if any(row.trials for row in loaded.run.rows.values()):
        from bench.views.optuna_db import write_studies

        write_studies(loaded, draft / "optuna.db")
