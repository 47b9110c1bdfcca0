"""From a tidy frame of visits to a dataset. Every reader ends here.

The frame has one row a visit, the columns that a `Layout` names, and those in `RESERVED`.
`diagnosis` is a position in the layout's classes or NaN, and `source_row` is for messages.
`DEATH` is in months, from the origin of `months`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from bench.datasets.dataset import Dataset
from bench.datasets.limits import MAX_CATEGORIES, MAX_FOLLOW_UP_YEARS, MAX_VISITS_PER_PATIENT
from bench.datasets.notes import Notes
from bench.datasets.tables.table import TextTable, plain
from protocols.cohort import UNDIAGNOSED, Cohort, Source
from protocols.errors import InputError
from protocols.patients import Patients
from protocols.streams import Columns, Measures

DAYS_PER_MONTH = 365.25 / 12
MARKER = "SIMULATED"
_FOR_IMAGES = ("date", "mri_path", "pet_path")
# The columns of `Cohort.attributes`, under names that no input has.
SITE, PHASE, DEATH = "site attribute", "phase attribute", "death attribute"
ATTRIBUTES = {SITE: "site", PHASE: "phase", DEATH: "death"}
RESERVED = ("patient", "months", "scheduled", "diagnosis", "source_row", *_FOR_IMAGES, *ATTRIBUTES)


@dataclass(frozen=True)
class Layout:
    """The inputs among a frame's columns. Text columns not in `levels` get the levels found."""

    classes: tuple[str, ...]
    scales: tuple[str, ...]
    static: tuple[str, ...]
    mri: tuple[str, ...] = ()
    pet: tuple[str, ...] = ()
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    added: tuple[str, ...] = ()

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*self.scales, *self.static, *self.mri, *self.pet)


def source_of(name: str, kind: str, *tables: TextTable) -> Source:
    simulated = any(t.convert(MARKER, plain).isin(("yes", "true", "1")).any() for t in tables)
    skipped = sum(table.description_rows for table in tables)
    notes = (f"Rows of column descriptions, left out: {skipped}",) if skipped else ()
    return Source(f"{name} (simulated)" if simulated else name, kind, simulated, notes)


def merge_repeats(
    rows: pd.DataFrame,
    keys: Sequence[str],
    notes: Notes,
    rules: Mapping[str, str] = {},
    hint: str = "",
) -> pd.DataFrame:
    """One row for each key. Rows may fill each other's blanks, but not disagree.

    A column in `rules` may disagree, and is combined by that pandas aggregation, such as "mean".
    """
    repeated = rows.duplicated(list(keys), keep=False)
    if not repeated.any():
        return rows
    groups = rows[repeated].groupby(list(keys), sort=False, dropna=False)
    for name in rows.columns.difference([*keys, *rules, "source_row"], sort=False):
        if (clash := groups[name].transform("nunique") > 1).any():
            group = groups.ngroup()
            rivals = rows[repeated][group == group[clash].iloc[0]].dropna(subset=name)
            first, second = rivals.drop_duplicates(name)["source_row"].iloc[:2]
            raise InputError(
                f"{first} and {second} are duplicates of one visit or patient, and conflict in "
                f"{name}. Correct or remove one of them.{hint}"
            )
    merged = groups.first()
    for name in merged.columns.intersection(list(rules)):
        merged[name] = groups[name].agg(rules[name])
    merged = merged.reset_index()
    notes.tally("Repeated rows, combined and read once", repeated.sum() - len(merged))
    return pd.concat([rows[~repeated], merged], ignore_index=True)


def assemble(
    visits: pd.DataFrame,
    layout: Layout,
    source: Source,
    path: Path,
    notes: Notes,
    ignored: Sequence[str] = (),
) -> Dataset:
    """`months` may have any origin, and must differ between a patient's visits.

    A static value comes from the first visit that has one.
    """
    if visits.empty:
        raise InputError(" ".join([f"{path} holds no visit to read.", *(f"{n}." for n in notes)]))
    visits = visits.astype({"patient": str}).sort_values(["patient", "months"], ignore_index=True)
    by_patient = visits.groupby("patient")
    counts, slots = by_patient.size(), by_patient.cumcount().to_numpy()
    # Rounded, so that ages 68.1 and 71.1 are 36 months apart and not just under.
    months = (visits["months"] - by_patient["months"].transform("first")).to_numpy(float).round(6)
    _check_histories(visits["source_row"], months, slots)

    static = visits[list(layout.static)]
    seen_at = pd.DataFrame(np.where(static.notna(), months[:, None], np.nan))
    static_months = seen_at.groupby(visits["patient"]).min().to_numpy(float)
    patients = Patients(
        counts.index.to_numpy(str),
        counts.to_numpy(),
        months,
        slots,
        scales=Columns(layout.scales, visits[list(layout.scales)].to_numpy(float)),
        static=_static(static.groupby(visits["patient"]).first(), layout, path),
    ).with_streams(mri=_measures(visits, layout.mri), pet=_measures(visits, layout.pet))
    diagnoses = visits["diagnosis"].fillna(UNDIAGNOSED).to_numpy(np.int64)
    notes.tally("Visits without a diagnosis", (diagnoses == UNDIAGNOSED).sum())
    inputs = visits[[*layout.scales, *layout.static]]
    for name in inputs.columns[inputs.isna().all()]:
        notes.say(f"{name} is blank throughout")
    scheduled = visits["scheduled"].to_numpy(float)
    since = Columns(layout.static, static_months)
    attributes = _attributes(visits, notes)
    cohort = Cohort(
        patients, diagnoses, scheduled, layout.classes, source, since, attributes, layout.added
    )
    folder, unread = path if path.is_dir() else path.parent, tuple(dict.fromkeys(ignored))
    return Dataset(cohort.with_notes(*notes), visits.filter(_FOR_IMAGES), folder, unread)


def _attributes(visits: pd.DataFrame, notes: Notes) -> dict[str, np.ndarray]:
    by_patient = visits.groupby("patient")
    first = by_patient[[*visits.filter(ATTRIBUTES)]].first()
    found = {ATTRIBUTES[c]: first[c].fillna("").to_numpy(str) for c in first.filter([SITE, PHASE])}
    if SITE in first:
        moved = by_patient[SITE].nunique() > 1
        notes.tally("Patients seen at several sites, kept at their first", moved.sum())
    if DEATH in first:
        death, last = first[DEATH].astype(float), by_patient["months"].last()
        notes.tally("Deaths dated before the last visit, moved to it", (death < last).sum())
        found["death"] = (death.clip(lower=last) - by_patient["months"].first()).to_numpy().round(6)
    return found


def _check_histories(rows: pd.Series, months: np.ndarray, slots: np.ndarray) -> None:
    if slots.max() >= MAX_VISITS_PER_PATIENT:
        raise InputError(
            f"{rows[slots.argmax()]}: this patient has more than {MAX_VISITS_PER_PATIENT} visits, "
            "the limit. Check that the patient column holds an id."
        )
    if months.max() > 12 * MAX_FOLLOW_UP_YEARS:
        last = months.argmax()
        raise InputError(
            f"{rows[last - slots[last]]} and {rows[last]} are one patient's visits, "
            f"{months[last] / 12:,.0f} years apart. Check their times and the time's unit."
        )


def _static(frame: pd.DataFrame, layout: Layout, path: Path) -> Columns:
    levels = {}
    for name in layout.static:
        if name in layout.levels or not pd.api.types.is_numeric_dtype(frame[name]):
            levels[name] = layout.levels.get(name) or tuple(sorted(set(frame[name].dropna())))
            if len(levels[name]) > MAX_CATEGORIES:
                raise InputError(
                    f"{path}: static column {name} has {len(levels[name]):,} different texts, and "
                    f"the limit is {MAX_CATEGORIES}. Group them or leave the column out."
                )
            frame[name] = frame[name].map({level: i for i, level in enumerate(levels[name])})
    return Columns(layout.static, frame.to_numpy(float), levels)


def _measures(visits: pd.DataFrame, names: tuple[str, ...]) -> Measures | None:
    values = visits[list(names)].to_numpy(float)
    available = ~np.isnan(values).all(axis=1)
    return Measures(names, values, available) if available.any() else None
