"""Tables as rows of plain text, which each format then escapes and lays out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan

import pandas as pd

from leaderboard.board import Board
from leaderboard.text.findings import decision_note, references
from leaderboard.text.provenance import label
from leaderboard.text.wording import (
    METRIC_NAMES,
    about,
    estimate,
    interval,
    number,
    p_value,
    spread,
)

REFERENCE = "reference"
_P_TITLES = {"p": "p", "p_adjusted": "p adj."}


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
        return "Mean over the fold models, each scored on the whole new cohort, [95% CI]."
    return f"Mean ± SD over {len(board.predictions.folds)} test folds."


def score_cell(scores: pd.Series, metric: str, with_interval: bool) -> Cell:
    """A mean with its 95% interval, or else with its SD over folds."""
    mean = scores[f"{metric}_mean"]
    if with_interval and f"{metric}_low" in scores:
        return Cell(estimate(mean, scores[f"{metric}_low"], scores[f"{metric}_high"]), mean)
    return Cell(spread(mean, scores[f"{metric}_sd"]), mean)


def comparison_cells(found: pd.Series, p_values: Sequence[str]) -> list[Cell]:
    """A comparison's difference, the columns named by `p_values`, and its outcome."""
    return [
        Cell(interval(*found[["difference", "ci_low", "ci_high"]]), found["difference"]),
        *(Cell(p_value(found[column]), found[column]) for column in p_values),
        Cell(found["outcome"], tone=found["outcome"]),
    ]


def needed_cell(found: pd.Series) -> Cell:
    needed = found["patients_needed"]
    return Cell() if pd.isna(needed) else Cell(about(needed), needed)


def leaderboard(
    board: Board,
    metrics: Sequence[str],
    p_values: Sequence[str] = tuple(_P_TITLES),
    full: bool = True,
) -> Table:
    """The ranking metric and its test, then `metrics`. `full` adds the patients needed."""
    run, primary = board.run, board.primary
    tested, several = not primary.empty, primary["reference"].nunique() > 1
    test = ["Difference [95% CI]", *(_P_TITLES[column] for column in p_values), "Verdict"]
    test += ["Against"] * several + ["Patients needed"] * full
    header = ["Method", f"{metric_title(board, board.metric)} [95% CI]", *test * tested]
    header += [metric_title(board, metric) for metric in metrics]

    def comparison(method: str) -> list[Cell]:
        if method not in primary.index:
            is_reference = method in set(primary["reference"])
            role = Cell(REFERENCE, tone=REFERENCE) if is_reference else Cell()
            return [Cell(value=0), *[Cell()] * len(p_values), role, *[Cell()] * (several + full)]
        found = primary.loc[method]
        against = [Cell(label(run, found["reference"]))] * several
        return [*comparison_cells(found, p_values), *against, *[needed_cell(found)] * full]

    rows = [
        [
            Cell(label(run, method), strong=method in (run.reference, run.tuned_reference)),
            score_cell(scores, board.metric, with_interval=True),
            *(comparison(method) if tested else []),
            *(score_cell(scores, metric, run.external) for metric in metrics),
        ]
        for method, scores in board.leaderboard.set_index("method").iterrows()
    ]
    notes = [spread_note(board), *([decision_note(board)] if tested else [])]
    return Table("leaderboard", "Leaderboard", header, rows, notes)


def all_metrics(board: Board) -> Table:
    header = ["Method", *(metric_title(board, metric) for metric in board.metrics), "Fit seconds"]
    rows = [
        [Cell(label(board.run, method))]
        + [
            score_cell(scores, metric, board.run.external)
            for metric in (*board.metrics, "fit_seconds")
        ]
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
        f"{METRIC_NAMES[board.metric]} minus {references(board)}. The {tests[0]} decides.",
        "± is half the width of the 95% interval. Here every test has Holm's correction.",
    ]
    notes += [test.limit for test in board.tests if test.name in tests and test.limit]
    return Table("second_views", "The same differences by other tests", header, rows, notes)
