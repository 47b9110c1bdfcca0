from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from methods.vectors.base import Vector
from methods.vectors.minimal import SCHEDULE_WIDTH, schedule
from methods.vectors.scaling import Scaler, StaticEncoder
from methods.vectors.scans import ScanSummary
from protocols.patients import Patients

# Added to the sum of squared times, in years. It halves the slope between two visits a year apart,
# so that noise between close visits does not pass for a steep decline.
SLOPE_SHRINKAGE = 0.5


class Summary(NamedTuple):
    """Statistics (patients, series), NaN where nothing was measured. Times are in years."""

    last: np.ndarray
    first: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    mean: np.ndarray
    change: np.ndarray
    slope: np.ndarray
    trend: np.ndarray  # the fitted line at the patient's last visit
    since_last: np.ndarray  # up to that visit, as the next two
    since_lowest: np.ndarray
    since_highest: np.ndarray


class Column(NamedTuple):
    """Where a column comes from: `series` counts within the `source`."""

    source: str  # scales, mri, pet, schedule or static
    series: int
    statistic: str  # a field of `Summary`, or the source again


@dataclass(frozen=True)
class HistoryVector(Vector):
    """`summarise` of every scale and imaging number, then the schedule and static columns."""

    mri: ScanSummary
    pet: ScanSummary
    scaler: Scaler
    static: StaticEncoder

    @classmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self:
        mri, pet = (ScanSummary.fit(s, patients, cache) for s in (patients.mri, patients.pet))
        scaler = Scaler.fit(_history(patients, mri, pet, cache))
        return cls(mri, pet, scaler, StaticEncoder.fit(patients.static))

    def __call__(self, patients: Patients, cache: Path | None = None) -> np.ndarray:
        history = _history(patients, self.mri, self.pet, cache)
        return np.hstack([self.scaler(history), self.static(patients.static)])

    def columns(self) -> list[Column]:
        series = (self.scaler.width - SCHEDULE_WIDTH) // len(Summary._fields)
        imaging = {"mri": self.mri.width, "pet": self.pet.width}
        measured = {"scales": series - sum(imaging.values())} | imaging
        others = {"schedule": SCHEDULE_WIDTH, "static": self.static.width}
        return [
            Column(source, number, statistic)
            for statistic in Summary._fields
            for source, width in measured.items()
            for number in range(width)
        ] + [Column(source, n, source) for source, width in others.items() for n in range(width)]


def summarise(patients: Patients, values: np.ndarray) -> Summary:
    """`values` is (visits, series), with NaN where missing."""
    owner, starts = patients.owner, patients.first
    seen = ~np.isnan(values)
    before_end = (patients.months[patients.last][owner] - patients.months) / 12
    ago = np.where(seen, before_end[:, None], np.nan)
    count = np.add.reduceat(seen, starts, dtype=float)
    count[count == 0] = np.nan

    def total(terms: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.where(seen, terms, 0), starts)

    def time_since(visits: np.ndarray) -> np.ndarray:
        return np.fmin.reduceat(np.where(visits, ago, np.nan), starts)

    earliest = ago == np.fmax.reduceat(ago, starts)[owner]
    first = np.fmax.reduceat(np.where(earliest, values, np.nan), starts)
    last = patients.carry_forward(values)[patients.last]
    lowest, highest = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    mean, mean_ago = total(values) / count, total(ago) / count
    time = mean_ago[owner] - ago
    # From the first value and not the mean, whose rounding would give a flat series a slope.
    slope = total(time * (values - first[owner])) / (total(time**2) + SLOPE_SHRINKAGE)
    slope[np.isnan(count)] = np.nan
    return Summary(
        last=last,
        first=first,
        lowest=lowest,
        highest=highest,
        mean=mean,
        change=last - first,
        slope=slope,
        trend=mean + slope * mean_ago,
        since_last=time_since(seen),
        since_lowest=time_since(values == lowest[owner]),
        since_highest=time_since(values == highest[owner]),
    )


def _history(
    patients: Patients, mri: ScanSummary, pet: ScanSummary, cache: Path | None
) -> np.ndarray:
    imaging = mri(patients.mri, patients, cache), pet(patients.pet, patients, cache)
    statistics = summarise(patients, np.hstack([patients.scales.values, *imaging]))
    return np.hstack([*statistics, schedule(patients)])
