"""Who enrols, and how their impairment unfolds.

Impairment is one latent variable: below 1 a person is cognitively normal, from 1 they have MCI and
from 2 dementia.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from bench.datasets.adni.columns import CATEGORIES

CN, MCI, DEM = range(3)
_SHARES = {
    "PTGENDER": (0.53, 0.47),
    "PTETHCAT": (0.045, 0.95, 0.005),
    "PTRACCAT": (0.003, 0.024, 0.001, 0.07, 0.885, 0.013, 0.004),
    "PTMARRY": (0.75, 0.11, 0.095, 0.04, 0.005, 0),
}


def enrol(count: int, stages: tuple[float, ...], rng: np.random.Generator) -> pd.DataFrame:
    """One row a person. `stages` are the shares who enter as CN, MCI and DEM."""
    stage = rng.choice(3, count, p=stages)
    age = rng.normal(np.array([72.5, 73, 75])[stage], 7).clip(55, 91)
    apoe4 = rng.binomial(2, np.array([0.16, 0.30, 0.42])[stage])
    amyloid = rng.random(count) < expit(
        np.array([-1.2, -0.4, 1.0])[stage] + 1.4 * apoe4 + 0.04 * (age - 73)
    )
    # Amyloid speeds decline, the more so once there are symptoms. The others mostly stay stable.
    decline = np.array([0.09, 0.20, 0.30])[stage] * rng.lognormal(0, 0.55, count)
    start = rng.normal(np.array([0.45, 1.35, 2.3])[stage] + 0.1 * amyloid, 0.22)
    people = {
        "age": age,
        "APOE4": apoe4,
        "PTEDUCAT": rng.normal(np.array([16.6, 16.1, 15.4])[stage], 2.7).round().clip(6, 20),
        "start": start.clip(stage + 0.05, stage + 0.95),
        "rate": amyloid * decline + rng.normal(0.015, 0.04, count),
    }
    for name, shares in _SHARES.items():
        people[name] = rng.choice(list(CATEGORIES[name]), count, p=shares)
    return pd.DataFrame(people)


def impairment(visits: pd.DataFrame, years_ahead: float = 0) -> np.ndarray:
    """Latent impairment at each visit, or some years after it. Decline accelerates."""
    years = visits["years"] + years_ahead
    return (visits["start"] + visits["rate"] * years * (1 + 0.04 * years)).clip(0, 4).to_numpy()


def diagnose(visits: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """Impairment plus rater error. The baseline is exact, and dementia seldom reverts."""
    judged = impairment(visits) + (visits["scheduled"] > 0) * rng.normal(0, 0.13, len(visits))
    stage = np.floor(judged).clip(CN, DEM)
    was_demented = stage.groupby(visits["person"]).cummax() == DEM
    return stage.mask(was_demented & (judged > 1.75), DEM)


def unrelated_diagnoses(visits: pd.DataFrame, final: np.ndarray, converts: np.ndarray) -> pd.Series:
    """Diagnoses whose staging and conversion labels tell nothing about any visit's timing.

    Each person keeps their `final` stage throughout, so the last diagnosis is the same however long
    they stay. The exception gives conversion its converters: some whose final stage is dementia,
    and who are seen at month 36, have MCI until then. Everyone still enrolled attends that visit,
    so converters and stable patients are censored alike.
    """
    stage = pd.Series(final[visits["person"]], visits.index, float)
    reaches = visits.groupby("person")["scheduled"].transform("max") >= 36
    waiting = reaches & converts[visits["person"]] & (visits["scheduled"] < 36)
    return stage.mask((stage == DEM) & waiting, MCI)
