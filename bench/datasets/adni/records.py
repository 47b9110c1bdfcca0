"""The records of any other ADNI table, cleaned and attached to visits."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bench.datasets.adni.codes import name_visits, read_codes
from bench.datasets.adni.columns import read_any
from bench.datasets.adni.ids import read_patients
from bench.datasets.assemble import merge_repeats
from bench.datasets.join import CODE, TIME, join_records
from bench.datasets.notes import Notes
from bench.datasets.tables.load import load_table
from bench.datasets.tables.table import TextTable, plain
from protocols.errors import InputError, some_of

_CSF, _AMYLOID = "UPENNBIOMK_ROCHE_ELECSYS", "UCBERKELEY_AMY_6MM"
# The table and column behind ADNIMERGE's names.
RAW_NAMES = {
    "MMSE": ("MMSE", "MMSCORE"),
    "CDRSB": ("CDR", "CDRSB"),
    "FAQ": ("FAQ", "FAQTOTAL"),
    "LDELTOTAL": ("NEUROBAT", "LDELTOTAL"),
    "ABETA": (_CSF, "ABETA42"),
    "TAU": (_CSF, "TAU"),
    "PTAU": (_CSF, "PTAU"),
    "AV45": (_AMYLOID, "SUMMARY_SUVR"),
    "FBB": (_AMYLOID, "SUMMARY_SUVR"),
}
# ADNIMERGE writes values beyond these as `<200` or `>1700`. The raw table extrapolates.
_ASSAY_LIMITS = {"ABETA": (200, 1700), "TAU": (80, 1300), "PTAU": (8, 120)}
_TRACERS = {"AV45": "fbp", "FBB": "fbb"}
_DATES = ("EXAMDATE", "VISDATE", "SCANDATE")
_KEYS = ("RID", "PTID", "VISCODE", "VISCODE2", *_DATES, "update_stamp", "TRACER")


def join_table(
    visits: pd.DataFrame, path: Path, columns: Mapping[str, str], notes: Notes
) -> pd.DataFrame:
    """Each visit's values. `columns` maps each name to the table's column."""
    table = load_table(path, (*_KEYS, *columns.values()))
    # Numbered, since a user's name could be that of a working column.
    names = {f"value {number}": name for number, name in enumerate(columns)}
    values = {
        label: _values(table, name, columns[name], _CSF in path.stem.upper(), notes)
        for label, name in names.items()
    }
    rows = read_patients(table).join(read_codes(table, table.first_of(*_DATES), notes))
    rows = rows.assign(edited=table.text("update_stamp"), **values)
    rows = rows.dropna(subset=list(names), how="all")
    if rows[["date", "code", "translated"]].isna().all(axis=None):
        if any(map(table.has, (*_DATES, "VISCODE", "VISCODE2"))) and len(rows):
            raise InputError(f"{path} gives no date or visit for {some_of(list(columns))}.")
        notes.say(f"{some_of(list(columns))}: undated, so read as known at baseline")
        people = merge_repeats(rows[["patient", "source_row", *names]], ["patient"], notes)
        found = people.set_index("patient")[list(names)].reindex(visits["patient"])
        return found.set_axis(visits.index).rename(columns=names)

    rows = name_visits(rows.assign(table=0, scan=True), notes).sort_values("rank", kind="stable")
    records = _one_a_day(rows, list(names), path, notes).rename(
        columns={"visit": CODE, "date": TIME}
    )
    held = visits[["patient", "diagnosis"]].assign(**{CODE: visits["visit"], TIME: visits["date"]})
    records = records[["patient", CODE, TIME, *names]].rename(columns=names)
    return join_records(held, records, list(columns), notes)


def without_earlier_edits(rows: pd.DataFrame, keys: list[str], notes: Notes) -> pd.DataFrame:
    """Of the rows that share their keys, keep those that were `edited` last."""
    repeated = rows[rows.duplicated(keys, keep=False)]
    edited = pd.to_datetime(repeated["edited"], format="ISO8601", errors="coerce", utc=True)
    stale = edited < edited.groupby([repeated[key] for key in keys], dropna=False).transform("max")
    notes.tally("Repeated rows with an earlier update_stamp, left out", stale.sum())
    return rows.drop(index=stale.index[stale])


def _values(table: TextTable, name: str, column: str, elecsys: bool, notes: Notes) -> pd.Series:
    values, tracers = read_any(table, name, notes, column), table.convert("TRACER", plain)
    if name.upper() in _TRACERS and table.has("TRACER"):
        return values.where(tracers == _TRACERS[name.upper()])
    if "SUVR" in column.upper() and tracers[values.notna()].nunique() > 1:
        raise InputError(
            f"{table.name}: {column} mixes tracers, whose SUVRs do not compare. "
            "Name AV45, FBB or CENTILOIDS, or keep one tracer's rows."
        )
    if elecsys and name.upper() in _ASSAY_LIMITS:
        limited = values.clip(*_ASSAY_LIMITS[name.upper()])
        beyond = (limited != values) & values.notna()
        notes.tally(f"Values of {name} beyond a limit, read as the limit", beyond.sum())
        return limited
    return values


def _one_a_day(rows: pd.DataFrame, values: list[str], path: Path, notes: Notes) -> pd.DataFrame:
    """Average a sample's replicates. A table that is mostly repeats lists something else by row."""
    keys = ["patient", "visit", "rank", "date"]
    rows = without_earlier_edits(rows, keys, notes)[[*keys, "source_row", *values]]
    counts = rows.groupby(keys, dropna=False)[values].nunique()
    if ((counts > 1).sum() > (counts > 0).sum() / 2).any():
        raise InputError(
            f"{path} has several different values for most visits, such as one for each region "
            "or drug. Save it with one row a visit."
        )
    numbers = [name for name in values if pd.api.types.is_numeric_dtype(rows[name])]
    return merge_repeats(rows, keys, notes, dict.fromkeys(numbers, "mean"))
