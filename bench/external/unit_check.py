"""Detecting a new cohort whose units or codes differ from the training cohort's."""

import numpy as np

from bench.run.ranges import numeric_inputs
from bench.store.records import Spread
from protocols.errors import InputError
from protocols.patients import Patients

# Fewer patients than this may all be extreme, so they are compared with the whole training range.
FEW_PATIENTS = 20
# The share of other values allowed in a binary column. Recoding 0/1 as 1/2 changes far more.
MOST_OTHER_CODES = 0.2


def refuse_other_units(patients: Patients, trained: dict[str, Spread]) -> None:
    faults = [
        f"{name} {fault}"
        for name, values, people in numeric_inputs(patients)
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
