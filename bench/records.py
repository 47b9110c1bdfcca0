"""What workers are told, and the JSON records of a run folder.

Changing a `Record` needs a new format version and a migration.
"""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from protocols.patients import Labelled, Patients
from protocols.streams import Measures

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Recipe:
    """How to make the row `name`. Tuning leaves the `pinned` settings alone, and `study` keys its
    trials, whatever their number."""

    name: str
    locator: str
    code: str
    uses_torch: bool
    settings: dict[str, Any]
    pinned: tuple[str, ...] = ()
    trials: int = 0
    study: str = ""


def shareable(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings with only the last part of any path, which could name a user or a site."""
    return {k: PurePath(v).name if isinstance(v, str) else v for k, v in settings.items()}


class Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")


class Predictions(Record):
    patients: list[str] = []
    labels: list[int] = []
    proba: list[list[float]] = []

    @classmethod
    def of(cls, data: Labelled, proba: np.ndarray) -> "Predictions":
        return cls(
            patients=data.patients.ids.tolist(), labels=data.labels.tolist(), proba=proba.tolist()
        )


class Trial(Record):
    """`curve` is what the pruner saw: minus the best validation loss so far, at each report."""

    number: int
    state: Literal["COMPLETE", "PRUNED", "FAIL"]
    params: dict[str, Any]
    value: float | None = None
    curve: list[float] = []
    seconds: float = 0


class Result(Record):
    """One finished unit of work. `curve` holds (step, metric, value)."""

    repeat: int
    fold: int
    validation: Predictions
    test: Predictions
    finished_ms: int
    fit_seconds: float = float("nan")
    device: str = ""
    settings: dict[str, Any] = {}
    curve: list[tuple[int, str, float]] = []
    trials: list[Trial] = []
    space: dict[str, str] = {}  # Optuna's distributions, as JSON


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
