"""From a description and its tables to a dataset."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from bench.datasets.assemble import (
    DAYS_PER_MONTH,
    DEATH,
    Layout,
    assemble,
    merge_repeats,
    source_of,
)
from bench.datasets.dataset import Dataset
from bench.datasets.generic.description import Description, Join, Keys
from bench.datasets.generic.named import with_named
from bench.datasets.generic.records import read_records, same_person
from bench.datasets.generic.sources import DescribedTables, load_described
from bench.datasets.generic.times import check_schedule, read_schedule
from bench.datasets.join import CODE, TIME, in_days, join_records
from bench.datasets.named import Named
from bench.datasets.notes import Notes
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError, some_of

_COMBINE = ' If both are right, say how to combine them in a cohort.toml: combine = "mean".'


def read_described(
    description: Description,
    path: Path,
    need_diagnoses: bool,
    named: Named,
    data: Path | pd.DataFrame | None = None,
) -> Dataset:
    """Read the cohort that the file `path` describes. `data` stands in for its `table`."""
    notes, named = Notes(), named.beyond(description.inputs)
    tables = load_described(description, path.parent, named, data)
    extended, tables = with_named(description, tables, named, "table")
    extended.check_codes(tables.ignored)
    visits = read_visits(tables, extended, need_diagnoses, notes)
    if description.death:
        _check_deaths(visits, description)
    inputs = {n: c for n, c in description.fields.items() if n not in ("diagnosis", DEATH)}
    blank = [column for name, column in inputs.items() if visits[name].isna().all()]
    # New patients may all lack an input, but a model cannot be trained on one that is blank.
    if blank and need_diagnoses and len(visits):
        raise InputError(
            f"{path}: {some_of(blank)} is blank throughout. Check the column, its missing codes "
            "and any join, or remove it from the description." + "".join(f" {n}." for n in notes)
        )
    return to_dataset(visits, tables, description, named, "table", path, notes)


def read_visits(
    tables: DescribedTables, description: Description, need_diagnoses: bool, notes: Notes
) -> pd.DataFrame:
    """One row a visit, in time order, with every field of the description."""
    elsewhere = {column for join, _ in tables.joined for column in join.columns}
    own = {name: column for name, column in description.fields.items() if column not in elsewhere}
    visits = _own_visits(tables.visits, own, description, need_diagnoses, notes)
    # The diagnoses come first, since no other value may move back past one.
    for labels in (True, False):
        for join, table in tables.joined:
            given = {name: c for name, c in description.fields.items() if c in join.columns}
            if fields := {name: c for name, c in given.items() if (name == "diagnosis") == labels}:
                if need_diagnoses or not labels:
                    table.require(*fields.values())
                visits = visits.join(_joined(visits, table, join, fields, description, notes))
    if DEATH in visits:
        visits[DEATH] = visits["months"] + (visits[DEATH] - in_days(visits[TIME])) / DAYS_PER_MONTH
    return visits


def to_dataset(
    visits: pd.DataFrame,
    tables: DescribedTables,
    description: Description,
    named: Named,
    kind: str,
    path: Path,
    notes: Notes,
) -> Dataset:
    mri, pet = map(description.measures, ("mri", "pet"))
    layout = Layout(description.diagnosis.classes, description.scales, description.static, mri, pet)
    visits, layout = named.add(visits, layout, visits[named.names], notes)
    source = source_of(description.name, kind, tables.visits, *(t for _, t in tables.joined))
    return assemble(visits, layout, source, path, notes, tables.ignored)


def _check_deaths(visits: pd.DataFrame, description: Description) -> None:
    """A month's grace allows for deaths that are dated to the month."""
    died = visits.groupby("patient")[DEATH].transform("first")
    if (after := visits["months"] > died + 1).any():
        raise InputError(
            f"{visits['source_row'][after].iloc[0]}: this visit is after the patient's death. "
            f"{description.death} must give the time of death as {description.time.column} gives "
            "that of a visit, and be blank for the living."
        )


def _own_visits(
    table: TextTable,
    fields: Mapping[str, str],
    description: Description,
    need_diagnoses: bool,
    notes: Notes,
) -> pd.DataFrame:
    keys, schedule = description.keys, description.scheduled
    required = [column for name, column in fields.items() if need_diagnoses or name != "diagnosis"]
    table.require(*keys.names, *required, *([schedule.column] if schedule else []))
    rows = read_records(table, keys, fields, description, notes)
    rows["scheduled"] = read_schedule(table, schedule) if schedule else np.nan
    static = [name for name in fields if name in description.per_patient]
    measured = rows[[name for name in fields if name not in static]].notna().any(axis=1)
    problem = "but every visit needs one. Fill it in or, if this is a total row, remove it"
    for column, name in ((description.patient, "patient"), (description.time.column, "months")):
        table.refuse(measured & rows[name].isna(), column, problem)

    dated = rows["patient"].notna() & rows["months"].notna()
    # An undated row is an enrolment record, unless its code says that it is a later visit's.
    enrolment = rows[~dated & ~(rows["scheduled"] > 0)].dropna(subset="patient")
    enrolment = enrolment[enrolment[static].notna().any(axis=1)]
    notes.tally("Undated rows, read for their static values", len(enrolment))
    notes.tally("Other rows without a patient or time, left out", (~dated).sum() - len(enrolment))
    rules = description.combining(rows) | {CODE: "first"}
    visits = merge_repeats(rows[dated], ["patient", "months"], notes, rules, _COMBINE)
    visits = visits.sort_values(["patient", "months"], ignore_index=True)
    if schedule:
        check_schedule(visits, description, schedule.column)
    if len(enrolment):
        first = visits.drop_duplicates("patient").set_index("patient")[static]
        known = first.reindex(enrolment["patient"]).notna().to_numpy()
        enrolment = enrolment[["patient", "source_row"]].join(enrolment[static].mask(known))
        enrolment = merge_repeats(enrolment, ["patient"], Notes(), rules, _COMBINE)
        visits = visits.fillna(_once_a_patient(visits, enrolment, static, "first"))
    return visits


def _joined(
    visits: pd.DataFrame,
    table: TextTable,
    join: Join,
    fields: Mapping[str, str],
    description: Description,
    notes: Notes,
) -> pd.DataFrame:
    """The `fields` of a joined table, for each visit."""
    keys = Keys(patient=join.patient or description.patient, time=join.time, visit=join.visit)
    records, names = read_records(table, keys, fields, description, notes), list(fields)
    filled = records[names].notna().any(axis=1)
    problem = "but every record needs one. Fill it in or, if this is a total row, remove it"
    table.refuse(filled & records["patient"].isna(), keys.patient or "", problem)
    records = records[filled].assign(patient=lambda rows: rows["patient"].map(same_person))
    visits = visits.assign(patient=visits["patient"].map(same_person))
    identity = [*records.filter(["patient", "months", CODE])]
    # Records without a time or code match no visit, so it does not matter whether they agree.
    unplaced = records[identity[1:]].isna().all(axis=1) & (len(identity) > 1)
    merged = merge_repeats(
        records[~unplaced], identity, notes, description.combining(records), _COMBINE
    )
    if join.time or join.visit:
        records = pd.concat([merged, records[unplaced]])
        return join_records(visits, records, names, notes, join.window_days)

    absent = ~visits["patient"].drop_duplicates().isin(merged["patient"])
    notes.tally(f"Patients without a record of {some_of(list(fields.values()), 3)}", absent.sum())
    static = [name for name in names if name in description.per_patient]
    changing = [name for name in names if name not in static]
    # The last visit is the only one that an undated diagnosis or score cannot be later than.
    if changing and visits["patient"].duplicated().any():
        notes.say(
            f"{some_of([fields[n] for n in changing])}: undated, so read as of the last visit"
        )
    at_first = _once_a_patient(visits, merged, static, "first")
    return at_first.join(_once_a_patient(visits, merged, changing, "last"))


def _once_a_patient(
    visits: pd.DataFrame, people: pd.DataFrame, names: list[str], visit: str
) -> pd.DataFrame:
    """The people's values at each one's "first" or "last" visit, and blanks at the others."""
    chosen = visits["patient"].drop_duplicates(keep=visit)
    values = people.set_index("patient")[names].reindex(chosen)
    return values.set_axis(chosen.index).reindex(visits.index)
