"""Which visits a protocol uses, and in which slots."""

from dataclasses import replace

import numpy as np

from protocols.cohort import UNDIAGNOSED, Cohort
from protocols.protocol import Protocol


def clock(cohort: Cohort) -> np.ndarray:
    """Each visit's month: that of its code where it has one, else the real one."""
    return np.where(np.isnan(cohort.scheduled), cohort.patients.months, cohort.scheduled)


def attended(cohort: Cohort) -> np.ndarray:
    """Visits with a diagnosis or a measurement. ADNI also lists telephone calls."""
    patients = cohort.patients
    evidence = [cohort.diagnoses != UNDIAGNOSED, ~np.isnan(patients.scales.values).all(axis=1)]
    return np.any(evidence + [stream.available for stream in patients.streams.values()], axis=0)


def on_grid(cohort: Cohort, protocol: Protocol, coded: bool) -> Cohort:
    """The visits that have a slot. Without a grid, the k-th visit is slot k.

    In a `coded` cohort the code gives the slot. In any other, a visit takes the nearest grid month
    within the tolerance. Within a slot, a diagnosed visit wins, and then the closest in time.
    """
    patients = cohort.patients
    if protocol.grid is None:
        return replace(cohort, patients=replace(patients, slots=patients.order))
    grid = np.array(protocol.grid)
    month = np.nan_to_num(cohort.scheduled, nan=np.inf) if coded else patients.months
    slots = np.abs(month[:, None] - grid).argmin(axis=1)
    candidates = np.flatnonzero(
        np.abs(month - grid[slots]) <= (0 if coded else protocol.grid_tolerance)
    )
    distance = np.abs(patients.months - grid[slots])[candidates]
    best_first = candidates[np.lexsort((distance, cohort.diagnoses[candidates] == UNDIAGNOSED))]
    _, winners = np.unique((patients.owner * len(grid) + slots)[best_first], return_index=True)
    kept = np.isin(np.arange(len(slots)), best_first[winners])
    return replace(cohort, patients=replace(patients, slots=slots)).keep_visits(kept)


def is_coded(cohort: Cohort) -> bool:
    return not np.isnan(cohort.scheduled).all()
