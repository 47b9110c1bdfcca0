"""Test scores and imaging measures, as noisy functions of impairment."""

import numpy as np
import pandas as pd
from scipy.special import expit

from bench.datasets.adni.columns import RAVLT_ITEMS

# The planted one, and the useless one.
BIOMARKERS = ("PTAU", "ABETA40")
# Volume in mm3 at severity 0, its change at severity 1, and the spread between people.
_REGIONS = {
    "Hippocampus": (8250, -4000, 0.04),
    "Entorhinal": (4350, -2400, 0.11),
    "Fusiform": (19300, -6000, 0.09),
    "MidTemp": (21900, -7500, 0.08),
    "WholeBrain": (1_075_000, -150_000, 0.04),
    "Ventricles": (24_000, 36_000, 0.40),
}


class MeasurementNoise:
    """Gaussian draws for each visit, scaled by the simulation's `noise`."""

    def __init__(self, visits: pd.DataFrame, scale: float, rng: np.random.Generator) -> None:
        self._person, self._scale, self.rng = visits["person"].to_numpy(), scale, rng

    def per_person(self, sd: float) -> np.ndarray:
        return self.rng.normal(0, sd * self._scale, self._person.max() + 1)[self._person]

    def per_visit(self, sd: float) -> np.ndarray:
        return self.rng.normal(0, sd * self._scale, len(self._person))

    def missing(self, share: float) -> np.ndarray:
        return self.rng.random(len(self._person)) < share


def cognitive_tests(
    visits: pd.DataFrame, impairment: np.ndarray, noise: MeasurementNoise
) -> pd.DataFrame:
    """ADAS totals and RAVLT items. Reserve makes people of one stage score differently."""
    reserve = 0.025 * (visits["PTEDUCAT"].to_numpy() - 16) + noise.per_person(0.42)
    level = impairment - reserve + noise.per_visit(0.13)
    general = level + noise.per_person(0.2) + noise.per_visit(0.2)
    memory = level + noise.per_person(0.25) + noise.per_visit(0.1)
    memory += 0.012 * (visits["age"].to_numpy() - 73) - 0.2 * (visits["PTGENDER"] == "Female") + 0.1

    # Word recall is a mean of three trials, so totals come in thirds.
    adas11 = (3 * 70 * expit(0.72 * general - 2.8)).round() / 3
    recall = noise.rng.binomial(10, expit(1.25 * memory - 1.55))
    cancellation = noise.rng.binomial(5, expit(0.9 * general - 3))
    adas = pd.DataFrame({"ADAS11": adas11, "ADAS13": adas11 + recall + cancellation}).round(2)

    # The log odds of recalling a word at impairment 0, and their fall per stage.
    curves = [(-0.4, 0.33), (0.5, 0.5), (1.05, 0.66), (1.4, 0.77), (1.7, 0.88), (0.95, 1.5)]
    items = pd.DataFrame(
        {
            name: noise.rng.binomial(15, expit(healthy - fall * memory))
            for name, (healthy, fall) in zip(RAVLT_ITEMS, curves, strict=True)
        }
    )
    tests = [t.where(visits["clinic"] & ~noise.missing(0.015), axis=0) for t in (adas, items)]
    tests[0]["ADAS13"] = tests[0]["ADAS13"].mask(noise.missing(0.01))
    return pd.concat(tests, axis=1)


def severity(visits: pd.DataFrame, impairment: np.ndarray, noise: MeasurementNoise) -> np.ndarray:
    """Severity on a scan, from 0 to about 1: the disease, age and a random effect of the person."""
    ageing = 0.006 * (visits["age"] + visits["years"] - 73).to_numpy()
    return (0.1 + 0.19 * impairment + ageing + noise.per_person(0.14)).clip(0, 1.25)


def freesurfer(visits: pd.DataFrame, atrophy: np.ndarray, noise: MeasurementNoise) -> pd.DataFrame:
    head = np.where(visits["PTGENDER"] == "Male", 1.06, 0.93) * np.exp(noise.per_person(0.07))
    volumes = {"ICV": (1_520_000 * head * np.exp(noise.per_visit(0.01))).clip(0.9e6, 2.5e6)}
    for name, (healthy, change, spread) in _REGIONS.items():
        own = np.exp(noise.per_person(spread) + noise.per_visit(0.02))
        volumes[name] = (healthy + change * atrophy) * head**0.7 * own
    volumes["WholeBrain"] = np.maximum(volumes["WholeBrain"], 2 * volumes["Hippocampus"])
    frame = pd.DataFrame(volumes).round().where(visits["mri"], axis=0)
    frame.loc[noise.missing(0.05), ["Entorhinal", "Fusiform", "MidTemp"]] = np.nan
    return frame


def csf(
    visits: pd.DataFrame, later_impairment: np.ndarray, noise: MeasurementNoise
) -> pd.DataFrame:
    """p-tau181 and amyloid-beta 40 in pg/mL. Four in five have a puncture, half of them repeats."""
    level = later_impairment + noise.per_person(0.33) + noise.per_visit(0.12)
    ptau = (15 * np.exp(0.38 * level)).clip(8, 120).round(2)
    abeta40 = (17_500 * np.exp(noise.per_person(0.28) + noise.per_visit(0.08))).round()
    consent = noise.rng.random(visits["person"].max() + 1)[visits["person"]]
    month = visits["scheduled"]
    drawn = (month % 24 == 0) & (consent < np.where(month == 0, 0.8, 0.4)) & ~noise.missing(0.02)
    return pd.DataFrame(dict(zip(BIOMARKERS, (ptau, abeta40), strict=True))).where(drawn, axis=0)


def fdg(visits: pd.DataFrame, hypometabolism: np.ndarray, noise: MeasurementNoise) -> pd.Series:
    uptake = (1.42 - 0.52 * hypometabolism) * np.exp(noise.per_person(0.04) + noise.per_visit(0.03))
    return pd.Series(uptake).round(4).where(visits["pet"])
