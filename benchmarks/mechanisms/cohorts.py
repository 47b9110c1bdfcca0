"""Cohorts built to need one mechanism. Each has two balanced classes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from methods.planted import CLASSES
from protocols.patients import Labelled, Patients
from protocols.streams import Columns, Measures

Rng = np.random.Generator
# From a generator, each patient's class as a column of -1 and 1, and whether they are for the test.
Design = Callable[[Rng, np.ndarray, bool], Patients]
SIZES = {"train": 400, "validation": 150, "test": 1000}


def draw(design: Design, seed: int) -> list[Labelled]:
    """Training, validation and test patients."""
    rng, parts = np.random.default_rng(seed), []
    for role, size in SIZES.items():
        labels = np.arange(size) % 2
        patients = design(rng, 2.0 * labels[:, None] - 1, role == "test")
        ids = np.array([f"{role}-{seed}-{number}" for number in range(size)])
        parts.append(Labelled(replace(patients, ids=ids), labels, CLASSES[2]))
    return parts


def same_time(rng: Rng, sign: np.ndarray, test: bool, gap: float = 48) -> Patients:
    """The class is whether a scan and the scale of the same visit agree. Both average to zero."""
    months = gap * (np.arange(6) + rng.uniform(-0.2, 0.2, (len(sign), 6)) * (np.arange(6) > 0))
    mri = rng.permuted(np.tile([-1.0, 1.0], (len(sign), 3)), axis=1)
    return _patients(rng, months, scales=[_noisy(rng, sign * mri, 1.5)], mri=[mri])


def same_time_close(rng: Rng, sign: np.ndarray, test: bool) -> Patients:
    """The same with visits 4 months apart, which a tau of 3 years cannot tell apart."""
    return same_time(rng, sign, test, gap=4)


def flagged_visits(rng: Rng, sign: np.ndarray, test: bool) -> Patients:
    """As `same_time`, but half of the scales are pure noise, and only the scan says which."""
    patients = same_time(rng, sign, test)
    assert isinstance(patients.mri, Measures)
    months, mri, scale = (
        values.reshape(len(sign), -1)
        for values in (patients.months, patients.mri.values, patients.scales.values)
    )
    flagged = rng.random(months.shape) < 0.5
    scale = np.where(flagged, rng.normal(0, scale.std(), scale.shape), scale)
    return _patients(rng, months, scales=[scale], mri=[mri, flagged])


def rate(rng: Rng, sign: np.ndarray, test: bool) -> Patients:
    """Everyone has a short and a long gap, and a small and a large drop, each in a random order.

    The class is whether the large drop fell in the short gap.
    """
    short_first = rng.choice([-1, 1], sign.shape) * np.array([1, -1])
    gaps = np.where(short_first > 0, 6, 24) + rng.uniform(-1, 1, short_first.shape)
    drops = np.where(short_first * sign > 0, 3.0, 1.0)
    months, lost = (np.pad(steps.cumsum(1), [(0, 0), (1, 0)]) for steps in (gaps, drops))
    values = _noisy(rng, rng.normal(0, 0.5, sign.shape) - lost, 0.3)
    return _patients(rng, months, scales=[values], mri=[values])


def dated_spike(rng: Rng, sign: np.ndarray, test: bool) -> Patients:
    """One of six visits has a spike, and the class is whether it came before month 48 or after."""
    sides = np.where(np.arange(5) == 0, sign, rng.choice([-1, 1], (len(sign), 5)))
    months = np.pad(48 + sides * rng.uniform(3, 45, sides.shape), [(0, 0), (1, 0)])
    spike = months.argsort(axis=1) == 1
    return _patients(rng, np.sort(months), scales=[_noisy(rng, 4.0 * spike, 1)])


def off_grid(rng: Rng, sign: np.ndarray, test: bool) -> Patients:
    """A measure falls steeply, and the second scan misses month 12 by up to 3 months.

    The class shifts the measure by less than the lateness does, which only the ODE is told.
    """
    late = rng.uniform(-2.9, 2.9, sign.shape)
    values = _noisy(rng, np.hstack([0 * sign, 0.5 * sign - late]), 0.3)
    return _patients(rng, np.hstack([0 * sign, 12 + late]), mri=[values])


def failing_shortcut(rng: Rng, sign: np.ndarray, test: bool) -> Patients:
    """One measure agrees with the class by a wide margin in 85% of patients.

    Another agrees in all of them, mostly by a narrow margin, and is noise in the test patients.
    """
    robust = sign * rng.choice([-1, 1], sign.shape, p=[0.15, 0.85])
    side = rng.choice([-1, 1], sign.shape) if test else sign
    shortcut = side * rng.exponential(size=sign.shape) ** 2
    months = _yearly(sign)
    return _patients(
        rng, months, mri=[_noisy(rng, robust + 0 * months, 0.2), shortcut + 0 * months]
    )


def few_scans(rng: Rng, sign: np.ndarray, test: bool) -> Patients:
    """The class is in the scale, and half of the patients have no scan."""
    months = _yearly(sign)
    mri = _noisy(rng, np.where(rng.random(sign.shape) < 0.5, np.nan, 0 * months), 1)
    return _patients(rng, months, scales=[_noisy(rng, sign + 0 * months, 1.5)], mri=[mri])


def in_scans(rng: Rng, sign: np.ndarray, test: bool) -> Patients:
    """The class is in the scans alone."""
    months = _yearly(sign)
    return _patients(rng, months, mri=[_noisy(rng, sign + 0 * months, 1.5)])


def in_static(rng: Rng, sign: np.ndarray, test: bool) -> Patients:
    """The class is in a static column alone."""
    patients = _patients(rng, _yearly(sign))
    return replace(patients, static=Columns(("age",), _noisy(rng, sign, 1)))


def _yearly(sign: np.ndarray) -> np.ndarray:
    return np.tile([0.0, 12.0, 24.0], (len(sign), 1))


def _noisy(rng: Rng, values: np.ndarray, sd: float) -> np.ndarray:
    return values + rng.normal(0, sd, values.shape)


def _patients(rng: Rng, months: np.ndarray, **given: list[np.ndarray]) -> Patients:
    """From `scales` and `mri` as lists of (patients, visits). One that is not given is noise."""
    count, visits = months.shape
    scales, mri = (
        np.stack(given.get(kind) or [rng.normal(size=months.shape)], -1).reshape(months.size, -1)
        for kind in ("scales", "mri")
    )
    return Patients(
        ids=np.arange(count).astype(str),
        counts=np.full(count, visits),
        months=months.ravel(),
        slots=np.tile(np.arange(visits), count),
        scales=Columns(("scale",), scales),
        static=Columns((), np.empty((count, 0))),
        streams={"mri": Measures(("a", "b")[: mri.shape[1]], mri, ~np.isnan(mri[:, 0]))},
    )
