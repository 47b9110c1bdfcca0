"""Who converts to dementia, decided on each patient's full history."""

from dataclasses import dataclass

import numpy as np

from protocols.cohort import UNDIAGNOSED, Cohort
from protocols.errors import InputError
from protocols.protocol import Conversion
from protocols.schedule import clock

CLASSES: tuple[str, ...] = ("stable", "converter")


@dataclass(frozen=True)
class Outcomes:
    """Masks over patients. Whoever is neither a converter nor stable is censored."""

    eligible: np.ndarray
    early: np.ndarray
    converter: np.ndarray
    stable: np.ndarray


def find_outcomes(cohort: Cohort, rule: Conversion) -> Outcomes:
    patients, month = cohort.patients, clock(cohort)
    baseline, event = (_stage(cohort, name) for name in (rule.baseline, rule.event))
    if baseline >= event:
        raise InputError(
            f"conversion.event {rule.event!r} must be a later stage than conversion.baseline "
            f"{rule.baseline!r}; the classes are, mildest first, {', '.join(cohort.classes)}."
        )
    demented = cohort.diagnoses >= event
    free = (cohort.diagnoses != UNDIAGNOSED) & ~demented

    # A late landmark visit extends the input window, past any unscheduled visit before it.
    inputs = month <= rule.landmark
    last_input = np.maximum.reduceat(np.where(inputs, patients.months, -np.inf), patients.first)
    in_window = inputs | (patients.months <= last_input[patients.owner])

    converter = patients.count(demented & (month <= rule.horizon)) > 0
    return Outcomes(
        eligible=cohort.diagnoses[patients.first] == baseline,
        early=patients.count(demented & in_window) > 0,
        converter=converter,
        stable=~converter & (patients.count(free & (month >= rule.horizon)) > 0),
    )


def _stage(cohort: Cohort, name: str) -> int:
    if name not in cohort.classes:
        raise InputError(
            f"The protocol's conversion rule names {name!r}, but the cohort's classes are "
            f"{', '.join(cohort.classes)}. Set conversion.baseline and conversion.event to these."
        )
    return cohort.classes.index(name)
