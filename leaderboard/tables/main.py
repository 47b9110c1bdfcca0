"""Tables as rows of plain text, which each format then escapes and lays out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan

import pandas as pd

from leaderboard.board import Board
from leaderboard.text.findings import decision_note
from leaderboard.text.provenance import label
from leaderboard.text.wording import METRIC_NAMES, interval, number, p_value, spread

REFERENCE = "reference"


@dataclass(frozen=True)
class Cell:
    """`value` sorts the cell, and `tone` is the verdict that colours it."""

    text: str = ""
    value: float = nan
    strong: bool = False
    tone: str = ""


@dataclass(frozen=True)
class Table:
    """`name` is the stem of its files. A row of one cell is a heading."""

    name: str
    title: str
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)


def metric_title(board: Board, metric: str) -> str:
    return f"{board.run.focus} " * (metric == "sens_at_90spe") + METRIC_NAMES[metric]


def spread_note(board: Board) -> str:
    if board.run.external:
        return "Mean ± SD over the fold models, each scored on the whole new cohort."
    return f"Mean ± SD over {len(board.predictions.folds)} test folds."


def score_cell(scores: pd.Series, metric: str) -> Cell:
    mean = scores[f"{metric}_mean"]
    return Cell(spread(mean, scores[f"{metric}_sd"]), mean)


def leaderboard(board: Board, metrics: Sequence[str], uncorrected: bool = True) -> Table:
    """The ranking metric and its test, then `metrics`. `uncorrected` adds p beside Holm's."""
    tested = not board.primary.empty
    header = ["Method", metric_title(board, board.metric)]
    header += ["Difference [95% CI]", *["p"] * uncorrected, "p Holm", "Verdict"] * tested
    header += [metric_title(board, metric) for metric in metrics]
    rows = [
        [
            Cell(label(board.run, method), strong=method == board.run.reference),
            score_cell(scores, board.metric),
            *(_test_cells(board, method, uncorrected) if tested else []),
            *(score_cell(scores, metric) for metric in metrics),
        ]
        for method, scores in board.leaderboard.set_index("method").iterrows()
    ]
    notes = [spread_note(board), *[decision_note(board)] * tested]
    return Table("leaderboard", "Leaderboard", header, rows, notes)


def all_metrics(board: Board) -> Table:
    header = ["Method", *(metric_title(board, metric) for metric in board.metrics), "Fit seconds"]
    rows = [
        [Cell(label(board.run, method))]
        + [score_cell(scores, metric) for metric in (*board.metrics, "fit_seconds")]
        for method, scores in board.leaderboard.set_index("method").iterrows()
    ]
    note = f"{spread_note(board)} Lower is better for log loss, Brier and ECE."
    return Table("all_metrics", "All metrics", header, rows, [note])


def second_views(board: Board) -> Table:
    """Every test's interval and corrected p-value for the ranking metric."""
    views = pd.concat([board.comparisons, board.second_views])
    views = views[views["metric"] == board.metric].set_index(["test", "method"])
    tests = list(views.index.unique("test"))
    header = ["Method", "Difference"]
    for test in tests:
        header += [f"{test[0].upper()}{test[1:]} ±", "p Holm"]
    rows = []
    for method, difference in board.primary["difference"].items():
        rows.append([Cell(label(board.run, method)), Cell(f"{difference:+.3f}", difference)])
        for found in (views.loc[test, method] for test in tests):
            margin, p = found["ci_high"] - difference, found["p_holm"]
            rows[-1] += [Cell(number(margin), margin), Cell(p_value(p), p)]
    notes = [
        f"{METRIC_NAMES[board.metric]} minus {board.run.reference}. The {tests[0]} decides.",
        "± is half the width of the 95% interval.",
    ]
    notes += [test.limit for test in board.tests if test.name in tests]
    if not board.run.external:
        notes.append("In cross-validation the second views give too many false positives.")
    return Table("second_views", "The same differences by other tests", header, rows, notes)


def _test_cells(board: Board, method: str, uncorrected: bool) -> list[Cell]:
    columns = [*["p"] * uncorrected, "p_holm"]
    if method == board.run.reference:
        return [Cell(value=0), *(Cell() for _ in columns), Cell(REFERENCE, tone=REFERENCE)]
    found = board.primary.loc[method]
    return [
        Cell(interval(*found[["difference", "ci_low", "ci_high"]]), found["difference"]),
        *(Cell(p_value(p), p) for p in found[columns]),
        Cell(found["verdict"], tone=found["verdict"]),
    ]
