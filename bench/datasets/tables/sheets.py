"""The rows of a file, as text."""

import csv
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook

from bench.datasets.limits import MAX_PACKED_BYTES, MAX_ROWS, MAX_TEXT_BYTES
from protocols.errors import InputError

HEADER_ROWS = 30
_PUNCTUATION = str.maketrans("", "", ' \xa0._-/"')
Row = Sequence[str]


def key(name: str) -> str:
    """Normalise a column name, so that `DX_bl`, `DX.bl` and `dx bl` are equal."""
    return name.translate(_PUNCTUATION).strip().casefold()


@dataclass(frozen=True)
class SheetRows:
    """`first_row` is the number that the user's own program shows for the first of `rows`."""

    name: str
    rows: Iterable[Row]
    first_row: int = 1
    semicolons: bool = False


def too_many_rows(name: str) -> InputError:
    return InputError(f"{name} has more than {MAX_ROWS:,} rows, the limit. Give one row a visit.")


def read_sheets(path: Path, wanted: frozenset[str]) -> Iterator[SheetRows]:
    """Each table in the file. Columns whose key is not `wanted` may be left blank."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise InputError(
            f"{path} is not a table. Give one of {', '.join(SUFFIXES)}; unpack an archive first."
        )
    limit = MAX_TEXT_BYTES if reader is _text else MAX_PACKED_BYTES
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit >> 20:,} MB. Drop columns.")
    try:
        yield from reader(path, wanted)
    except InputError:
        raise
    except Exception as error:  # Each format's library has its own errors for a damaged file.
        raise InputError(f"Cannot read {path}: {error}. Save or download it again.") from None


def _text(path: Path, wanted: frozenset[str]) -> Iterator[SheetRows]:
    # A byte that is not UTF-8 is refused only in a cell that is used.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        head = [key(file.readline(2**20).rstrip()) for _ in range(HEADER_ROWS)]
        separator = max(
            ",;\t|", key=lambda mark: max(len(wanted & {*line.split(mark)}) for line in head)
        )
        file.seek(0)
        rows = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
        yield SheetRows(str(path), _checked(rows, path), semicolons=separator == ";")


def _checked(rows: Iterator[list[str]], path: Path) -> Iterator[list[str]]:
    done = 0
    try:
        for row in rows:
            done += 1
            yield row
    except csv.Error as error:
        raise InputError(
            f"{path}, row {done + 1}: {error}. Check the quotation marks, and save as CSV UTF-8."
        ) from None


def _workbook(path: Path, wanted: frozenset[str]) -> Iterator[SheetRows]:
    book = CalamineWorkbook.from_filelike(BytesIO(path.read_bytes()))
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False)
        yield SheetRows(f"{path}, sheet {name!r}", ([*map(_as_text, row)] for row in rows))


def _parquet(path: Path, wanted: frozenset[str]) -> Iterator[SheetRows]:
    from pyarrow.parquet import read_metadata

    stored = read_metadata(path)
    if stored.num_rows > MAX_ROWS:
        raise too_many_rows(str(path))
    names = [name for name in stored.schema.names if key(name) in wanted]
    frame = pd.read_parquet(path, columns=names, dtype_backend="numpy_nullable")
    yield _frame(str(path), frame.reset_index(drop=not any(frame.index.names)), wanted)


def _r_data(path: Path, wanted: frozenset[str]) -> Iterator[SheetRows]:
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(pd.array(days), unit="D", errors="coerce"),
        "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s", errors="coerce"),
    }
    # It warns of every class that only adds a label, such as a tibble.
    with warnings.catch_warnings(action="ignore"):
        objects = rdata.read_rda(path, constructor_dict=classes, default_encoding="utf-8")
    for name, value in objects.items():
        if isinstance(value, pd.DataFrame):
            yield _frame(f"{path}, data frame {name}", value, wanted)


def _frame(name: str, frame: pd.DataFrame, wanted: frozenset[str]) -> SheetRows:
    unused = [key(str(column)) not in wanted for column in frame]
    cells = frame.astype(object).mask(frame.isna().to_numpy() | unused, "")
    rows = ([*map(_as_text, row)] for row in cells.to_numpy())
    return SheetRows(name, chain([[*map(str, frame.columns)]], rows), first_row=0)


def _as_text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _text),
    **dict.fromkeys((".xlsx", ".xls"), _workbook),
    **dict.fromkeys((".rda", ".rdata"), _r_data),
    ".parquet": _parquet,
}
SUFFIXES = tuple(_READERS)
