"""The reader of any table with one row a visit, given its description."""

import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from bench.datasets.assemble import DAYS_PER_MONTH, Layout, assemble, merge_repeats, source_of
from bench.datasets.dataset import Dataset
from bench.datasets.generic.description import Description
from bench.datasets.notes import Notes
from bench.datasets.tables.load import load_table
from bench.datasets.tables.table import TextTable, plain
from protocols.errors import InputError

_MONTHS_IN = {"days": 1 / DAYS_PER_MONTH, "months": 1, "years": 12}
_LIKELY_CODES = (-1, -4, -9, -99, -999, 99, 999, 9999)


def read_cohort_toml(path: Path, need_diagnoses: bool) -> Dataset:
    description = Description.load(path)
    table = load_table(path.parent / description.table, description.columns)
    diagnoses = read_diagnoses(table, description, need_diagnoses)
    return read_described(table, description, diagnoses, "table", path)


def read_diagnoses(table: TextTable, description: Description, needed: bool) -> pd.Series:
    rule = description.diagnosis
    if needed:
        table.require(rule.column)
    positions = {name: i for i, name in enumerate(rule.classes)}
    codes = {word: positions.get(name, np.nan) for word, name in rule.codes.items()}
    return table.words(rule.column, positions | codes, float)


def read_described(
    table: TextTable, description: Description, diagnoses: pd.Series, kind: str, path: Path
) -> Dataset:
    table.require(*description.required)
    notes = Notes()
    months, dates = _times(table, description, notes)
    values = {
        "diagnosis": diagnoses,
        **{name: _input(table, description, name, notes) for name in description.inputs},
        **{name: table.text(column) for name, column in description.paths.items()},
    }
    visits = pd.DataFrame(values)
    measured = visits.drop(columns=list(description.static)).notna().any(axis=1)
    patients = _patients(table, description.patient)
    for name, cells in ((description.patient, patients), (description.time.column, months)):
        table.refuse(measured & cells.isna(), name, "but every visit needs one. Fill it in")
    column = description.scheduled
    scheduled = table.convert(column, _scheduled_month, float) if column else np.nan
    visits = visits.assign(patient=patients, months=months, date=dates, scheduled=scheduled)
    visits = visits.assign(source_row=table.cells.index).dropna(subset=["patient", "months"])
    notes.tally("Rows with no data and no patient or time, left out", len(table) - len(visits))
    visits = merge_repeats(visits, ["patient", "months"], notes)
    _check_schedule(visits, description)
    mri, pet = map(description.measures, ("mri", "pet"))
    layout = Layout(description.diagnosis.classes, description.scales, description.static, mri, pet)
    return assemble(visits, layout, source_of(description.name, kind, table), path, notes)


def _patients(table: TextTable, name: str) -> pd.Series:
    def patient(cell: str) -> str:
        if plain(cell) in ("total", "totals", "sum", "mean", "average"):
            raise ValueError("which marks a summary, not a patient. Remove the row")
        if not cell.isprintable():
            raise ValueError("which holds an invisible character. Type the id again")
        if re.fullmatch(r"\d[.,]\d+E\+\d+", cell):
            raise ValueError("an id that a spreadsheet has rounded. Save the column as text")
        return re.sub(r"^(\d+)[.,]0$", r"\1", unicodedata.normalize("NFC", cell))

    ids = table.convert(name, patient)
    # One person under two ids would be trained on and tested on.
    distinct = ids.dropna().drop_duplicates()
    alike = distinct.map(lambda text: text.casefold().removesuffix(".").lstrip("0"))
    for twin in alike[alike.duplicated()].head(1):
        first, second = distinct[alike == twin].iloc[:2]
        table.refuse(ids == second, name, f"and elsewhere {first!r}. Give each person one spelling")
    return ids


def _times(table: TextTable, description: Description, notes: Notes) -> tuple[pd.Series, pd.Series]:
    time = description.time
    if time.unit == "date":
        dates = table.dates(time.column, time.format)
        return (dates - dates.min()).dt.days / DAYS_PER_MONTH, dates
    months = _numbers(table, description, time.column, notes) * _MONTHS_IN[time.unit]
    return months, pd.Series(pd.NaT, months.index, "datetime64[s]")


def _numbers(table: TextTable, description: Description, name: str, notes: Notes) -> pd.Series:
    values = table.numbers(name)
    coded = values.isin(description.missing.get(name, ()))
    notes.tally(f"Missing codes in {name}, read as blank", coded.sum())
    if name not in description.missing:
        problem = (
            "which looks like a missing code. Blank it, or list it under missing in a cohort.toml, "
            f'where missing = {{ "{name}" = [] }} says that it is a value'
        )
        table.refuse(_looks_coded(values), name, problem)
    return values.mask(coded)


def _looks_coded(values: pd.Series) -> pd.Series:
    """Usual codes that stand apart: the only negative numbers, or over twice all others."""
    likely = values.isin(_LIKELY_CODES)
    others = values[~likely]
    return likely & (((values < 0) & (others.min() >= 0)) | (values > 2 * others.abs().max()))


def _input(table: TextTable, description: Description, name: str, notes: Notes) -> pd.Series:
    if name not in description.static:
        return _numbers(table, description, name, notes)
    words = table.convert(name, plain)
    if name not in description.categorical:
        # So that one cell of `>89` or `72 years` cannot turn age into categories.
        numeric = [word for word in words.dropna().unique() if re.match(r"[\W_]*\d", word)]
        if numeric or words.isna().all():
            table.numbers(name, ". If it holds categories, list it in categorical")
            return _numbers(table, description, name, notes)
    return words.mask(words.isin([f"{code:g}" for code in description.missing.get(name, ())]))


def _scheduled_month(cell: str) -> float:
    if plain(cell) in ("bl", "baseline"):
        return 0
    if month := re.fullmatch(r"(?:ses-)?m?(\d+(?:\.\d+)?)", plain(cell)):
        return float(month[1])
    raise ValueError("which names no month. Use bl, m06, m12 ..., a number, or a blank cell")


def _check_schedule(visits: pd.DataFrame, description: Description) -> None:
    coded = visits.dropna(subset="scheduled").sort_values(["patient", "months"])
    steps = coded.groupby("patient")[["months", "scheduled"]].diff()
    if (backwards := steps["scheduled"] <= 0).any():
        raise InputError(
            f"{coded['source_row'][backwards].iloc[0]}: {description.scheduled} is no later than "
            f"at the patient's previous visit by {description.time.column}. Correct one of them."
        )
    # Visit numbers or weeks would silently move a protocol's landmark and horizon.
    pace = (steps["months"] / steps["scheduled"]).dropna()
    if len(pace) and not 1 / 3 < pace.median() < 3:
        raise InputError(
            f"{description.table}: a step of 1 in {description.scheduled} takes about "
            f"{pace.median():.2g} months by {description.time.column}. Give scheduled a column of "
            "planned months or remove it, and check time.unit."
        )
