"""Who converts to dementia, decided on each patient's full history."""

from dataclasses import dataclass

import numpy as np

from protocols.censoring import FollowUp
from protocols.cohort import UNDIAGNOSED, Cohort
from protocols.errors import InputError
from protocols.protocol import Conversion
from protocols.schedule import clock

CLASSES: tuple[str, ...] = ("stable", "converter")


@dataclass(frozen=True)
class Outcomes:
    """Masks over patients, and their follow-up.

    `stable` asks for a dementia-free diagnosis at or after the horizon, as complete cases do.
    """

    eligible: np.ndarray
    early: np.ndarray
    converter: np.ndarray
    stable: np.ndarray
    follow_up: FollowUp


def find_outcomes(cohort: Cohort, rule: Conversion) -> Outcomes:
    patients, month = cohort.patients, clock(cohort)
    baseline, stage = (_stage(cohort, name) for name in (rule.baseline, rule.event))
    if baseline >= stage:
        raise InputError(
            f"conversion.event {rule.event!r} must be a later stage than conversion.baseline "
            f"{rule.baseline!r}; the classes are, mildest first, {', '.join(cohort.classes)}."
        )
    demented = cohort.diagnoses >= stage
    free = (cohort.diagnoses != UNDIAGNOSED) & ~demented

    # A late landmark visit extends the input window, past any unscheduled visit before it.
    inputs = month <= rule.landmark
    last_input = np.maximum.reduceat(np.where(inputs, patients.months, -np.inf), patients.first)
    in_window = inputs | (patients.months <= last_input[patients.owner])

    onset = np.minimum.reduceat(np.where(demented, month, np.inf), patients.first)
    last_free = np.maximum.reduceat(np.where(free, month, 0), patients.first)
    event, converter = np.isfinite(onset), onset <= rule.horizon
    return Outcomes(
        eligible=cohort.diagnoses[patients.first] == baseline,
        early=patients.count(demented & in_window) > 0,
        converter=converter,
        stable=~converter & (patients.count(free & (month >= rule.horizon)) > 0),
        follow_up=FollowUp(np.where(event, onset, last_free), event, rule.landmark, rule.horizon),
    )


def _stage(cohort: Cohort, name: str) -> int:
    if name not in cohort.classes:
        raise InputError(
            f"The protocol's conversion rule names {name!r}, but the cohort's classes are "
            f"{', '.join(cohort.classes)}. Set conversion.baseline and conversion.event to these."
        )
    return cohort.classes.index(name)
