"""The vectors of the controls."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from methods.contract import STREAMS
from methods.vectors.base import Vector
from methods.vectors.scaling import Scaler, StaticEncoder
from protocols.patients import Patients

SCHEDULE_WIDTH = 10


@dataclass(frozen=True)
class LastVisitVector(Vector):
    """The latest value of each scale, then static columns."""

    scaler: Scaler
    static: StaticEncoder

    @classmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self:
        return cls(Scaler.fit(_latest(patients)), StaticEncoder.fit(patients.static))

    def __call__(self, patients: Patients, cache: Path | None = None) -> np.ndarray:
        return np.hstack([self.scaler(_latest(patients)), self.static(patients.static)])


@dataclass(frozen=True)
class ScheduleVector(Vector):
    """When a patient came and was scanned, and nothing that was measured."""

    scaler: Scaler

    @classmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self:
        return cls(Scaler.fit(schedule(patients)))

    def __call__(self, patients: Patients, cache: Path | None = None) -> np.ndarray:
        return self.scaler(schedule(patients))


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
