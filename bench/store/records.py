"""The JSON records of a run folder, and the one definition of its format.

A change to a record, or to a class that it holds, needs a new `FORMAT_VERSION` and a migration.
"""

import os
import re
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from leaderboard.results import Row, Run, RunDescription
from protocols.patients import Labelled, Patients
from protocols.streams import Measures

FORMAT_VERSION = 2


def shareable(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings with only the last part of a file's path, which could name a user or a site."""

    def is_path(value: Any) -> bool:
        rooted = isinstance(value, str) and re.match(r"(~|\.\.?|[A-Za-z]:)?[/\\].", value)
        return bool(rooted) or (isinstance(value, str) and os.path.lexists(value))

    return {k: PureWindowsPath(v).name or v if is_path(v) else v for k, v in settings.items()}


class RowRecord(Row):
    """A row, with what decides whether its fits are current."""

    code: str = ""  # a fingerprint of all the code that the method runs
    user_code: str = ""  # of the user's part alone, which a saved model must still meet
    key: str = ""  # changes whenever the row's results would
    withheld: tuple[str, ...] = ()  # the cohort's inputs that it does without
    generation: int = 0  # how often the same settings and code have been fitted anew
    dependencies: str = ""  # names the list of the user's files that its fits read


class RunRecord(RunDescription):
    """run.json: every row that the folder has, finished or not."""

    format_version: int = FORMAT_VERSION
    chosen_reference: str | None = None  # the user's, which later runs keep
    rows: dict[str, RowRecord] = {}  # in registry order

    def view(self, names: Iterable[str], **changes: Any) -> Run:
        """What a report of these rows shows."""
        rows = {name: self.rows[name].model_dump() for name in names}
        return Run.model_validate(dict(self) | {"rows": rows} | changes)


class Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")


class PartRecord(Record):
    """One method's predictions for the validation or the test patients of a fold."""

    patients: list[str] = []
    labels: list[int] = []
    proba: list[list[float]] = []
    weights: list[float] = []  # empty where nobody is censored
    times: list[float] = []  # with `events`, in a forecast that keeps censored patients
    events: list[bool] = []

    @classmethod
    def of(cls, data: Labelled, proba: np.ndarray) -> "PartRecord":
        part = cls(
            patients=data.patients.ids.tolist(), labels=data.labels.tolist(), proba=proba.tolist()
        )
        if data.follow_up:
            part.times, part.events = data.follow_up.time.tolist(), data.follow_up.event.tolist()
        part.weights = [] if data.weights is None else data.weights.tolist()
        return part


class Trial(Record):
    """`curve` is what the pruner saw: minus the best validation loss so far, at each report."""

    number: int
    state: Literal["COMPLETE", "PRUNED", "FAIL"]
    params: dict[str, Any]
    value: float | None = None
    curve: list[float] = []
    seconds: float = 0


class UnitRecord(Record):
    """One finished unit of work. `curve` holds (step, metric, value)."""

    repeat: int
    fold: int
    validation: PartRecord
    test: PartRecord
    finished_ms: int
    fit_seconds: float = float("nan")
    device: str = ""
    settings: dict[str, Any] = {}
    curve: list[tuple[int, str, float]] = []
    trials: list[Trial] = []
    space: dict[str, str] = {}  # Optuna's distributions, as JSON
    choices: dict[str, str] = {}  # what the method itself chose
    files: dict[str, str | None] = {}  # the digest of each other file in the unit's folder


class Schema(Record):
    """The inputs that a run's models expect."""

    cohort_classes: tuple[str, ...]
    scales: tuple[str, ...]
    static: tuple[str, ...]
    levels: dict[str, tuple[str, ...]]
    measures: dict[str, tuple[str, ...]]
    volumes: dict[str, tuple[int, ...]]

    @classmethod
    def of(cls, patients: Patients, cohort_classes: tuple[str, ...]) -> "Schema":
        streams = patients.streams.items()
        return cls(
            cohort_classes=cohort_classes,
            scales=patients.scales.names,
            static=patients.static.names,
            levels=dict(patients.static.levels),
            measures={name: s.names for name, s in streams if isinstance(s, Measures)},
            volumes={name: s.shape for name, s in streams if not isinstance(s, Measures)},
        )


class Spread(Record):
    """A numeric input's values. `usual` is their 1st and 99th percentile."""

    extremes: tuple[float, float]
    usual: tuple[float, float]
    distinct: int

    @classmethod
    def of(cls, values: np.ndarray) -> "Spread":
        least, low, high, most = np.percentile(values, [0, 1, 99, 100])
        return cls(extremes=(least, most), usual=(low, high), distinct=len(np.unique(values)))


class Roster(Record):
    """A run's patients, as columns: their folds, the traits for subgroups, and `baselines`, a
    fingerprint of each one's first visit."""

    inputs: Schema
    spreads: dict[str, Spread]
    folds: dict[str, list[Any]]
    traits: dict[str, list[Any]]
    baselines: dict[str, str]
    histories: dict[str, float] = {}  # see `protocols.duplicates.chance_matches`
    scans: list[str] = []  # see `bench.imaging.copies.scan_digests`
    characteristics: dict[str, list[Any]] = {}  # the cells of Table I

    def fold_table(self) -> pd.DataFrame:
        """folds.csv. Format 1 stored no weights, since nobody was censored."""
        return pd.DataFrame(self.folds | {"weight": self.folds.get("weight", 1.0)})
