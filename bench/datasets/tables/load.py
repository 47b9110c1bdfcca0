"""Find a table's header, and keep the columns that are asked for."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from bench.datasets.limits import MAX_ROWS
from bench.datasets.tables.sheets import HEADER_ROWS, SheetRows, key, read_sheets, too_many_rows
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError


class NoHeaderError(InputError):
    """The file names none of the columns that were asked for."""


def load_table(path: Path, columns: Iterable[str]) -> TextTable:
    """The table under the row, in any sheet, that names the most of `columns`."""
    names = list(columns)
    wanted = frozenset(map(key, names))
    found: list[TextTable] = []
    most = 1
    for sheet in read_sheets(path, wanted):
        rows = iter(sheet.rows)
        head = list(islice(rows, HEADER_ROWS))
        matches = [len(wanted & {*_keys(row)}) for row in head]
        if (best := max(matches, default=0)) >= most:
            start = matches.index(best)
            below = enumerate(chain(head[start + 1 :], rows), sheet.first_row + start + 1)
            found = [*(found if best == most else ()), _collect(sheet, head[start], below, wanted)]
            most = best
    if not found:
        raise NoHeaderError(
            f"{path} has no header with columns such as {', '.join(names[:4])} in its first "
            f"{HEADER_ROWS} rows. If it has, save it again as CSV UTF-8."
        )
    if len(found) > 1:
        raise InputError(
            f"{found[0].name} and {found[1].name} both have the columns. Keep one in the file."
        )
    return found[0]


def _keys(row: Sequence[str]) -> list[str]:
    return [name.strip() for name in key("\0".join(row)).split("\0")]


def _collect(
    sheet: SheetRows,
    header: Sequence[str],
    rows: Iterable[tuple[int, Sequence[str]]],
    wanted: frozenset[str],
) -> TextTable:
    positions = [i for i, name in enumerate(header) if key(name.strip()) in wanted]
    named = max(i for i, name in enumerate(header) if name.strip()) + 1
    # With a last, spare position, so that even one column comes as a tuple.
    pick = itemgetter(*positions, 0)
    kept: list[Sequence[str]] = []
    places, widths = [], []
    for number, row in rows:
        if row == header or not any(map(str.strip, row)):
            continue
        place = f"{sheet.name}, row {number}"
        if len(row) < named or any(map(str.strip, row[len(header) :])):
            raise _ragged(place, len(row), len(header))
        if len(kept) == MAX_ROWS:
            raise too_many_rows(sheet.name)
        kept.append(pick(row))
        places.append(place)
        widths.append(len(row))
    # A stray separator shifts a row's cells, even where it only pushes a blank past the end.
    for usual, count in Counter(widths).most_common(1):
        if count < len(widths):
            odd = next(i for i, width in enumerate(widths) if width != usual)
            raise _ragged(places[odd], widths[odd], usual)
    cells = np.array(kept, dtype=object).reshape(-1, len(positions) + 1).T[:-1].tolist()
    names = [name.strip() for name in header]
    columns = [(names[i], column) for i, column in zip(positions, cells, strict=True)]
    return TextTable(sheet.name, names, columns, places, sheet.semicolons)


def _ragged(place: str, width: int, expected: int) -> InputError:
    return InputError(
        f"{place} has {width} cells where the table has {expected}. Remove it if it is a note, "
        "put quotes round text that holds the separator, or check that the file is complete."
    )
