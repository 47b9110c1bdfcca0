"""The table of which inputs matter."""

import pandas as pd

from leaderboard.board import Board
from leaderboard.tables.main import Cell, Table
from leaderboard.text.provenance import label
from leaderboard.text.wording import METRIC_NAMES, interval, number

_KINDS = {"group": "groups permuted", "column": "columns permuted", "withheld": "imaging withheld"}
_MOST_SHOWN = 12


def importance_table(board: Board, drops: pd.DataFrame) -> Table:
    rows = []
    for (method, kind), own in drops.groupby(["method", "kind"], sort=False):
        rest = f", the first {_MOST_SHOWN} of {len(own)}" * (len(own) > _MOST_SHOWN)
        rows.append([Cell(f"{label(board.run, method)}: {_KINDS[kind]}{rest}")])
        rows += [
            [
                Cell(found["input"]),
                Cell(number(found["score"]), found["score"]),
                Cell(interval(found["drop"], found["ci_low"], found["ci_high"]), found["drop"]),
            ]
            for found in own.head(_MOST_SHOWN).to_dict("records")
        ]
    note = (
        "The fitted models on their test patients, with each patient's whole history of an input "
        "taken from another patient, or with no scan. Intervals are not corrected for the number "
        "of inputs. A drop shows what a model relies on; whether an input adds to the others is "
        "tested by a row without it."
    )
    header = ["Input", METRIC_NAMES[board.metric], "Drop [95% CI]"]
    return Table("importance", "Which inputs matter", header, rows, [note])
