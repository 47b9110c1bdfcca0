"""Tables as rows of plain text, which each format then escapes and lays out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from math import nan

import pandas as pd

from leaderboard.board import Board
from leaderboard.text.findings import decision_note, references
from leaderboard.text.inputs import in_brief
from leaderboard.text.provenance import label
from leaderboard.text.wording import (
    METRIC_NAMES,
    about,
    estimate,
    glossary,
    interval,
    number,
    p_value,
    spread,
)
from protocols.metrics import LOWER_IS_BETTER

REFERENCE, INPUTS = "reference", "Inputs"
OPERATING_POINT = "sens_at_90spe", "achieved_spe"
BOLD_NOTE = "Bold marks the best mean in its column, and implies no significance."
_P_TITLES = {"p": "p", "p_adjusted": "p adj."}


@dataclass(frozen=True)
class Cell:
    """`value` sorts the cell, `strong` marks a column's best mean, and `tone` is a verdict."""

    text: str = ""
    value: float = nan
    strong: bool = False
    tone: str = ""

    @property
    def parts(self) -> tuple[str, str]:
        """The number and its interval or SD, or else the whole text and nothing."""
        found = re.fullmatch(r"(\S+) (\[.*\]|± \S+)", self.text)
        return (found[1], found[2]) if found and not self.tone else (self.text, "")


@dataclass(frozen=True)
class Table:
    """`name` is the stem of its files. A row of one cell is a heading.

    `choices` are the methods of the last columns, of which the reader picks a few.
    """

    name: str
    title: str
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)

    @property
    def letters(self) -> int:
        """The length of its longest row."""
        return max((sum(len(cell.text) + 2 for cell in row) for row in self.rows), default=0)

    def chosen(self, methods: Sequence[str]) -> "Table":
        """With only these methods' columns."""
        kept = [True] * (len(self.header) - len(self.choices)) + [
            m in methods for m in self.choices
        ]
        rows = [list(compress(row, kept)) for row in self.rows]
        return replace(self, header=list(compress(self.header, kept)), rows=rows, choices=[])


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


def metric_cell(board: Board, scores: pd.Series, metric: str, with_interval: bool) -> Cell:
    """A `score_cell`, bold if it is the best of several rows."""
    cell, means = score_cell(scores, metric, with_interval), board.means[metric]
    best = means.min() if metric in LOWER_IS_BETTER else means.max()
    ranked = len(means) > 1 and metric != "achieved_spe"  # which aims at 0.9
    return replace(cell, strong=ranked and cell.value == best)


def with_inputs(board: Board, table: Table, methods: Sequence[str | None]) -> Table:
    """Add what each row's method read: as a column, or as a note if all read the same."""
    texts = {method: in_brief(board.run, method) for method in methods if method}
    if len(distinct := set(texts.values())) < 2:
        return replace(table, notes=[*table.notes, *(f"Inputs: {text}." for text in distinct)])
    rows = [
        row + [Cell(texts.get(method or "", ""))] * (len(row) > 1)
        for row, method in zip(table.rows, methods, strict=True)
    ]
    note = (
        "Inputs are what each row read: times are those of the visits, and blanks means only "
        "whether further values are missing. The methods text names the columns."
    )
    return replace(table, header=[*table.header, INPUTS], rows=rows, notes=[*table.notes, note])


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
            Cell(label(run, method)),
            metric_cell(board, scores, board.metric, with_interval=True),
            *(comparison(method) if tested else []),
            *(metric_cell(board, scores, metric, run.external) for metric in metrics),
        ]
        for method, scores in board.leaderboard.set_index("method").iterrows()
    ]
    notes = [spread_note(board), BOLD_NOTE, *([decision_note(board)] if tested else [])]
    notes += glossary(metrics)
    notes += ["Patients needed is the cohort that would settle an inconclusive row."] * (
        tested and full
    )
    return Table("leaderboard", "Leaderboard", header, rows, notes)


def all_metrics(board: Board) -> Table:
    header = ["Method", *(metric_title(board, metric) for metric in board.metrics), "Fit seconds"]
    rows = [
        [Cell(label(board.run, method))]
        + [metric_cell(board, scores, metric, board.run.external) for metric in board.metrics]
        + [score_cell(scores, "fit_seconds", with_interval=False)]
        for method, scores in board.leaderboard.set_index("method").iterrows()
    ]
    notes = [spread_note(board), BOLD_NOTE, *glossary(board.metrics)]
    return Table("all_metrics", "All metrics", header, rows, notes)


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
