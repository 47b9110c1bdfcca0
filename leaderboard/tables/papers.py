"""Tables in the layout of the two papers."""

from math import nan

import pandas as pd

from leaderboard.board import Board
from leaderboard.results import TUNED
from leaderboard.tables.main import (
    BOLD_NOTE,
    OPERATING_POINT,
    Cell,
    Table,
    metric_title,
    spread_note,
    with_inputs,
)
from leaderboard.tables.published import published
from leaderboard.text.labels import readable
from leaderboard.text.provenance import label
from leaderboard.text.wording import METRIC_NAMES, estimate, glossary, number, spread
from protocols.metrics import TWO_CLASS_METRICS

_PARTS = "mean", "sd", "low", "high"
Sections = dict[str, list[str]]
_AT_ATTN: Sections = {
    "": ["at_attn"],
    "Cross-attention direction": ["at_attn_symmetric"],
    "Time": [
        "at_attn_no_time_bias",
        "at_attn_fixed_tau",
        "at_attn_decay_bias",
        "at_attn_shuffled_time",
    ],
    "Architecture and fusion": ["at_attn_no_change_time", "at_attn_no_shortcut", "at_attn_no_gate"],
    "Inputs": ["at_attn_no_static", "at_attn_clinical_only"],
}
_CASCADE: Sections = {
    "": ["cascade_net"],
    "Time": ["cascade_no_alignment"],
    "Constraint on attention": ["cascade_no_counterfactual", "cascade_l1_attention"],
}


def paper_tables(board: Board) -> list[Table]:
    """AT-Attn's Table II, and a table like its Table III for each family with ablations."""
    rows = board.run.rows
    # A user's subclass of an ablation has its group, but no place in its table.
    placed = {name for names in (*_AT_ATTN.values(), *_CASCADE.values()) for name in names}
    methods = [n for n, row in rows.items() if row.group != "ablations" or row.method not in placed]
    tables = [_table(board, "performance", "Performance", {"": methods})] if methods else []
    for family, title, layout in (
        ("at_attn", "AT-Attn", _AT_ATTN),
        ("cascade", "CASCADE-Net", _CASCADE),
    ):
        sections = {
            heading: [row for name in names for row in (name, name + TUNED) if row in rows]
            for heading, names in layout.items()
        }
        if any(names for heading, names in sections.items() if heading):
            tables.append(_table(board, f"{family}_ablations", f"Ablations of {title}", sections))
    return tables


def per_class_table(board: Board, scores: pd.DataFrame) -> Table:
    columns = {"precision": "Precision", "recall": "Recall", "f1": "F1", "roc_auc": "ROC-AUC"}
    header = ["Method", *(f"{c} {title}" for c in board.run.classes for title in columns.values())]
    rows = [
        [Cell(label(board.run, method))]
        + [Cell(number(value), value) for value in own[list(columns)].to_numpy().ravel()]
        for method, own in scores.groupby("method", sort=False)
    ]
    note = (
        "Precision, recall and F1 pool the test patients, by their most probable class; a class "
        "that is never predicted has no precision. ROC-AUC is one-vs-rest, the mean over folds."
    )
    return Table("per_class", "Scores by class", header, rows, [note])


def _table(board: Board, name: str, title: str, sections: Sections) -> Table:
    metrics = ["accuracy", "macro_f1", "roc_auc", "pr_auc"]
    metrics += [metric for metric in TWO_CLASS_METRICS if metric in board.metrics]
    metrics += ["sens_at_90spe"]
    header = ["Method", *(metric_title(board, metric) for metric in metrics)]
    header[-1] += f" / {METRIC_NAMES['achieved_spe']}"

    def texts(scores: dict[str, float], form: str) -> list[str]:
        def text(metric: str) -> str:
            mean, sd, low, high = (scores.get(f"{metric}_{part}", nan) for part in _PARTS)
            # The SD over fold models says nothing about the noise of an external cohort.
            return estimate(mean, low, high) if board.run.external else spread(mean, sd, form)

        *cells, specificity = map(text, (*metrics, "achieved_spe"))
        return [*cells[:-1], f"{cells[-1]} / {specificity}"]

    listed = [method for methods in sections.values() for method in methods]
    ours = board.leaderboard.set_index("method").loc[listed]
    means = ours[[f"{metric}_mean" for metric in metrics]]
    best, paper = (means == means.max()) & (len(means) > 1), published(board.run)
    rows: list[tuple[str | None, list[Cell]]] = []
    for heading, methods in sections.items():
        rows += [(None, [Cell(heading)])] if heading and methods else []
        for method in methods:
            own = texts(ours.loc[method].to_dict(), ".4f")
            cells = map(Cell, own, means.loc[method], best.loc[method])
            rows.append((method, [Cell(label(board.run, method)), *cells]))
            if paper and method in paper.scores:
                who = f"{readable(board.run, method)} (published)"
                theirs = [who, *texts(paper.scores[method], "f")]
                rows.append((None, [Cell(text, tone="published") for text in theirs]))
    notes = [spread_note(board), BOLD_NOTE, *glossary(OPERATING_POINT)]
    if paper and set(listed) & set(paper.scores):
        notes.append(
            f"Rows marked published are copied from {paper.source}. Their patients, folds and code "
            "differ from this run's, so they enter no test."
        )
    table = Table(name, title, header, [cells for _, cells in rows], notes)
    return with_inputs(board, table, [method for method, _ in rows])
