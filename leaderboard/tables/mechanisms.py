"""The table that says which mechanisms were at work."""

import pandas as pd

from leaderboard.analyses.mechanisms import LEAST_CHANGE, LEAST_SHARE, MECHANISMS
from leaderboard.board import Board
from leaderboard.tables.main import Cell, Table
from leaderboard.text.provenance import label
from leaderboard.text.wording import METRIC_NAMES, number

_FORMS = {
    "probability_change": ".3f",
    "score_change": "+.3f",
    "loss_share": ".1%",
    "gradient_share": ".1%",
}


def mechanisms_table(board: Board, found: pd.DataFrame) -> Table:
    metric = METRIC_NAMES[board.run.protocol.primary_metric]
    header = ["Mechanism", "State", "Off: Δ probability", f"Off: Δ {metric}"]
    header += ["Share of loss", "Share of gradient", "Value"]
    rows = []
    for method, own in found.groupby("method", sort=False):
        rows.append([Cell(label(board.run, method))])
        for _, line in own.iterrows():
            value = line["learned"] if pd.isna(line["weight"]) else f"weight {line['weight']:.3g}"
            names = MECHANISMS[line["mechanism"]].title, "active" if line["active"] else "inactive"
            numbers = [Cell(number(line[key], form), line[key]) for key, form in _FORMS.items()]
            rows.append([*map(Cell, names), *numbers, Cell(value)])
    notes = [
        "Off: the trained model on its test patients with the mechanism switched off, without "
        "retraining. Δ probability is the mean total variation distance from its own predictions. "
        "Shares and weights are means over the epochs up to the lowest validation loss.",
        f"Inactive means a Δ probability under {LEAST_CHANGE:g} with a Δ {metric} under "
        f"{board.run.margin:g}, or under {LEAST_SHARE:.0%} of the gradient. "
        "Active does not mean useful: the ablation tests that.",
        "τ is the median and range over heads and folds. The gate is the share of a scan's own "
        "state, as mean ± SD over scans.",
    ]
    return Table("mechanisms", "Were the mechanisms at work?", header, rows, notes)
