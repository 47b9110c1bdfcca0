"""Telling when a new cohort's numbers are in other units or codes than a run was trained on."""

from collections.abc import Iterator

import numpy as np

from bench.records import Spread
from protocols.errors import InputError
from protocols.patients import Patients
from protocols.streams import Columns, Measures

# Fewer patients than this may all be extreme, so they are held against the whole training range.
FEW_PATIENTS = 20
# Of a column with two codes. A shift by one, as from 0/1 to 1/2, moves far more.
MOST_OTHER_CODES = 0.2


def spreads(patients: Patients) -> dict[str, Spread]:
    return {name: Spread.of(values) for name, values, _ in _numbers(patients)}


def refuse_other_units(patients: Patients, trained: dict[str, Spread]) -> None:
    faults = [
        f"{name} {fault}"
        for name, values, people in _numbers(patients)
        if name in trained and (fault := _fault(values, people, trained[name]))
    ]
    if faults:
        raise InputError(
            f"The new data seems to use other units or codes: {'; '.join(faults)}. Convert it. "
            "If these patients really differ that much, add --same-units."
        )


def _fault(values: np.ndarray, people: int, trained: Spread) -> str | None:
    low, high = trained.extremes
    if trained.distinct == 2:
        others = values[(values != low) & (values != high)]
        if len(others) > MOST_OTHER_CODES * len(values):
            return f"was {low:g} or {high:g} in training, but holds {others[0]:g}"
    elif trained.distinct > 2:
        low, high = trained.extremes if people < FEW_PATIENTS else trained.usual
        median = np.median(values)
        # A range that includes zero also includes its own values scaled down.
        shrunk = people >= FEW_PATIENTS and 0 < np.abs(values).max() < max(-low, high) / 50
        if shrunk or not low - abs(low) / 2 <= median <= high + abs(high):
            return f"ran from {low:g} to {high:g} in training, but has a median of {median:g}"
    return None


def _numbers(patients: Patients) -> Iterator[tuple[str, np.ndarray, int]]:
    """Each numeric input that has values: its name, those values, and how many people give them."""
    tables = [(patients.static, np.arange(len(patients))), (patients.scales, patients.owner)]
    tables += [
        (Columns(s.names, s.values[s.available]), patients.owner[s.available])
        for s in patients.streams.values()
        if isinstance(s, Measures)
    ]
    for table, owners in tables:
        for name, values in zip(table.names, table.values.T, strict=True):
            if name not in table.levels and (known := ~np.isnan(values)).any():
                yield name, values[known], len(np.unique(owners[known]))
