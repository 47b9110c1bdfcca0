"""A table of text cells, read one column at a time as numbers, dates or words."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from bench.datasets.tables.dates import DateError, parse_dates
from bench.datasets.tables.numbers import NumberStyle
from bench.datasets.tables.sheets import key
from protocols.errors import InputError

_BLANKS = {"", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"}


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

    Every reading method returns one value a row, NaN or NaT where the cell is blank, and refuses
    a cell that it cannot read. A column that the table lacks is blank; `require` the others first.
    """

    name: str
    header: Sequence[str]
    cells: pd.DataFrame
    semicolons: bool = False

    def __len__(self) -> int:
        return len(self.cells)

    def has(self, name: str) -> bool:
        return key(name) in self._keys

    def column(self, name: str) -> np.ndarray:
        """The raw cells. An exact match of the name takes precedence over other spellings."""
        exact = self.cells.columns == name
        alike = self.cells.loc[:, exact if exact.any() else self._keys == key(name)]
        cells = alike.to_numpy(object)
        if (cells != cells[:, :1]).any():
            raise InputError(
                f"{self.name} has two different columns for {name}: "
                f"{' and '.join(map(repr, alike))}. Remove or rename one."
            )
        return cells[:, 0] if self.has(name) else np.full(len(self), "", object)

    def require(self, *names: str) -> None:
        if missing := [name for name in names if not self.has(name)]:
            close = get_close_matches(missing[0], [n for n in self.header if not self.has(n)], 1)
            hint = f" Is {missing[0]} its {close[0]!r}?" if close else ""
            raise InputError(
                f"{self.name} has no column {', '.join(missing)}.{hint} Add or rename the column, "
                "or name the columns that the table has in a cohort.toml."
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
        """Parse each distinct cell once. `parse` raises ValueError to say what is wrong."""
        codes, cells = pd.factorize(self.column(name))
        values = np.full(len(cells), np.nan, dtype=dtype)
        for code, cell in enumerate(map(str.strip, cells)):
            try:
                if "\ufffd" in cell or "\0" in cell:
                    raise ValueError("which is not UTF-8 text. Save the file as CSV UTF-8")
                if cell.casefold() not in _BLANKS:
                    values[code] = parse(cell)
            except ValueError as error:
                self.refuse(codes == code, name, f"{error}{hint}")
        return pd.Series(values[codes], dtype=dtype)

    def text(self, name: str) -> pd.Series:
        return self.convert(name, str)

    def numbers(self, name: str, hint: str = "") -> pd.Series:
        return self.convert(name, self.style.parse, float, hint)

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
        words, known = self.convert(name, plain), {plain(w): m for w, m in meanings.items()}
        problem = f"which is unknown. Use {expected or ', '.join(meanings)} or a blank cell"
        self.refuse(words.notna() & ~words.isin(known), name, problem)
        return words.map(known).astype(dtype)

    @cached_property
    def style(self) -> NumberStyle:
        return NumberStyle.of(set(self.cells.to_numpy().flat), self.semicolons)

    @cached_property
    def _keys(self) -> pd.Index:
        return self.cells.columns.map(key)
