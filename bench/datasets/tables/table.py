"""A table of text cells, read one column at a time as numbers, dates or words."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from bench.datasets.notes import Notes
from bench.datasets.tables.dates import DateError, parse_dates
from bench.datasets.tables.frames import CodedCell
from bench.datasets.tables.numbers import NumberStyle
from bench.datasets.tables.sheets import key
from protocols.errors import InputError, some_of

# `.R` and `._` are the special missing values of SAS and Stata.
_BLANK = re.compile(
    r"|\.[a-z_]?|na|#?n/a|<na>|nan|nat|null|#(?:null|div/0|value|ref|num)!", re.IGNORECASE
)
_MISSING_LABEL = re.compile(
    r"(?:refus|declin|unknown|missing|do(?:n.?| no)t know|inapplicable|no (?:answer|response)"
    r"|not (?:a(?:dministered|nswered|pplicable|sked|ssessed|vailable)|collected|done|known)).*"
)
_LIMIT = re.compile(r"(?:(?P<below><=?|≤)|>=?|≥)\s*(?P<after>.+)|(?P<before>.*\d)\s*\+")
TOTAL = re.compile(r"(?:grand |sub ?)?(?:totals?|sum|mean|average|median)\W*(?:n ?= ?\d+\W*)?")
TOTAL_ROW = "which marks a total row, a summary of the others. Remove the row"


def is_blank(cell: str) -> bool:
    return bool(_BLANK.fullmatch(cell.strip()))


@lru_cache(2**14)
def plain(word: str) -> str:
    """Normalise a word or code, so that `MCI` equals `mci.` and `1` equals `1,0`."""
    word = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    if re.fullmatch(r"-?\d+[.,]\d+", word):
        word = word.replace(",", ".").rstrip("0")
    return word.removesuffix(".")


@dataclass(frozen=True)
class TextTable:
    """`cells` holds the requested columns. Its index gives each row's place, for messages.

    `description_rows` counts the rows of column descriptions that were skipped under the header.

    Every reading method returns one value a row, NaN or NaT where the cell is blank, and refuses
    a cell that it cannot read. A column that the table lacks is blank; `require` the others first.
    """

    name: str
    header: Sequence[str]
    cells: pd.DataFrame
    semicolons: bool = False
    description_rows: int = 0

    def __len__(self) -> int:
        return len(self.cells)

    def has(self, name: str) -> bool:
        return key(name) in self._positions

    def other_than(self, names: Iterable[str]) -> list[str]:
        """The names in the header that are not among these."""
        keys = {"", *map(key, names)}
        return [name for name in self.header if key(name) not in keys]

    def assign(self, /, **columns: np.ndarray) -> Self:
        """The table with these columns added or replaced."""
        others = self.cells.loc[:, ~self.cells.columns.isin(columns)]
        new = pd.DataFrame(columns, self.cells.index, dtype=object)
        return replace(self, cells=pd.concat([others, new], axis=1))

    def column(self, name: str) -> np.ndarray:
        """The raw cells. An exact match of the name takes precedence over other spellings."""
        if not self.has(name):
            return np.full(len(self), "", object)
        alike, names = self._positions[key(name)], self.cells.columns
        first, *others = [i for i in alike if names[i] == name] or alike
        cells = self.cells.iloc[:, first].to_numpy(object)
        for other in others:
            if (self.cells.iloc[:, other].to_numpy(object) != cells).any():
                raise InputError(
                    f"{self.name} has two different columns for {name}: {names[first]!r} and "
                    f"{names[other]!r}. Remove or rename one."
                )
        return cells

    def require(self, *names: str) -> None:
        if missing := [name for name in names if not self.has(name)]:
            close = get_close_matches(missing[0], [n for n in self.header if not self.has(n)], 1)
            hint = f" Is {missing[0]} its {close[0]!r}?" if close else ""
            raise InputError(
                f"{self.name} has no column {some_of(missing)}.{hint} Its columns are "
                f"{some_of(self.other_than(()), 12)}. Add or rename the column, or name the "
                "columns that the table has in a cohort.toml."
            )

    def first_of(self, *names: str) -> str:
        """The first of these alternative names that the table has."""
        return next(filter(self.has, names), names[0])

    def refuse(self, rows: pd.Series | np.ndarray, name: str, problem: str) -> None:
        """Stop at the first of the masked rows, if there is one."""
        if rows.any():
            row = int(np.argmax(rows))
            cell = self.column(name)[row].strip()[:60]
            raise InputError(f"{self.cells.index[row]}: {name} is {cell!r}, {problem}.")

    def convert(
        self, name: str, parse: Callable[[str], Any], dtype: Any = object, hint: str = ""
    ) -> pd.Series:
        """Parse each distinct cell once. `parse` raises ValueError to say what is wrong.

        Value labels stand for their codes if `parse` takes them all. Otherwise the codes come
        first, so that bands labelled `<5`, `5-10` and `>10` do not become 5, 2 and 10.
        """
        column = self.column(name)
        cells = {cell: code for code, cell in enumerate(dict.fromkeys(column))}
        codes = np.fromiter(map(cells.get, column), int, len(column))
        values = np.full(len(cells), np.nan, dtype=dtype)
        labels = _read_labels([cell for cell in cells if isinstance(cell, CodedCell)], parse)
        complete = all(cell in labels for cell in cells if isinstance(cell, CodedCell))
        for code, cell in enumerate(cells):
            try:
                labelled = cell in labels and (complete or pd.isna(labels[cell]))
                values[code] = labels[cell] if labelled else _parse_cell(cell, parse)
            except ValueError as error:
                if cell not in labels:
                    self.refuse(codes == code, name, f"{error}{hint}")
                values[code] = labels[cell]
        return pd.Series(values[codes], dtype=dtype)

    def text(self, name: str) -> pd.Series:
        return self.convert(name, str)

    def numbers(self, name: str) -> pd.Series:
        return self.convert(name, self.style.parse, float)

    def measurements(self, name: str, notes: Notes, hint: str = "") -> pd.Series:
        """Numbers, with a censored value such as `>1700`, `<200` or `89+` read as its limit."""
        limits: dict[str, tuple[float, bool]] = {}

        def number(cell: str) -> float:
            if not (parts := _LIMIT.fullmatch(cell)):
                return self.style.parse(cell)
            limit, below = self.style.parse(parts["after"] or parts["before"]), bool(parts["below"])
            if (limit, not below) in limits.values():
                raise ValueError("but other cells lie on the other side of that limit")
            limits[cell] = limit, below
            return limit

        values = self.convert(name, number, float, hint)
        if limits:
            censored = self.text(name).isin(limits).sum()
            notes.tally(f"Values of {name} beyond a limit, read as the limit", censored)
        return values

    def dates(self, name: str, spelling: str | None = None) -> pd.Series:
        try:
            return parse_dates(self.text(name), spelling)
        except DateError as error:
            self.refuse(error.rows, name, str(error))
            raise

    def words(
        self, name: str, meanings: Mapping[str, Any], dtype: Any = object, expected: str = ""
    ) -> pd.Series:
        """Look each cell up in `meanings`. `expected` replaces their list in a refusal."""
        known = {plain(word): meaning for word, meaning in meanings.items()}

        def meaning(cell: str) -> Any:
            if plain(cell) not in known:
                listed = expected or ", ".join(meanings)
                raise ValueError(f"which is unknown. Use {listed} or a blank cell")
            return known[plain(cell)]

        return self.convert(name, meaning, dtype)

    @cached_property
    def style(self) -> NumberStyle:
        return NumberStyle.of(set(self.cells.to_numpy().flat), self.semicolons)

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.cells.columns):
            positions.setdefault(key(name), []).append(position)
        return positions


def _read_labels(cells: list[CodedCell], parse: Callable[[str], Any]) -> dict[str, Any]:
    """The value of each cell whose label `parse` takes, or NaN where the label means missing."""
    values = {}
    for cell in cells:
        try:
            values[str(cell)] = _parse_cell(cell.label, parse)
        except ValueError:
            if _MISSING_LABEL.fullmatch(plain(cell.label)):
                values[str(cell)] = np.nan
    return values


def _parse_cell(cell: str, parse: Callable[[str], Any]) -> Any:
    if "\ufffd" in cell or "\0" in cell:
        raise ValueError("which holds a damaged character. Export the table again")
    return np.nan if is_blank(cell) else parse(cell.strip())
