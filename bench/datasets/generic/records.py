"""The rows of one described table, as patients, times and values."""

import re
import unicodedata
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bench.datasets.assemble import DEATH
from bench.datasets.generic.description import Description, Keys
from bench.datasets.generic.missing import blank_listed, refuse_unlisted, suspected_codes
from bench.datasets.generic.times import read_times
from bench.datasets.join import CODE, TIME, in_days
from bench.datasets.notes import Notes
from bench.datasets.tables.table import TOTAL, TOTAL_ROW, TextTable, plain


def read_records(
    table: TextTable, keys: Keys, fields: Mapping[str, str], description: Description, notes: Notes
) -> pd.DataFrame:
    """One row for each of the table's: `patient`, `source_row`, its times and `CODE`, and `fields`.

    `fields` maps each name in the result to the table's column.
    """
    table.require(*keys.names)
    patients = _patients(table, keys.patient or description.patient)
    used = {*fields.values(), *keys.names}
    missing = {name: codes for name, codes in description.missing_codes.items() if name in used}
    table = blank_listed(table, missing, notes)
    columns = {"patient": patients, "source_row": table.cells.index.to_numpy()}
    if keys.time:
        columns |= dict(read_times(table, keys.time, description).items())
    if keys.visit:
        columns[CODE] = table.convert(keys.visit, plain)
    for name, column in fields.items():
        if name == "diagnosis":
            columns[name] = _diagnoses(table, description)
        elif name == DEATH:
            time = description.time.model_copy(update={"column": column})
            columns[name] = in_days(read_times(table, time, description)[TIME])
        elif name in description.attributes:
            columns[name] = table.convert(column, plain)
        elif name in description.paths:
            columns[name] = table.text(column)
        else:
            columns[name] = _input(table, name, description, notes)
    return pd.DataFrame(columns)


def same_person(patient: str) -> str:
    """Normalise an id, so that `007` equals `7` and `sub-P1` equals `p1`."""
    return patient.casefold().removeprefix("sub-").removesuffix(".").lstrip("0")


def _patients(table: TextTable, name: str) -> pd.Series:
    def patient(cell: str) -> str:
        if TOTAL.fullmatch(plain(cell)):
            raise ValueError(TOTAL_ROW)
        if not cell.isprintable():
            raise ValueError("which holds an invisible character. Type the id again")
        if re.fullmatch(r"\d[.,]\d+E\+\d+", cell):
            raise ValueError("an id that a spreadsheet has rounded. Save the column as text")
        return re.sub(r"^(\d+)[.,]0$", r"\1", unicodedata.normalize("NFC", cell))

    ids = table.convert(name, patient)
    # One person under two ids would be trained on and tested on.
    distinct = ids.dropna().drop_duplicates()
    alike = distinct.map(same_person)
    for twin in alike[alike.duplicated()].head(1):
        first, second = distinct[alike == twin].iloc[:2]
        table.refuse(ids == second, name, f"and elsewhere {first!r}. Give each person one spelling")
    return ids


def _diagnoses(table: TextTable, description: Description) -> pd.Series:
    rule = description.diagnosis
    positions = {name: i for i, name in enumerate(rule.classes)}
    meanings = positions | {word: positions.get(name, np.nan) for word, name in rule.codes.items()}
    expected = f"{', '.join(meanings)}, a word that diagnosis.codes maps,"
    return table.words(rule.column, meanings, float, expected)


def _input(table: TextTable, name: str, description: Description, notes: Notes) -> pd.Series:
    hint = ". If it is a missing code, list it under missing in a cohort.toml"
    if name in description.static:
        words = table.convert(name, plain)
        # So that one cell of `72 years` cannot turn age into categories.
        numeric = any(re.match(r"[\W_]*\d", word) for word in words.dropna().unique())
        if name in description.categorical or (not numeric and words.notna().any()):
            return words
        hint += ". If the column holds categories, list it in categorical"
    values = table.measurements(name, notes, hint)
    refuse_unlisted(table, name, values, description.unconfirmed(name, suspected_codes(values)))
    return values
