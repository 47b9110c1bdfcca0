"""Find a table's header, and keep the columns that are asked for."""

from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import pandas as pd

from bench.datasets.limits import MAX_ROWS
from bench.datasets.tables.sheets import (
    HEADER_ROWS,
    Row,
    SheetRows,
    key,
    read_sheets,
    too_many_rows,
)
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError


class NoHeaderError(InputError):
    """The file names none of the columns that were asked for."""


def load_table(path: Path, columns: Iterable[str]) -> TextTable:
    """Read these columns. The header is the row, in any sheet, that names the most of them."""
    names = list(columns)
    wanted = frozenset(map(key, names))
    found: dict[int, list[TextTable]] = {}
    for sheet in read_sheets(path, wanted):
        rows = enumerate(sheet.rows, sheet.first_row)
        head = list(islice(rows, HEADER_ROWS))
        matches = [len(wanted & {*map(key, row)}) for _, row in head]
        if (best := max(matches, default=0)) >= max(found, default=1):
            (_, header), *below = head[matches.index(best) :]
            found.setdefault(best, []).append(_collect(sheet, header, chain(below, rows), wanted))
    if not found:
        raise NoHeaderError(
            f"{path} has no header with columns such as {', '.join(names[:4])} in its first "
            f"{HEADER_ROWS} rows. If it has, save it again as CSV UTF-8."
        )
    table, *rivals = found[max(found)]
    if rivals:
        raise InputError(f"{table.name} and {rivals[0].name} both have the columns. Keep one.")
    return table


def _collect(
    sheet: SheetRows, header: Row, rows: Iterable[tuple[int, Row]], wanted: frozenset[str]
) -> TextTable:
    names = [name.strip() for name in header]
    positions = [i for i, name in enumerate(names) if key(name) in wanted]
    named = max(i for i, name in enumerate(names) if name) + 1
    kept: dict[str, Row] = {}
    widths = {}
    for number, row in rows:
        if row == header or not any(map(str.strip, row)):
            continue
        place = f"{sheet.name}, row {number}"
        if len(row) < named or any(map(str.strip, row[len(header) :])):
            raise _ragged(place, len(row), len(header))
        if len(kept) == MAX_ROWS:
            raise too_many_rows(sheet.name)
        kept[place], widths[place] = [row[i] for i in positions], len(row)
    # A stray separator shifts a row's cells, even where it only pushes a blank past the end.
    usual = mode(widths.values() or [0])
    if odd := next((place for place, width in widths.items() if width != usual), None):
        raise _ragged(odd, widths[odd], usual)
    cells = pd.DataFrame([*kept.values()], [*kept], [names[i] for i in positions], object)
    return TextTable(sheet.name, names, cells, sheet.semicolons)


def _ragged(place: str, width: int, expected: int) -> InputError:
    return InputError(
        f"{place} has {width} cells where the table has {expected}. Remove it if it is a note, "
        "put quotes round text that holds the separator, or check that the file is complete."
    )
