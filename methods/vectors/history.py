"""The history summary: statistics of each input over a patient's visits."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from methods.contract import STREAMS
from methods.vectors.base import Vector
from methods.vectors.minimal import SCHEDULE_WIDTH, schedule
from methods.vectors.scaling import Scaler, StaticEncoder
from methods.vectors.scans import VOLUME_NUMBERS, ScanSummary
from protocols.patients import Patients
from protocols.streams import Measures

# Added to the sum of squared times, in years. It halves the slope between two visits a year apart,
# so that noise between close visits does not pass for a steep decline.
SLOPE_SHRINKAGE = 0.5


class SeriesStatistics(NamedTuple):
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
    statistic: str  # a field of `SeriesStatistics`, or the source again


@dataclass(frozen=True)
class HistoryVector(Vector):
    """Statistics of each scale and imaging number over time, the schedule, and static columns."""

    mri: ScanSummary
    pet: ScanSummary
    scaler: Scaler
    static: StaticEncoder

    @classmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self:
        scans = {
            name: ScanSummary.fit(patients.streams.get(name), patients, cache) for name in STREAMS
        }
        scaler = Scaler.fit(_history(patients, scans, cache))
        return cls(**scans, scaler=scaler, static=StaticEncoder.fit(patients.static))

    @property
    def scans(self) -> dict[str, ScanSummary]:
        return {"mri": self.mri, "pet": self.pet}

    def __call__(
        self, patients: Patients, cache: Path | None = None, impute: bool = True
    ) -> np.ndarray:
        history = _history(patients, self.scans, cache)
        return np.hstack([self.scaler(history, impute), self.static(patients.static, impute)])

    def columns(self) -> list[Column]:
        series = (self.scaler.width - SCHEDULE_WIDTH) // len(SeriesStatistics._fields)
        imaging = {name: scan.width for name, scan in self.scans.items()}
        measured = {"scales": series - sum(imaging.values())} | imaging
        others = {"schedule": SCHEDULE_WIDTH, "static": self.static.width}
        return [
            Column(source, number, statistic)
            for statistic in SeriesStatistics._fields
            for source, width in measured.items()
            for number in range(width)
        ] + [Column(source, n, source) for source, width in others.items() for n in range(width)]

    def latest_values(self, patients: Patients) -> list[tuple[str, list[int]]]:
        """Each input's name, and the columns of its latest value: several for a categorical one."""
        names = {"scales": patients.scales.names}
        names["static"] = tuple(patients.static.names[i] for i in self.static.origins)
        for name, stream in patients.streams.items():
            numbers = stream.names if isinstance(stream, Measures) else VOLUME_NUMBERS
            names[name] = tuple(f"{name.upper()} {number}" for number in numbers)
        found = defaultdict(list)
        for position, (source, series, statistic) in enumerate(self.columns()):
            if statistic in ("last", "static"):
                found[source, names[source][series]].append(position)
        return [(name, columns) for (_, name), columns in found.items()]


def summarise(patients: Patients, values: np.ndarray) -> SeriesStatistics:
    """Summarise each patient's series. `values` is (visits, series), with NaN where missing."""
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
    return SeriesStatistics(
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


def _history(patients: Patients, scans: dict[str, ScanSummary], cache: Path | None) -> np.ndarray:
    imaging = [scan(patients.streams.get(name), patients, cache) for name, scan in scans.items()]
    statistics = summarise(patients, np.hstack([patients.scales.values, *imaging]))
    return np.hstack([*statistics, schedule(patients)])
