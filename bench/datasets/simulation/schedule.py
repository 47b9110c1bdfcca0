"""Who is seen when, and who is scanned."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.datasets.simulation.course import impairment

_MONTHS = (0, 3, 6, 12, 18, 24, 30, 36, 42, 48, 54, 60, 66, 72, 84, 96)


@dataclass(frozen=True)
class Design:
    """A study's plan.

    `follow_up` gives the share of people planned to stay until each month, and `dropout` is a
    yearly rate. `mri` is the chance of a follow-up scan up to month 24 and after it. `pet` is the
    share of people scanned at baseline, and the share also scanned yearly.
    """

    patients: int
    stages: tuple[float, float, float]
    follow_up: dict[int, float]
    dropout: float
    missed: float
    mri: tuple[float, float]
    pet: tuple[float, float]
    never_scanned: float


def plan_visits(
    people: pd.DataFrame, design: Design, informative: bool, rng: np.random.Generator
) -> pd.DataFrame:
    """One row for each visit or call that took place, with its person's columns.

    If dropout is `informative`, the impaired leave sooner.
    """
    count = len(people)
    people = people.assign(
        planned=rng.choice(list(design.follow_up), count, p=list(design.follow_up.values())),
        scanned=rng.permutation(count) >= round(design.never_scanned * count),
        early_scan=rng.random(count) < 0.2,
        seen_at_18=rng.random(count) < 0.25,
        pet_arm=rng.random(count),
    )
    visits = people.rename_axis("person").reset_index()
    visits = visits.merge(pd.DataFrame({"scheduled": _MONTHS}), how="cross")
    month, size = visits["scheduled"], len(visits)
    # Visits run late more often than early, but never past the next one.
    delay = rng.normal(8, 20, size).clip(-35, 50) * (month > 0)
    visits["days"] = (month * 365.25 / 12 + delay).round()
    visits["years"] = visits["days"] / 365.25

    burden = np.exp(0.45 * (impairment(visits) - 1.4)) if informative else 1
    gap = month.diff().clip(lower=0).fillna(0) / 12
    leaves = rng.random(size) < -np.expm1(-design.dropout * burden * gap)
    enrolled = ~leaves.groupby(visits["person"]).cummax() & (month <= visits["planned"])

    yearly = month % 12 == 0
    clinic = yearly | (month == 6) | ((month == 18) & visits["seen_at_18"])
    certain = (month == 0) | ((month == 36) & (not informative))
    attends = certain | (rng.random(size) >= design.missed)
    mri = (month == 0) | (rng.random(size) < np.where(month <= 24, *design.mri))
    pet = (month == 0) | (yearly & (rng.random(size) < 0.95))
    visits = visits.assign(
        clinic=clinic,
        diagnosed=clinic & (certain | (rng.random(size) >= 0.02)),
        mri=visits["scanned"] & ((clinic & mri) | (month == 3)),
        pet=pet & (visits["pet_arm"] < np.where(month == 0, *design.pet)),
    )
    held = enrolled & attends & ((month != 3) | (visits["early_scan"] & visits["scanned"]))
    return visits[held].reset_index(drop=True)
