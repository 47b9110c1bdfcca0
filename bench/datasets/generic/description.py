"""A cohort.toml: which columns of a visit table mean what."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import Field, field_validator, model_validator

from bench.datasets.assemble import DEATH, MARKER, PHASE, RESERVED, SITE
from bench.datasets.join import WINDOW_DAYS
from bench.datasets.limits import MAX_INPUT_COLUMNS
from bench.datasets.tables.sheets import key
from bench.datasets.tables.table import plain
from protocols.errors import InputError
from protocols.protocol import Strict, read_toml

Rule = Literal["mean", "median", "min", "max", "first", "last"]
Codes = tuple[float | str, ...]


class Time(Strict):
    """`format` is a strptime pattern, for dates whose order of day and month is not evident.

    `codes` gives the time of each word in the column, such as a visit's name.
    """

    column: str
    unit: Literal["days", "weeks", "months", "years", "date"]
    format: str | None = None
    codes: dict[str, float] = {}

    @model_validator(mode="after")
    def _format_is_for_dates(self) -> Self:
        if self.format and self.unit != "date":
            raise ValueError("format goes with unit = 'date'")
        if self.codes and self.unit == "date":
            raise ValueError("codes go with days, weeks, months or years")
        fields = Counter(re.findall("%(.?)", self.format or "%Y%m"))
        if len(fields) < 2 or max(fields.values()) > 1 or not fields.keys() <= {*"dmYybBHMSf"}:
            raise ValueError("format must be a pattern such as %d/%m/%Y")
        return self


class Diagnosis(Strict):
    """`codes` maps the table's words to classes; an empty class means no diagnosis."""

    column: str
    classes: tuple[str, ...] = Field(min_length=2)
    codes: dict[str, str] = {}

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if len({*map(plain, self.classes)} - {""}) < len(self.classes):
            raise ValueError("the classes must be different words")
        if unknown := {*self.codes.values()} - {*self.classes, ""}:
            raise ValueError(f"codes maps to {', '.join(sorted(unknown))}, which classes lacks")
        return self


class Paths(Strict):
    paths: str


class Schedule(Strict):
    """`codes` maps the column's words to planned months; an empty month is off the schedule."""

    column: str
    codes: dict[str, float | Literal[""]] = {}


class Keys(Strict):
    """The columns that say whose record a row is, and from when."""

    patient: str | None = None
    time: Time | None = None
    visit: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.patient, self.time and self.time.column, self.visit) if name]


class Join(Keys):
    """Another table, which gives `columns`. With no `time` or `visit` it has a row a patient."""

    table: str
    columns: tuple[str, ...] = Field(min_length=1)
    window_days: float = Field(default=WINDOW_DAYS, ge=0)


class Description(Strict):
    table: str
    name: str = "Own table"
    patient: str = Field(min_length=1)
    time: Time
    visit: str | None = None
    scheduled: Schedule | None = None
    diagnosis: Diagnosis
    scales: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    mri: tuple[str, ...] | Paths = ()
    pet: tuple[str, ...] | Paths = ()
    site: str | None = None
    phase: str | None = None
    death: str | None = None
    categorical: tuple[str, ...] = ()
    missing: dict[str, Codes] | Codes = {}
    not_missing: dict[str, tuple[float, ...]] = {}
    combine: dict[str, Rule] | Rule = {}
    join: tuple[Join, ...] = ()

    @field_validator("scheduled", mode="before")
    @classmethod
    def _column_alone(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(read_toml(path), path)

    def measures(self, stream: str) -> tuple[str, ...]:
        named = getattr(self, stream)
        return () if isinstance(named, Paths) else named

    @property
    def paths(self) -> dict[str, str]:
        streams = {"mri_path": self.mri, "pet_path": self.pet}
        return {name: s.paths for name, s in streams.items() if isinstance(s, Paths)}

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*self.scales, *self.static, *self.measures("mri"), *self.measures("pet"))

    @property
    def attributes(self) -> dict[str, str]:
        named = {SITE: self.site, PHASE: self.phase, DEATH: self.death}
        return {field: column for field, column in named.items() if column}

    @property
    def per_patient(self) -> dict[str, str]:
        """The fields that have one value a patient."""
        return {name: name for name in self.static} | self.attributes

    @property
    def fields(self) -> dict[str, str]:
        """The table's column for each value of a visit."""
        inputs = {name: name for name in self.inputs}
        return {"diagnosis": self.diagnosis.column, **inputs, **self.paths, **self.attributes}

    @property
    def keys(self) -> Keys:
        """Those of the visit table. Its visit codes are under the joins' name by default."""
        visit = self.visit or next((join.visit for join in self.join if join.visit), None)
        return Keys(patient=self.patient, time=self.time, visit=visit)

    @property
    def own_columns(self) -> list[str]:
        """The fields' columns that no join gives."""
        joined = {column for join in self.join for column in join.columns}
        return [column for column in dict.fromkeys(self.fields.values()) if column not in joined]

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that is read from the visit table."""
        scheduled = [self.scheduled.column] if self.scheduled else []
        return (*self.keys.names, *scheduled, *self.own_columns, MARKER)

    @property
    def missing_codes(self) -> dict[str, Codes]:
        if isinstance(self.missing, dict):
            return self.missing
        return dict.fromkeys(self.fields.values(), self.missing) if self.missing else {}

    def check_codes(self, others: list[str]) -> None:
        """Refuse missing codes that no column would get. A study may name the `others`."""
        times = [keys.time.column for keys in (self.keys, *self.join) if keys.time]
        for setting, codes in (("missing", self.missing_codes), ("not_missing", self.not_missing)):
            if unknown := {*codes} - {*self.fields.values(), *times, *others}:
                raise InputError(
                    f"The description's {setting} has {min(unknown)}, which is not an input or "
                    "another column. Check its spelling."
                )

    def unconfirmed(self, column: str, codes: list[float]) -> list[float]:
        """Those of these suspected missing codes that are not declared to be real values."""
        if self.missing_codes.get(column) == ():
            return []
        return [code for code in codes if code not in self.not_missing.get(column, ())]

    def combining(self, rows: pd.DataFrame) -> dict[str, str]:
        """The rule for each field of `rows` that has one. Only numbers can be averaged."""
        rules = {}
        for name, column in self.fields.items():
            rule = self.combine.get(column) if isinstance(self.combine, dict) else self.combine
            if rule and name in rows:
                ordered = pd.api.types.is_numeric_dtype(rows[name])
                usable = ordered and (name != "diagnosis" or rule in ("min", "max"))
                if usable or rule in ("first", "last"):
                    rules[name] = str(rule)
        return rules

    @model_validator(mode="after")
    def _has_usable_inputs(self) -> Self:
        if not self.inputs and not self.paths:
            raise ValueError("name at least one column in scales, static, mri or pet")
        if len(self.inputs) > MAX_INPUT_COLUMNS:
            raise ValueError(f"at most {MAX_INPUT_COLUMNS:,} columns can be inputs")
        labels = {key(self.diagnosis.column), key(self.patient)}
        read = {*self.fields.values()}
        joined = Counter(column for join in self.join for column in join.columns)
        combined = {*self.combine} if isinstance(self.combine, dict) else set()
        faults = {
            "cannot be an input: it is the diagnosis or id": [
                n for n in self.inputs if key(n) in labels
            ],
            "is named twice": [name for name, n in Counter(self.inputs).items() if n > 1],
            "is a reserved name; rename the column": {*self.inputs} & {*RESERVED},
            "is in categorical but not in static": {*self.categorical} - {*self.static},
            "cannot be an input: it is the time of death": {*self.inputs} & {self.death or ""},
            "is in combine but is not an input": combined - read,
            "is in a join's columns but is not an input or the diagnosis": joined.keys() - read,
            "is in the columns of two joins": [name for name, n in joined.items() if n > 1],
            "must be a date in both tables of a join, or in neither": [
                join.time.column
                for join in self.join
                if join.time and (join.time.unit == "date") != (self.time.unit == "date")
            ],
        }
        for fault, names in faults.items():
            if names:
                raise ValueError(f"{min(names)} {fault}")
        return self
