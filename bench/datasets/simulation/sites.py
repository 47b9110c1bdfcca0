"""Sites that differ in whom they enrol, and in how they measure."""

import numpy as np
import pandas as pd

# They are numbered down from 999. ADNI's own end at 941.
MAX_SITES = 50
# The spread between sites, in stages of impairment.
_OFFSETS = {"tests": 0.2, "mri": 0.3, "pet": 0.3}


def site_effects(
    visits: pd.DataFrame, stage: pd.Series, count: int, rng: np.random.Generator
) -> tuple[pd.Series, dict[str, np.ndarray]]:
    """Each visit's site, and what that site adds to the impairment that each instrument shows."""
    final = stage.groupby(visits["person"]).last().to_numpy()
    size, severity = rng.normal(0, 0.5, count), rng.normal(0, 0.7, count)
    preference = size + np.outer(final - final.mean(), severity)
    site = (preference + rng.gumbel(size=preference.shape)).argmax(axis=1)[visits["person"]]
    offsets = {name: rng.normal(0, sd, count)[site] for name, sd in _OFFSETS.items()}
    return pd.Series(999 - site, visits.index), offsets
