"""What rows are called in tables, figures and sentences."""

import tomllib
from pathlib import Path

from leaderboard.results import TUNED, Row, Run

BUILT_IN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def readable(run: Run, name: str) -> str:
    """The user's label, or a built-in method's, or else the row's name. No two rows share one."""
    if name not in run.rows:
        return name
    text = _label(name, run.rows[name])
    shared = any(_label(other, row) == text for other, row in run.rows.items() if other != name)
    return f"{text} ({name})" if shared and text != name else text


def is_built_in(row: Row) -> bool:
    return row.method in BUILT_IN.get(row.group, {}) and not row.imported


def _label(name: str, row: Row) -> str:
    base = name.removesuffix(TUNED)
    usual = BUILT_IN[row.group][base] if is_built_in(row) and base == row.method else base
    return (row.label or usual) + " (tuned)" * (base != name)
