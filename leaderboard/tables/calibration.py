"""The table of calibration slopes and intercepts."""

import pandas as pd

from leaderboard.board import Board
from leaderboard.tables.main import BOLD_NOTE, Cell, Table, metric_cell
from leaderboard.text.provenance import label
from leaderboard.text.wording import METRIC_NAMES, MISSING, estimate, glossary
from protocols.calibration import CALIBRATION

_METRICS = "brier", "ece"


def calibration_table(board: Board, lines: pd.DataFrame) -> Table:
    scores, rows = board.leaderboard.set_index("method"), []
    for line in lines.to_dict("records"):
        fits = [[line[name + end] for end in ("", "_low", "_high")] for name in CALIBRATION]
        own = [metric_cell(board, scores.loc[line["method"]], m, True) for m in _METRICS]
        name = Cell(label(board.run, line["method"]))
        rows.append([name, *(Cell(estimate(*fit), fit[0]) for fit in fits), *own])
    notes = [
        f"With 95% intervals. Slope and intercept are for {board.run.focus} against the rest, on "
        "the pooled test patients, and are ideally 1 and 0. A slope below 1 means probabilities "
        f"that are too extreme, and a negative intercept too high ones. {MISSING} marks a "
        "constant or perfectly separating prediction.",
        *glossary(_METRICS),
        BOLD_NOTE,
    ]
    header = ["Method", "Slope", "Intercept", *(METRIC_NAMES[metric] for metric in _METRICS)]
    return Table("calibration", "Calibration slope and intercept", header, rows, notes)
