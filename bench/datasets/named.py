"""Columns that are read because a study, a protocol or a saved model names them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Self

import pandas as pd

from bench.datasets.assemble import RESERVED, Layout
from bench.datasets.limits import MAX_INPUT_COLUMNS
from bench.datasets.notes import Notes
from bench.datasets.tables.sheets import key
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError, some_of

_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?([./ -])\w{1,3}\1\d{2,4}")


@dataclass(frozen=True)
class Named:
    """The names. The data decides which `columns` are scales, and which are static."""

    columns: tuple[str, ...] = ()
    scales: tuple[str, ...] = ()
    static: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return sorted({*self.columns, *self.scales, *self.static})

    def beyond(self, inputs: Sequence[str]) -> Self:
        """Those that are not among a cohort's own `inputs`."""
        groups = (self.columns, self.scales, self.static)
        new = type(self)(*(tuple(n for n in group if n not in inputs) for group in groups))
        if len(new.names) > MAX_INPUT_COLUMNS:
            raise InputError(f"At most {MAX_INPUT_COLUMNS:,} columns can be inputs.")
        spellings = {key(name): name for name in inputs}
        for name in new.names:
            if name in RESERVED:
                raise InputError(f"{name} cannot be an input: the name is reserved.")
            if (first := spellings.setdefault(key(name), name)) != name:
                raise same_column(name, first)
        return new

    def add(
        self, visits: pd.DataFrame, layout: Layout, values: pd.DataFrame, notes: Notes
    ) -> tuple[pd.DataFrame, Layout]:
        """The visits and their layout, with each visit's `values` of these columns."""
        added = tuple(n for n in self.names if n not in (*self.scales, *self.static))
        if blank := [name for name in added if len(visits) and values[name].isna().all()]:
            raise InputError(
                f"{some_of(blank)} has no value at any visit. Check the column, or leave it out "
                "of the study." + "".join(f" {note}." for note in notes)
            )
        text = [n for n in self.names if not pd.api.types.is_numeric_dtype(values[n])]
        if worded := [n for n in text if n in self.scales and values[n].notna().any()]:
            raise InputError(f"{some_of(worded)} holds text, so it can be static but not a scale.")
        varies = values.groupby(visits["patient"]).nunique().max() > 1
        scales = [
            n
            for n in self.names
            if n in self.scales or (n in added and n not in text and varies[n])
        ]
        static = [name for name in self.names if name not in scales]
        layout = replace(
            layout, scales=(*layout.scales, *scales), static=(*layout.static, *static), added=added
        )
        return visits.drop(columns=self.names, errors="ignore").join(values), layout


def same_column(name: str, other: str) -> InputError:
    # A row that did without one copy would still see the other.
    return InputError(f"{name} is the column {other} under another name. Use one name for it.")


def not_found(name: str, where: str, columns: Iterable[str], advice: str = "") -> InputError:
    spellings = {key(column): column for column in columns}
    close = [spellings[found] for found in get_close_matches(key(name), spellings, cutoff=0.5)]
    hint = f" The closest names are {', '.join(close)}." if close else ""
    return InputError(f"There is no column {name} in {where}.{hint}{advice}")


def holds_text(table: TextTable, column: str) -> bool:
    """Whether no cell is a number, missing codes aside. Dates are refused."""
    cells = table.text(column)
    words = [cell for cell in cells.dropna().unique() if cell not in ("-1", "-4")]
    dates = [word for word in words if _DATE.fullmatch(word)]
    table.refuse(cells.isin(dates), column, "a date, which cannot be an input")
    for word in words:
        with suppress(ValueError):
            table.style.parse(word.strip("<>=≤≥+ "))
            return False
    return bool(words)
