"""Table I, and the scores by subgroup and by site."""

import pandas as pd

from leaderboard.analyses import SMALLEST_CLASS, SMALLEST_GROUP
from leaderboard.analyses.characteristics import PATIENTS, REVEALING, SMALL
from leaderboard.analyses.groups import EVERYONE, TRAITS
from leaderboard.board import Board
from leaderboard.tables.main import Cell, Table, metric_title
from leaderboard.text.provenance import label
from leaderboard.text.wording import MISSING, estimate, listing

_HIDDEN = {SMALL: f"<{SMALLEST_GROUP}", REVEALING: "*"}
_PLACES = "Site", "Phase"


def cohort_table(cells: pd.DataFrame, stored: bool) -> Table:
    """`stored` is false if the run folder held only its patients' traits."""
    sizes = cells[cells["characteristic"] == PATIENTS].drop_duplicates("column")
    header = [f"{name} (n = {n:,.0f})" for name, n in sizes[["column", "count"]].to_numpy()]
    records, rows, current = cells.iloc[len(sizes) :].to_dict("records"), [], None
    for start in range(0, len(records), len(sizes)):
        own = records[start : start + len(sizes)]
        name, level = own[0]["characteristic"], own[0]["level"]
        if level and name != current:
            rows.append([Cell(name), *[Cell()] * len(sizes)])
        first = Cell(level, tone="level") if level else Cell(name)
        rows.append([first, *(Cell(_described(cell)) for cell in own)])
        current = name
    notes = [
        "Mean ± SD, or patients (% of the column). Repeated measures are at the first visit.",
        f"Levels of under {SMALLEST_GROUP} patients are pooled. {_HIDDEN[SMALL]} stands for a "
        f"cell of so few patients, and {_HIDDEN[REVEALING]} for one that would reveal such a cell.",
    ]
    if not stored:
        notes.append(
            "An earlier release made this folder and stored neither the other inputs nor the "
            "excluded patients. Repeat its `bench run` to add them."
        )
    title = "Characteristics of the cohort"
    return Table("cohort", title, ["Characteristic", *header], rows, notes)


def subgroup_tables(board: Board, scores: pd.DataFrame) -> list[Table]:
    """The ranking metric by subgroup, and by site if there are several."""
    scores = scores[scores["metric"] == board.metric]
    local, metric = scores["factor"].isin(_PLACES), metric_title(board, board.metric)
    tables = [_by_group(board, "subgroups", f"{metric} by subgroup", scores[~local])]
    known = {*scores["factor"], "Phase", "Ethnicity"}
    if unknown := [title for title in TRAITS.values() if title not in known]:
        tables[0].notes.append(f"Not recorded in this run, or of one group: {listing(unknown)}.")
    if local.any():
        tables.append(_by_group(board, "sites", f"{metric} by site", scores[local]))
    return [table for table in tables if table.rows]


def _by_group(board: Board, name: str, title: str, scores: pd.DataFrame) -> Table:
    rows = []
    for factor, groups in scores.groupby("factor", sort=False):
        rows += [[Cell(factor)]] * (factor != EVERYONE)
        for (group, size), own in groups.groupby(["group", "patients"], sort=False):
            cells = [Cell(estimate(*row)) for row in own[["score", "low", "high"]].to_numpy()]
            rows.append([Cell(group or EVERYONE), Cell(f"{size:,}"), *cells])
    header = ["Group", "Patients", *(label(board.run, method) for method in board.ranking)]
    notes = [
        "Scores [95% CI] pool the test patients of all folds, so they can differ from the "
        "leaderboard's. They are exploratory: intervals are not adjusted for the many groups.",
        f"Groups of under {SMALLEST_GROUP} patients are pooled with others. {MISSING} marks a "
        f"group with under {SMALLEST_CLASS} patients in a class. subgroups.csv has every method, "
        "further metrics, and the differences from the reference.",
    ]
    return Table(name, title, header, rows, notes, choices=board.ranking)


def _described(cell: dict) -> str:
    if cell["hidden"]:
        return _HIDDEN[cell["hidden"]]
    if pd.notna(cell["count"]):
        return f"{cell['count']:,.0f} ({cell['percent']:.1f}%)"
    if pd.isna(cell["mean"]):
        return MISSING
    # The SD keeps at least two significant digits.
    decimals = max(1 - int(f"{cell['sd']:e}".partition("e")[2]), int(cell["sd"] < 100))
    return f"{cell['mean']:,.{decimals}f} ± {cell['sd']:,.{decimals}f}"
