"""Any further ADNI column: where it stands, and its values at each visit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.datasets.adni.columns import LAYOUT, read_any
from bench.datasets.adni.download import Download
from bench.datasets.adni.records import RAW_NAMES, join_table
from bench.datasets.assemble import Layout
from bench.datasets.barred import FUTURE, LABEL, barred, refuse_barred
from bench.datasets.named import Named, not_found, same_column
from bench.datasets.notes import Notes
from bench.datasets.tables.sheets import key
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError, some_of

# The raw tables' names for columns that every ADNI cohort has.
_ALWAYS_READ = {
    "totscore": "ADAS11",
    "total11": "ADAS11",
    "total13": "ADAS13",
    "totalmod": "ADAS13",
}
_BARRED_TABLES = {"DXSUM": LABEL, "ARM": LABEL, "NEUROPATH": FUTURE, "STUDYSUM": FUTURE}
# Keeps a named column apart from the reader's working columns, such as `rank`.
_OWN = "named "


@dataclass(frozen=True)
class FurtherColumns:
    """The named columns that ADNI's usual inputs lack. `folder` may hold more of ADNI's tables.

    `spellings` gives the main table's own name for each of ADNIMERGE's that it writes otherwise.
    """

    named: Named
    folder: Path | None
    spellings: Mapping[str, str]

    @classmethod
    def of(
        cls, named: Named, folder: Path | None, spellings: Mapping[str, str] = {}
    ) -> "FurtherColumns":
        named = named.beyond(LAYOUT.inputs)
        usual = {key(spellings.get(n, n)): n for n in LAYOUT.inputs} | _ALWAYS_READ
        for name in named.names:
            for column in (name, name.partition(".")[2]):
                refuse_barred(column, "adni")
            if key(name) in usual:
                raise same_column(name, usual[key(name)])
        return cls(named, folder, {key(name): column for name, column in spellings.items()})

    @property
    def columns(self) -> list[str]:
        """What to ask of the main table."""
        return [self.spellings.get(key(name), name) for name in self.named.names]

    def read(self, table: TextTable, notes: Notes) -> pd.DataFrame:
        """Those that a main table has, to be carried along with its rows."""
        values = {
            _OWN + name: read_any(table, name, notes, column)
            for name, column in zip(self.named.names, self.columns, strict=True)
            if table.has(column)
        }
        return pd.DataFrame(values, range(len(table)))

    def add(
        self, visits: pd.DataFrame, headers: Sequence[str], notes: Notes
    ) -> tuple[pd.DataFrame, Layout]:
        """The visits with every named column. `headers` are the main tables' names, for hints."""
        visits = visits.reset_index(drop=True)
        values = visits.filter(regex=f"^{_OWN}").rename(columns=lambda c: c.removeprefix(_OWN))
        download, by_table = Download(self.folder), dict[str, dict[str, str]]()
        for name in self.named.names:
            if name not in values:
                table, column = _locate(name, download, headers)
                by_table.setdefault(table, {})[name] = column
        for table, columns in by_table.items():
            for kind, reason in _BARRED_TABLES.items():
                if f"_{kind}_" in f"_{table}_":
                    raise barred(f"{some_of(list(columns))} of {kind}", reason)
            values = values.join(join_table(visits, download.file(table, notes), columns, notes))
        return self.named.add(visits, LAYOUT, values, notes)


def _locate(name: str, download: Download, headers: Sequence[str]) -> tuple[str, str]:
    """The one table that holds `COLUMN` or `TABLE.COLUMN`, and the column's name in it."""
    title, _, column = name.partition(".")
    title, column = RAW_NAMES.get(name.upper(), (title, column))
    tables = download.called(title) if column else []
    if not tables:
        tables, column = download.tables, name
    holders = [t for t in tables if key(column) in map(key, download.header(t))]
    if len(holders) > 1:
        choices = " or ".join(f"{table}.{column}" for table in holders[:5])
        raise InputError(f"{column} stands in {len(holders)} tables. Name it as {choices}.")
    if holders:
        return holders[0], column
    known = [*headers, *(found for table in tables for found in download.header(table))]
    if download.folder is None:
        advice = " To read it from another of ADNI's tables, give the data as a file beside that."
        raise not_found(name, "the DataFrame", known, advice)
    advice = f" ADNI has it in the table {title}." * (name.upper() in RAW_NAMES)
    if download.unreadable:
        advice += f" These files could not be read: {some_of(sorted(download.unreadable))}."
    raise not_found(column, f"the data, or ADNI's tables in {download.folder}", known, advice)
