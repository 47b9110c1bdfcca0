"""The sessions of a BIDS folder as one table."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.datasets.tables.load import load_table
from bench.datasets.tables.sheets import key
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError

PARTICIPANT = "participant_id"


def load_sessions(bids: Path, columns: Sequence[str], required: Sequence[str] = ()) -> TextTable:
    """Stack every `sub-*_sessions.tsv`. `participant_id` is the folder's label, without `sub-`.

    Each file must have the `required` columns. Another column is blank where a file lacks it.
    """
    paths = sorted(bids.glob("sub-*/sub-*_sessions.tsv"))
    if not paths:
        raise InputError(f"{bids} has no sub-*/sub-*_sessions.tsv, where BIDS lists the visits.")
    rows: dict[str, dict[str, str]] = {}
    header: dict[str, None] = {}
    for path in paths:
        table = load_table(path, ("session_id", *columns))
        table.require(*required)
        header |= dict.fromkeys(table.header)
        keys, label = [*map(key, table.cells.columns)], path.parent.name.removeprefix("sub-")
        for place, row in zip(table.cells.index, table.cells.to_numpy(), strict=True):
            rows[place] = dict(zip(keys, row, strict=True)) | {key(PARTICIPANT): label}
    cells = pd.DataFrame([*rows.values()], [*rows], dtype=object).fillna("")
    return TextTable(f"{bids}/sub-*/*_sessions.tsv", [*header], cells)
