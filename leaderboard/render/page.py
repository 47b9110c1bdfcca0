"""What only the page needs: its script, the data that the script reads, and the files it offers."""

import base64
import gzip
import hashlib
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from leaderboard.board import Board
from leaderboard.figures.curves import highlighted
from leaderboard.figures.differences import axis_limits
from leaderboard.figures.sheet import name as short_label
from leaderboard.figures.style import LOOKS
from leaderboard.render.contents import Section
from leaderboard.render.formats import TEMPLATES
from leaderboard.statistics.verdicts import BETTER, WORSE
from leaderboard.tables.main import OPERATING_POINT, Table, leaderboard, with_inputs
from leaderboard.text import provenance
from leaderboard.text.escape import csv_text, plain
from leaderboard.text.inputs import in_full
from leaderboard.text.wording import interval, p_value

_SCRIPTS = "page.js", "choose.js", "pairs.js", "save.js"
_PAPERWORK = "methods.md", "methods.tex", "references.bib", "tripod.md"


def page_values(
    board: Board,
    sections: list[Section],
    tables: list[Table],
    files: dict[str, bytes],
    render: Callable[..., str],
) -> dict[str, Any]:
    """`files` are the report's other files, and `render` fills a template."""
    run, by_name = board.run, {PurePosixPath(path).name: file for path, file in files.items()}
    script = "\n".join((TEMPLATES / name).read_text("utf-8") for name in _SCRIPTS)
    figures = [figure for section in sections for figure in section.figures]
    wanted = [*_PAPERWORK, *(f"{figure.csv}.csv" for figure in figures)]
    for table in filter(lambda table: table.rows, tables):
        wanted += [f"{table.name}.csv", f"{table.name}.tex"]
        if f"{table.name}.csv" not in by_name:
            by_name[f"{table.name}.csv"] = _as_shown(board, table)
        if table.choices:  # the script removes the columns that were not chosen
            by_name[f"{table.name}.tex"] = render("table.tex", table=table).encode()
    labels = [provenance.label(run, method) for method in board.ranking]
    caveats = provenance.caveats(run)
    return {
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "data": {
            "labels": list(map(plain, labels)),
            "legend": [short_label(run, method) for method in board.ranking],
            "chosen": list(map(board.ranking.index, highlighted(board))),
            "looks": LOOKS,
            "paths": {figure.name: figure.paths for figure in figures if figure.paths},
            "pairs": _pairs(board),
            "files": {name: _packed(by_name[name]) for name in wanted if name in by_name},
        },
        "pictures": {figure.name: figure.inline for figure in figures},
        "paperwork": _PAPERWORK,
        "warning": provenance.SIMULATED,
        "protocol": provenance.protocol_name(run),
        "facts": provenance.facts(run) | {"Preset": provenance.preset_in_words(run)},
        "row_notes": provenance.row_notes(run),
        "absences": provenance.absences(run),
        "alerts": [note for note in caveats if note.startswith("PARTIAL")],
        "caveats": [note for note in caveats if not note.startswith("PARTIAL")],
        "ranking": board.ranking,
        "inputs": [in_full(run.rows[method].inputs) for method in board.ranking],
        "table": with_inputs(board, leaderboard(board, OPERATING_POINT), board.ranking),
        "bars": _bars(board),
    }


def _packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()


def _as_shown(board: Board, table: Table) -> bytes:
    """A table's cells as CSV, for one that has no file of numbers."""
    rows = [
        [cell.text for cell in row] + [""] * (len(table.header) - len(row)) for row in table.rows
    ]
    cells = pd.DataFrame(rows, columns=table.header)
    return csv_text(cells.assign(**provenance.columns(board.run))).encode()


def _pairs(board: Board) -> dict[str, str]:
    """By "rank,rank", the first method's result against the second."""
    ranks, said = {method: rank for rank, method in enumerate(board.ranking)}, {}
    for pair in board.pairs.to_dict("records"):
        first, second = ranks[pair["method"]], ranks[pair["reference"]]
        ends, outcome = (
            np.array([pair[c] for c in ("difference", "ci_low", "ci_high")]),
            pair["outcome"],
        )
        tested = f"p {p_value(pair['p'])}, adjusted {p_value(pair['p_adjusted'])}"
        mirrored = {BETTER: WORSE, WORSE: BETTER}.get(outcome, outcome)
        said[f"{first},{second}"] = f"{interval(*ends)}, {tested}: {outcome}"
        said[f"{second},{first}"] = f"{interval(*-ends[[0, 2, 1]])}, {tested}: {mirrored}"
    return said


def _bars(board: Board) -> list[list[float]]:
    """Per row, where zero, the difference and its interval lie across the table's plot, in %."""
    if board.primary.empty:
        return []
    found = board.primary.reindex(board.ranking).assign(zero=0.0)
    ends = found[["zero", "difference", "ci_low", "ci_high"]].astype(float).ffill(axis=1)
    return np.interp(ends, axis_limits(board.primary), (0, 100)).round(1).tolist()
