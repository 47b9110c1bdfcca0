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

from bench.datasets.tables.dates import DateError, parse_dates
from bench.datasets.tables.numbers import NumberStyle
from bench.datasets.tables.sheets import key
from protocols.errors import InputError

_BLANKS = {"", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"}


@lru_cache(2**14)
def plain(word: str) -> str:
    """What the spellings of a word or code share: `MCI` and `mci.`, or `1` and `1,0`."""
    word = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    if re.fullmatch(r"-?\d+[.,]\d+", word):
        word = word.replace(",", ".").rstrip("0")
    return word.removesuffix(".")


@dataclass(frozen=True)
class TextTable:
    """`columns` are those that were asked for, and `places` name each row for messages.

    Every reading method returns one value a row, NaN or NaT where the cell is blank, and refuses
    a cell that it cannot read.
    """

    name: str
    header: Sequence[str]
    columns: Sequence[tuple[str, Sequence[str]]]
    places: Sequence[str]
    semicolons: bool = False

    @classmethod
    def stack(cls, name: str, tables: Sequence[Self], names: Iterable[str]) -> Self:
        """One table of all their rows. A column that only some have is blank in the others."""
        columns = [
            (n, [cell for table in tables for cell in table._cells(n)])
            for n in names
            if any(table.has(n) for table in tables)
        ]
        places = [place for table in tables for place in table.places]
        return cls(name, [n for n, _ in columns], columns, places, tables[0].semicolons)

    def renamed(self, old: str, new: str) -> Self:
        """The table with `old` in the place of any column `new`."""
        others = [column for column in self.columns if key(column[0]) != key(new)]
        return replace(self, columns=[*others, (new, self._cells(old))])

    def __len__(self) -> int:
        return len(self.places)

    def has(self, name: str) -> bool:
        return key(name) in self._by_key

    def require(self, *names: str) -> None:
        if missing := [name for name in names if not self.has(name)]:
            close = get_close_matches(missing[0], [n for n in self.header if not self.has(n)], 1)
            hint = f" Is {missing[0]} its {close[0]!r}?" if close else ""
            raise InputError(
                f"{self.name} has no column {', '.join(missing)}.{hint} Add or rename the column, "
                "or name the columns that the table has in a cohort.toml."
            )

    def first_of(self, *names: str) -> str:
        """The name that this table gives a column that has had several."""
        return next(filter(self.has, names), names[0])

    def refuse(self, rows: pd.Series | np.ndarray, name: str, problem: str) -> None:
        """Stop at the first of the masked rows, if there is one."""
        if rows.any():
            row = int(np.argmax(rows))
            cell = self._cells(name)[row].strip()[:60]
            raise InputError(f"{self.places[row]}: {name} is {cell!r}, {problem}.")

    def convert(self, name: str, parse: Callable[[str], Any], dtype: Any = object) -> pd.Series:
        """Parse each distinct cell once. `parse` raises ValueError to say what is wrong.

        A column that the table lacks is all blank; `require` the others first.
        """
        codes, cells = pd.factorize(np.array(self._cells(name), dtype=object))
        values = np.full(len(cells), np.nan, dtype=dtype)
        for code, cell in enumerate(map(str.strip, cells)):
            try:
                if "\ufffd" in cell or "\0" in cell:
                    raise ValueError("which is not UTF-8 text. Save the file as CSV UTF-8")
                if cell.casefold() not in _BLANKS:
                    values[code] = parse(cell)
            except ValueError as error:
                self.refuse(codes == code, name, str(error))
        return pd.Series(values[codes], dtype=dtype)

    def text(self, name: str) -> pd.Series:
        return self.convert(name, str)

    def numbers(self, name: str) -> pd.Series:
        return self.convert(name, self.style.parse, float)

    def dates(self, name: str, spelling: str | None = None) -> pd.Series:
        try:
            return parse_dates(self.text(name), spelling)
        except DateError as error:
            self.refuse(error.rows, name, str(error))
            raise

    def words(self, name: str, meanings: Mapping[str, Any], dtype: Any = object) -> pd.Series:
        known = {plain(word): meaning for word, meaning in meanings.items()}

        def meaning(cell: str) -> Any:
            if plain(cell) not in known:
                raise ValueError(f"which is unknown. Use {', '.join(meanings)} or a blank cell")
            return known[plain(cell)]

        return self.convert(name, meaning, dtype)

    @cached_property
    def style(self) -> NumberStyle:
        cells = {cell for _, column in self.columns for cell in column}
        return NumberStyle.of(cells, self.semicolons)

    @cached_property
    def _by_key(self) -> dict[str, list[tuple[str, Sequence[str]]]]:
        found: dict[str, list[tuple[str, Sequence[str]]]] = {}
        for name, cells in self.columns:
            found.setdefault(key(name), []).append((name, cells))
        return found

    def _cells(self, name: str) -> Sequence[str]:
        alike = self._by_key.get(key(name), [(name, [""] * len(self))])
        first, *others = [column for column in alike if column[0] == name] or alike
        for other in others:
            if other[1] != first[1]:
                raise InputError(
                    f"{self.name} has two different columns for {name}: {first[0]!r} and "
                    f"{other[0]!r}. Remove or rename one."
                )
        return first[1]
