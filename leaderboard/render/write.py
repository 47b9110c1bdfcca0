"""Writes a run's report. No file holds a patient's id or row."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from jinja2.runtime import Markup

from leaderboard.board import DECLARED, Board
from leaderboard.figures.differences import axis_limits
from leaderboard.figures.export import export, inline
from leaderboard.render.contents import contents
from leaderboard.results import Results, Run
from leaderboard.tables.hypotheses import hypotheses_table
from leaderboard.tables.main import all_metrics, leaderboard
from leaderboard.text import escape, provenance
from leaderboard.text.findings import findings, headline
from leaderboard.text.methods_paragraph import methods_paragraph

_TEMPLATES = Path(__file__).parent / "templates"
_TIDY: dict[str, Any] = {
    "loader": jinja2.FileSystemLoader(_TEMPLATES),
    "undefined": jinja2.StrictUndefined,
    "trim_blocks": True,
    "lstrip_blocks": True,
    "keep_trailing_newline": True,
}


def _latex(value: object) -> object:
    return value if isinstance(value, Markup) else escape.latex(value)


# Every value is escaped for its format by the environment, so no template can forget to.
_ENVIRONMENTS = {
    ".html": jinja2.Environment(autoescape=True, **_TIDY),
    ".md": jinja2.Environment(finalize=escape.markdown, **_TIDY),
    ".tex": jinja2.Environment("<%", "%>", "<<", ">>", "<#", "#>", finalize=_latex, **_TIDY),
}


def write_report(results: Results, board: Board, folder: Path) -> list[Path]:
    """The leaderboard files go into `folder`, and all that supports them into its `report/`."""
    files = _files(results, board)
    (folder / "report").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if isinstance(content, pd.DataFrame):
            escape.write_csv(content.assign(**provenance.columns(board.run)), folder / name)
        else:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [folder / name for name in files]


def _files(results: Results, board: Board) -> dict[str, str | bytes | pd.DataFrame]:
    run, sections = board.run, contents(results, board)
    drawings = [figure for section in sections for figure in section.figures]
    images = {f"report/{d.name}.{end}": export(d, end) for d in drawings for end in ("svg", "pdf")}
    declared = hypotheses_table(board, DECLARED)
    shared = {
        "declared": declared,
        "run": run,
        "stamp": provenance.stamp(run),
        "notes": provenance.notes(run),
        "headline": headline(board),
        "findings": findings(board),
        "paragraph": methods_paragraph(board),
        "sections": sections,
        "pictures": {d.name: inline(d, images[f"report/{d.name}.svg"]) for d in drawings},
    }

    def render(template: str, **values: Any) -> str:
        return _ENVIRONMENTS[Path(template).suffix].get_template(template).render(shared | values)

    others = board.other_metrics
    brief = leaderboard(board, others[: 4 * board.primary.empty])
    files: dict[str, str | bytes | pd.DataFrame] = {
        "scores.csv": board.scores,
        "comparisons.csv": board.comparisons,
        "hypotheses.csv": board.hypotheses,
        "leaderboard.csv": _described(board),
        "leaderboard.md": render("leaderboard.md", table=leaderboard(board, others)),
        "leaderboard.tex": render("table.tex", table=leaderboard(board, others[:2], full=False)),
        "leaderboard.html": render("page.html", table=brief, **_page_values(board)),
        "report.tex": render("report.tex"),
        "report/methods.md": render("methods.md"),
        "report/methods.tex": render("methods.tex"),
        "report/not_run.csv": _not_run(run),
        **images,
    }
    if declared.rows:
        files["report/declared.tex"] = render("table.tex", table=declared)
    for section in sections:
        for table in section.tables:
            files[f"report/{table.name}.tex"] = render("table.tex", table=table)
        for name, numbers in section.numbers.items():
            files[f"report/{name}.csv"] = numbers
    return files


def _described(board: Board) -> pd.DataFrame:
    rows = [board.run.rows[method] for method in board.ranking]
    return board.leaderboard.assign(
        group=[row.group for row in rows],
        overrides=[provenance.changes(row) for row in rows],
        trials=pd.array([row.trials for row in rows], "Int64"),
        imported=[row.imported for row in rows],
    )


def _not_run(run: Run) -> pd.DataFrame:
    rows = [(method, "failed", reason) for method, reason in run.failed.items()]
    rows += [(method, "skipped", reason) for method, reason in run.skipped.items()]
    return pd.DataFrame(rows, columns=["method", "status", "reason"])


def _page_values(board: Board) -> dict[str, Any]:
    run, script = board.run, (_TEMPLATES / "page.js").read_text("utf-8")
    return {
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "warning": provenance.SIMULATED,
        "protocol": provenance.protocol_name(run),
        "facts": provenance.facts(run),
        "row_notes": provenance.row_notes(run),
        "absences": provenance.absences(run),
        "caveats": provenance.caveats(run),
        "ranking": board.ranking,
        "all_metrics": all_metrics(board),
        "bars": _bars(board),
    }


def _bars(board: Board) -> list[list[float]]:
    """Per row, where zero, the difference and its interval lie across the table's plot, in %."""
    if board.primary.empty:
        return []
    found = board.primary.reindex(board.ranking).assign(zero=0.0)
    ends = found[["zero", "difference", "ci_low", "ci_high"]].astype(float).ffill(axis=1)
    return np.interp(ends, axis_limits(board.primary), (0, 100)).round(1).tolist()
