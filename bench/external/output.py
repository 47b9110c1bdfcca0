"""The files that `bench predict` writes. It replaces none."""

import os
from pathlib import Path

import pandas as pd

from bench.parallel.pool import removed_if_killed
from bench.parallel.share import report_helper
from leaderboard.board import Board, build_board
from leaderboard.render.write import write_report
from leaderboard.results import Results
from leaderboard.text.escape import write_csv
from protocols.atomic import remove_leftovers, scratch_beside
from protocols.errors import InputError


def validation_folder(out: Path) -> Path:
    return out.parent / f"{out.stem}-validation"


def check_free(out: Path) -> None:
    remove_leftovers(out)
    for target in (out, validation_folder(out)):
        if target.exists():
            raise InputError(f"{target} exists. Choose another --out.")
    nearest = next(filter(Path.exists, out.resolve().parents))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write in {nearest}. Choose another --out.")


def write_predictions(table: pd.DataFrame, validation: Results | None, out: Path) -> Board | None:
    """Patients' rows are written last, so that they are in a hidden folder only for a moment."""
    board = None
    with scratch_beside(out) as scratch, removed_if_killed(scratch):
        if validation:
            with report_helper(validation.run) as share:
                board, draft = build_board(validation), scratch / validation_folder(out).name
                write_report(validation, board, draft, share)
            rows = validation.predictions.table(validation.run.classes)
            write_csv(rows.query("role == 'test'"), draft / "predictions.csv")
        write_csv(table, scratch / out.name)
        for draft in scratch.iterdir():
            draft.replace(out.parent / draft.name)
    return board
