"""The vectors of the controls."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from methods.contract import STREAMS
from methods.vectors.base import Vector
from methods.vectors.scaling import Scaler, StaticEncoder
from protocols.patients import Patients
from protocols.streams import Measures

SCHEDULE_WIDTH = 10


@dataclass(frozen=True)
class LastVisitVector(Vector):
    """The latest value of each scale, then static columns."""

    sources = ("scales", "static")

    scaler: Scaler
    static: StaticEncoder

    @classmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self:
        return cls(Scaler.fit(_latest(patients)), StaticEncoder.fit(patients.static))

    def __call__(
        self, patients: Patients, cache: Path | None = None, impute: bool = True
    ) -> np.ndarray:
        return np.hstack(
            [self.scaler(_latest(patients), impute), self.static(patients.static, impute)]
        )


@dataclass(frozen=True)
class StaticVector(Vector):
    """The static columns."""

    sources = ("static",)

    static: StaticEncoder

    @classmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self:
        return cls(StaticEncoder.fit(patients.static))

    def __call__(
        self, patients: Patients, cache: Path | None = None, impute: bool = True
    ) -> np.ndarray:
        return self.static(patients.static, impute)


@dataclass(frozen=True)
class ScaledVector(Vector):
    """A function of each patient, standardised."""

    scaler: Scaler

    @staticmethod
    @abstractmethod
    def values(patients: Patients) -> np.ndarray: ...

    @classmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self:
        return cls(Scaler.fit(cls.values(patients)))

    def __call__(
        self, patients: Patients, cache: Path | None = None, impute: bool = True
    ) -> np.ndarray:
        return self.scaler(self.values(patients), impute)


class ScheduleVector(ScaledVector):
    """When a patient came and was scanned, and nothing that was measured."""

    sources = ("schedule", "scan_times")

    @staticmethod
    def values(patients: Patients) -> np.ndarray:
        return schedule(patients)


class BlanksVector(ScaledVector):
    """Which values are missing, and nothing that was measured.

    For each scale and stream: the share of visits at which it is blank, and whether it is blank
    ever, always, at the first visit, at the last, and at the last two. Then the static blanks.
    """

    sources = ("blanks",)

    @staticmethod
    def values(patients: Patients) -> np.ndarray:
        imaging = [_scan_blanks(patients, name) for name in STREAMS]
        blank = np.column_stack([np.isnan(patients.scales.values), *imaging])
        share = np.add.reduceat(blank, patients.first) / patients.counts[:, None]
        last, previous = blank[patients.last], blank[np.maximum(patients.last - 1, patients.first)]
        overall = [share, share > 0, share == 1, blank[patients.first]]
        return np.hstack([*overall, last, last * previous, np.isnan(patients.static.values)])


def schedule(patients: Patients) -> np.ndarray:
    """Visits, follow-up, the mean and the last gap; for MRI and PET, how many and how recent."""
    months, counts = patients.months, patients.counts
    end = months[patients.last]
    previous = months[np.maximum(patients.last - 1, patients.first)]
    mean_gap = (end - months[patients.first]) / np.maximum(counts - 1, 1)
    columns = [counts, end, mean_gap, end - previous]
    for stream in map(patients.streams.get, STREAMS):
        scanned = stream.available if stream else np.zeros(len(months), bool)
        scans = patients.count(scanned)
        latest = np.fmax.reduceat(np.where(scanned, months, np.nan), patients.first)
        columns += [scans, scans > 0, end - latest]
    return np.column_stack(columns)


def _latest(patients: Patients) -> np.ndarray:
    return patients.carry_forward(patients.scales.values)[patients.last]


def _scan_blanks(patients: Patients, name: str) -> np.ndarray:
    """(visits, 2): whether there is no scan, and the share of a scan's measures that are blank."""
    stream = patients.streams.get(name)
    scanned = stream.available if stream else np.zeros(len(patients.months), bool)
    share = np.isnan(stream.values).mean(axis=1) if isinstance(stream, Measures) else 0.0
    return np.column_stack([~scanned, scanned * share])
