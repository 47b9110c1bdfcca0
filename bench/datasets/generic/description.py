"""A cohort.toml: which columns of a visit table mean what."""

import re
from collections import Counter
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from bench.datasets.assemble import MARKER, RESERVED
from bench.datasets.limits import MAX_INPUT_COLUMNS
from bench.datasets.tables.sheets import key
from bench.datasets.tables.table import plain
from protocols.protocol import Strict, read_toml


class Time(Strict):
    """`format` is a strptime pattern, for dates whose order of day and month is not evident."""

    column: str
    unit: Literal["days", "months", "years", "date"]
    format: str | None = None

    @model_validator(mode="after")
    def _format_is_for_dates(self) -> Self:
        if self.format and self.unit != "date":
            raise ValueError("format goes with unit = 'date'")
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


class Description(Strict):
    table: str
    name: str = "Own table"
    patient: str = Field(min_length=1)
    time: Time
    scheduled: str | None = None
    diagnosis: Diagnosis
    scales: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    mri: tuple[str, ...] | Paths = ()
    pet: tuple[str, ...] | Paths = ()
    categorical: tuple[str, ...] = ()
    missing: dict[str, tuple[float, ...]] = {}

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
    def required(self) -> tuple[str, ...]:
        """Every column that is read, but the diagnosis."""
        scheduled = [self.scheduled] if self.scheduled else []
        return (self.patient, self.time.column, *scheduled, *self.inputs, *self.paths.values())

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.required, self.diagnosis.column, MARKER)

    @model_validator(mode="after")
    def _has_usable_inputs(self) -> Self:
        if not self.inputs and not self.paths:
            raise ValueError("name at least one column in scales, static, mri or pet")
        if len(self.inputs) > MAX_INPUT_COLUMNS:
            raise ValueError(f"at most {MAX_INPUT_COLUMNS:,} columns can be inputs")
        labels = {key(self.diagnosis.column), key(self.patient)}
        faults = {
            "cannot be an input: it is the diagnosis or id": [
                n for n in self.inputs if key(n) in labels
            ],
            "is named twice": [name for name, n in Counter(self.inputs).items() if n > 1],
            "is a reserved name; rename the column": {*self.inputs} & {*RESERVED},
            "is in categorical but not in static": {*self.categorical} - {*self.static},
            "is in missing but is no input": {*self.missing} - {*self.inputs, self.time.column},
        }
        for fault, names in faults.items():
            if names:
                raise ValueError(f"{min(names)} {fault}")
        return self
