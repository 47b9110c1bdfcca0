"""The search spaces, and what the folds chose."""

from collections import Counter
from statistics import median
from typing import Any

import pandas as pd

from leaderboard.board import Board
from leaderboard.results import Run
from leaderboard.text.provenance import label
from leaderboard.text.wording import METRIC_NAMES, count, listing


def tuning(run: Run) -> list[str]:
    """Sentences on the search, then one for each row that chose something."""
    text = []
    if any(row.trials for row in run.rows.values()):
        text.append(
            f"Tuning maximised {METRIC_NAMES[run.protocol.primary_metric]} within each fold's "
            "training and validation patients, by a tree-structured Parzen estimator that started "
            "from the default settings. A booster's or network's trial was stopped if the trend of "
            "its validation log loss would not reach the median trial's."
        )
    for name, folds in run.choices.items():
        if name in run.rows:
            space = run.spaces.get(name, {})
            chosen = [
                f"{setting} {_summary([fold.get(setting) for fold in folds])}"
                + (f", out of {space[setting]}" if setting in space else "")
                for setting in folds[0]
            ]
            text.append(f"For {label(run, name)}, the folds chose {'; '.join(chosen)}.")
    return text


def choices(board: Board) -> pd.DataFrame:
    """A row for each setting that each fold chose, with its search space."""
    run = board.run
    rows = [
        (name, fold.repeat, fold.number, setting, value, run.spaces.get(name, {}).get(setting))
        for name in filter(run.choices.get, board.ranking)
        for fold, chosen in zip(board.predictions.folds, run.choices[name], strict=True)
        for setting, value in chosen.items()
    ]
    columns = ["method", "repeat", "fold", "setting", "value", "space"]
    return pd.DataFrame(rows, columns=columns, dtype=object)


def _summary(values: list[Any]) -> str:
    counts = Counter(f"{value:.3g}" if type(value) is float else str(value) for value in values)
    if len(counts) == 1:
        return f"= {next(iter(counts))} throughout"
    if len(counts) > 3 and all(type(value) in (int, float) for value in values):
        return f"from {min(values):.3g} to {max(values):.3g} (median {median(values):.3g})"
    return "= " + listing([f"{text} ({count(n, 'fold')})" for text, n in counts.most_common()])
