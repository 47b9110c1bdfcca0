"""The rows of any file or DataFrame, as text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import pandas as pd
from bs4 import UnicodeDammit
from python_calamine import CalamineWorkbook

from bench.datasets.limits import MAX_PACKED_BYTES, MAX_TEXT_BYTES
from bench.datasets.tables import frames
from protocols.errors import InputError

HEADER_ROWS = 30
_PUNCTUATION = str.maketrans("", "", ' \xa0._-/"')
_TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
_WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".ods")
_TYPED = {
    ".parquet": frames.read_parquet,
    **dict.fromkeys((".rda", ".rdata", ".rds"), frames.read_r),
    **dict.fromkeys(frames.READSTAT, frames.read_statistical),
}
SUFFIXES = (*_TEXT, *_WORKBOOKS, *_TYPED)
Row = Sequence[str]


@lru_cache(2**14)
def key(name: str) -> str:
    """Normalise a column name, so that `DX_bl`, `DX.bl` and `dx bl` are equal."""
    return name.translate(_PUNCTUATION).strip().casefold()


@dataclass(frozen=True)
class SheetRows:
    """`first_row` is the number that the user's own program shows for the first of `rows`.

    `header` names all the columns of a typed table, whose `rows` hold only the wanted ones.
    """

    name: str
    rows: Iterable[Row]
    first_row: int = 1
    semicolons: bool = False
    header: Row = ()


def read_sheets(source: Path | pd.DataFrame, wanted: frozenset[str]) -> Iterator[SheetRows]:
    """Each table in the source. Columns whose key is not `wanted` may be left out."""
    if isinstance(source, pd.DataFrame):
        if source.index.names == [None] and key(frames.ROW_NAMES) in wanted:
            source = source.rename_axis(frames.ROW_NAMES)
        header = [*filter(None, source.index.names), *source.columns]
        yield _frame("The DataFrame", source, [*map(str, header)], wanted)
        return
    suffix = _checked_suffix(source)
    try:
        if suffix in _TEXT:
            yield _text(source, wanted)
        elif suffix in _WORKBOOKS:
            yield from _workbook(source)
        else:
            for part, frame, header in _TYPED[suffix](source, lambda name: key(name) in wanted):
                yield _frame(f"{source}{part}", frame, header, wanted)
    except Exception as error:  # Each format's library has its own errors for a damaged file.
        raise InputError(f"Cannot read {source}: {error}. Save or download it again.") from None


def _checked_suffix(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(
            f"{path} is not a table. Give one of {', '.join(SUFFIXES)}; unpack an archive first."
        )
    limit = MAX_TEXT_BYTES if suffix in (*_TEXT, *frames.READSTAT) else MAX_PACKED_BYTES
    if path.stat().st_size > limit:
        raise InputError(
            f"{path} is larger than the limit of {limit >> 20:,} MB. Save only the needed columns."
        )
    return suffix


def _text(path: Path, wanted: frozenset[str]) -> SheetRows:
    decoded = UnicodeDammit(
        path.read_bytes() or b"\n", user_encodings=["utf-8", "cp1252", "latin1"]
    )
    file = io.TextIOWrapper(io.BytesIO(decoded.markup), decoded.original_encoding, newline="")
    head = [line[: 2**20] for line in islice(file, HEADER_ROWS)]

    def columns_found(mark: str) -> int:
        return max((len(wanted & {*map(key, line.split(mark))}) for line in head), default=0)

    separator = max(",;\t| ", key=columns_found)
    file.seek(0)
    lines = (line.strip().expandtabs() for line in file) if separator == " " else file
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    return SheetRows(str(path), _checked(rows, path), semicolons=separator == ";")


def _checked(rows: Iterator[list[str]], path: Path) -> Iterator[list[str]]:
    done = 0
    try:
        for row in rows:
            done += 1
            yield row
    except csv.Error as error:
        raise InputError(f"{path}, row {done + 1}: {error}. Check the quotation marks.") from None


def _workbook(path: Path) -> Iterator[SheetRows]:
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    for name in book.sheet_names:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
            skip_empty_area=False
        )
        yield SheetRows(f"{path}, sheet {name!r}", ([*map(frames.as_text, row)] for row in rows))


def _frame(name: str, frame: pd.DataFrame, header: Row, wanted: frozenset[str]) -> SheetRows:
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    cells = frame.loc[:, [key(str(column)) in wanted for column in frame]]
    for position, dtype in enumerate(cells.dtypes):
        if dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8:
            cells.isetitem(position, frames.as_printed(cells.iloc[:, position]))
    cells = cells.astype(object)
    rows = ([*map(frames.as_text, row)] for row in cells.mask(cells.isna(), "").to_numpy())
    return SheetRows(name, chain([[*map(str, cells.columns)]], rows), first_row=0, header=header)
