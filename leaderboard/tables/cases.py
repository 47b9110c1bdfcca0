"""The shareable part of AT-Attn's Table IV: counts of corrected patients."""

import numpy as np

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.board import Board
from leaderboard.tables.main import Cell, Table
from leaderboard.text.provenance import label
from protocols.metrics import predicted_class


def corrected_counts(board: Board, pair: tuple[str, str]) -> Table:
    """How many patients each of the two models alone classifies correctly."""
    labels = board.predictions.labels
    right, was_right = (predicted_class(board.predictions.pooled(m)[0]) == labels for m in pair)
    masks = np.array([np.ones_like(right), right & ~was_right, ~right & was_right])
    counts = {name: masks[:, labels == c].sum(axis=1) for c, name in enumerate(board.run.classes)}
    rows = [
        [Cell(name), *(Cell(f"{n:,}", n) for n in own)]
        for name, own in counts.items()
        if own[0] >= SMALLEST_GROUP
    ]
    header = ["Class", "Patients", *(f"Correct only with {label(board.run, m)}" for m in pair)]
    when = ", in the first repeat" * (board.run.repeats > 1)
    note = f"Test patients{when}. A class of under {SMALLEST_GROUP} patients is left out."
    return Table("corrected_counts", "Corrected cases", header, rows, [note])
