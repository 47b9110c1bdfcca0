"""Writes a run's report. No file holds a patient's id or row."""

from functools import partial
from pathlib import Path

import pandas as pd

from leaderboard.board import DECLARED, Board
from leaderboard.figures.curves import highlighted
from leaderboard.render import formats
from leaderboard.render.contents import contents
from leaderboard.render.page import page_values
from leaderboard.results import Results, Run
from leaderboard.tables.hypotheses import hypotheses_table
from leaderboard.tables.main import OPERATING_POINT, all_metrics, leaderboard, with_inputs
from leaderboard.text import provenance
from leaderboard.text.escape import csv_text
from leaderboard.text.findings import findings, headline
from leaderboard.text.inputs import in_full
from leaderboard.text.labels import readable
from leaderboard.text.methods_paragraph import methods_paragraph
from leaderboard.text.references import bibtex
from leaderboard.text.tripod import checklist
from leaderboard.threads import Share, in_turn


def write_report(
    results: Results, board: Board, folder: Path, share: Share = in_turn
) -> list[Path]:
    """The leaderboard files go into `folder`, and all that supports them into its `report/`."""
    files = _files(results, board, share)
    (folder / "report").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def _files(results: Results, board: Board, share: Share) -> dict[str, bytes]:
    run, sections, shown = board.run, contents(results, board, share), highlighted(board)
    render = partial(
        formats.render,
        declared=(declared := hypotheses_table(board, DECLARED)),
        run=run,
        stamp=provenance.stamp(run),
        notes=provenance.notes(run, provenance.MOST_ABSENT),
        headline=headline(board),
        findings=findings(board),
        paragraphs=[line.split(". ", 1) for line in methods_paragraph(board).splitlines()],
        sections=sections,
        all_metrics=(every := all_metrics(board)),
    )
    brief, full = (
        with_inputs(board, leaderboard(board, metrics, full=full), board.ranking)
        for metrics, full in ((OPERATING_POINT, False), (board.other_metrics, True))
    )
    numbers = {
        "scores.csv": board.scores,
        "comparisons.csv": board.comparisons,
        "hypotheses.csv": board.hypotheses,
        "leaderboard.csv": _described(board),
        "report/not_run.csv": _not_run(run),
        **{f"report/{n}.csv": table for one in sections for n, table in one.numbers.items()},
    }
    tables = [declared, every, *(table for section in sections for table in section.tables)]
    texts = {
        **{n: csv_text(table.assign(**provenance.columns(run))) for n, table in numbers.items()},
        **{
            f"report/{table.name}.tex": render("table.tex", table=table.chosen(shown))
            for table in tables
            if table.rows
        },
        "leaderboard.md": render("leaderboard.md", table=full),
        "leaderboard.tex": render("table.tex", table=brief),
        "report.tex": render("report.tex"),
        "report/methods.md": render("methods.md"),
        "report/methods.tex": render("methods.tex"),
        "report/references.bib": bibtex(run),
        "report/tripod.md": render("tripod.md", topics=checklist(results, board)),
    }
    files = {name: text.encode() for name, text in texts.items()}
    files |= {
        f"report/{figure.name}.{suffix}": content
        for section in sections
        for figure in section.figures
        for suffix, content in (("svg", figure.svg), ("pdf", figure.pdf))
    }
    values = page_values(board, sections, [*tables, brief], files, render)
    return files | {"leaderboard.html": render("page.html", **values).encode()}


def _described(board: Board) -> pd.DataFrame:
    rows = [board.run.rows[method] for method in board.ranking]
    return board.leaderboard.assign(
        group=[row.group for row in rows],
        overrides=[provenance.changes(row) for row in rows],
        trials=pd.array([row.trials for row in rows], "Int64"),
        imported=[row.imported for row in rows],
        label=[readable(board.run, method) for method in board.ranking],
        inputs=[in_full(row.inputs, limit=None) for row in rows],
    )


def _not_run(run: Run) -> pd.DataFrame:
    rows = [(method, "failed", reason) for method, reason in run.failed.items()]
    rows += [(method, "skipped", reason) for method, reason in run.skipped.items()]
    return pd.DataFrame(rows, columns=["method", "status", "reason"])
