from dataclasses import replace

import numpy as np
import pytest
from statsmodels.regression.mixed_linear_model import MixedLM

from methods.planted import planted
from methods.vectors.mixed import MixedEffectsVector, MixedModels
from protocols.streams import Columns


def with_scale(patients, values):
    return replace(patients, scales=Columns(("score",), values[:, None]))


def test_training_and_new_patients_get_statsmodels_estimates():
    patients, rng = planted(patients=120).patients, np.random.default_rng(0)
    design = np.column_stack([np.ones(len(patients.months)), patients.months / 12])
    lines = rng.multivariate_normal([27, -1], [[4, 0.5], [0.5, 0.6]], len(patients))
    values = (design * lines[patients.owner]).sum(axis=1) + rng.normal(size=len(design))
    values[(rng.random(len(values)) < 0.2) & (patients.order > 0)] = np.nan
    patients = with_scale(patients, values)
    models = MixedModels.fit(patients.take(np.arange(100)))
    found = models(patients) / models.scaler.gain

    used = ~np.isnan(values) & (patients.owner < 100)
    oracle = MixedLM(values[used], design[used], patients.owner[used], design[used]).fit(reml=False)
    np.testing.assert_allclose(models.covariances[0], oracle.cov_re / oracle.scale, rtol=0.01)
    np.testing.assert_allclose(found[:100], list(oracle.random_effects.values()), atol=0.005)
    own = ~np.isnan(values) & (patients.owner == 110)
    marginal = design[own] @ oracle.cov_re @ design[own].T + oracle.scale * np.eye(own.sum())
    residuals = np.linalg.solve(marginal, values[own] - design[own] @ oracle.fe_params)
    np.testing.assert_allclose(found[110], oracle.cov_re @ design[own].T @ residuals, atol=0.005)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", ["irregular", "one-visit", "long-gaps"])
def test_a_scale_without_noise_keeps_its_signal_and_one_without_values_is_zero(shape):
    patients = planted(patients=60, shape=shape).patients
    level = np.random.default_rng(0).normal(size=60)
    steady = with_scale(patients, level[patients.owner])
    assert np.corrcoef(MixedEffectsVector.fit(steady)(steady)[:, 0], level)[0, 1] > 0.999
    for value in (np.nan, 3.0):
        empty = with_scale(patients, np.full(len(patients.months), value))
        assert not MixedEffectsVector.fit(empty)(steady)[:, :2].any()
