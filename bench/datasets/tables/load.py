"""The one path from a file or a DataFrame to a table: find the header, keep the wanted columns."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import pandas as pd

from bench.datasets.limits import MAX_ROWS
from bench.datasets.tables.frames import ROW_NAMES
from bench.datasets.tables.sheets import HEADER_ROWS, Row, SheetRows, key, read_sheets
from bench.datasets.tables.table import TOTAL, TOTAL_ROW, TextTable, is_blank, plain
from protocols.errors import InputError

# Or a date, or a limit.
_NUMBER = re.compile(r"\W*\d[\d\WTEe]*")


class NoHeaderError(InputError):
    """The file names none of the columns that were asked for."""


def load_table(source: Path | pd.DataFrame, columns: Iterable[str]) -> TextTable:
    """Read these columns. The header is the row, in any sheet, that names the most of them."""
    names = list(columns)
    wanted = frozenset(map(key, names))
    found: dict[int, list[TextTable]] = {}
    for sheet in read_sheets(source, wanted):
        rows = enumerate(sheet.rows, sheet.first_row)
        head = list(islice(rows, HEADER_ROWS))
        matches = [len(wanted & {*map(key, row)}) for _, row in head]
        if (best := max(matches, default=0)) >= max(found, default=1):
            (_, header), *below = head[matches.index(best) :]
            found.setdefault(best, []).append(_collect(sheet, header, chain(below, rows), wanted))
    if not found:
        raise NoHeaderError(
            f"{source if isinstance(source, Path) else 'The DataFrame'} has no header with columns "
            f"such as {', '.join(names[:4])} in its first {HEADER_ROWS} rows. Check their names."
        )
    table, *rivals = found[max(found)]
    if rivals:
        raise InputError(f"{table.name} and {rivals[0].name} both have the columns. Keep one.")
    return table


def read_header(path: Path, keys: Iterable[str]) -> list[str]:
    """The names of all columns, if a header has one of these `keys`."""
    wanted = frozenset(map(key, keys))
    for sheet in read_sheets(path, wanted):
        for row in islice(sheet.rows, HEADER_ROWS):
            if wanted & {*map(key, row)}:
                return [name.strip() for name in sheet.header or row]
    return []


def _collect(
    sheet: SheetRows, header: Row, below: Iterable[tuple[int, Row]], wanted: frozenset[str]
) -> TextTable:
    rows = ((n, row) for n, row in below if row != header and any(map(str.strip, row)))
    head = list(islice(rows, HEADER_ROWS))
    names = [name.strip() for name in header]
    # R's write.table gives the column of row names no cell in the header.
    if all(len(row) == len(names) + 1 for _, row in head) and any(r[-1].strip() for _, r in head):
        names.insert(0, "")
    if not names[0] and key(ROW_NAMES) in wanted:
        names[0] = ROW_NAMES
    positions = [i for i, name in enumerate(names) if key(name) in wanted]
    checked = _checked(sheet.name, names, chain(head, rows))
    kept = {place: [row[i] for i in positions] for place, row in checked}
    described = _description_rows([*islice(kept.values(), HEADER_ROWS)])
    places, values = [*kept][described:], [*kept.values()][described:]
    columns = pd.Index([names[i] for i in positions], object)
    cells = pd.DataFrame(values, pd.Index(places, object), columns, object)
    return TextTable(sheet.name, sheet.header or names, cells, sheet.semicolons, described)


def _checked(name: str, header: Row, rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[str, Row]]:
    """Each row with its place, unless it is ragged, a closing total, or past the limit."""
    named = max(i for i, column in enumerate(header) if column) + 1
    widths: dict[str, int] = {}
    last: list[Row] = []
    for number, row in rows:
        place = f"{name}, row {number}"
        if len(row) < named or any(map(str.strip, row[len(header) :])):
            _refuse_total(place, row)
            raise _ragged(place, len(row), len(header))
        if len(widths) == MAX_ROWS:
            raise InputError(f"{name} has more than {MAX_ROWS:,} rows, the limit.")
        widths[place], last = len(row), [*last[-1:], row]
        yield place, row
    if len(last) == 2 and _first_cell(last[0]) != _first_cell(last[1]):
        _refuse_total(place, last[1])
    # A stray separator shifts a row's cells, even where it only pushes a blank past the end.
    usual = mode(widths.values() or [0])
    if odd := next((place for place, width in widths.items() if width != usual), None):
        raise _ragged(odd, widths[odd], usual)


def _description_rows(rows: list[Row]) -> int:
    """How many rows under the header give the columns' labels or units. Qualtrics writes two.

    Such a row holds no number, has words above columns of numbers, and no word that recurs.
    """
    count = 0
    for row, below in ((rows[i], rows[i + 1 :]) for i in range(min(2, len(rows) - 1))):
        above_numbers = 0
        for cell, column in zip(row, zip(*below, strict=True), strict=True):
            if is_blank(cell):
                continue
            if _NUMBER.fullmatch(cell) or cell in column:
                return count
            above_numbers += sum(map(bool, map(_NUMBER.fullmatch, column))) >= len(column) / 2
        if above_numbers < 2:
            break
        count += 1
    return count


def _first_cell(row: Row) -> str:
    return plain(next(filter(str.strip, row)))


def _refuse_total(place: str, row: Row) -> None:
    if TOTAL.fullmatch(_first_cell(row)):
        raise InputError(f"{place} starts with {_first_cell(row)!r}, {TOTAL_ROW}.")


def _ragged(place: str, width: int, expected: int) -> InputError:
    return InputError(
        f"{place} has {width} cells where the table has {expected}. Remove it if it is a note, "
        "put quotes round text that holds the separator, or check that the file is complete."
    )
