import numpy as np
import pytest
import torch

from methods.contract import Context
from methods.families.at_attn import METHODS, ATAttn, Symmetric
from methods.families.at_attn.attention import TimeBias
from methods.neural.batch import Sizes
from methods.planted import planted
from tests.methods.at_attn.equations import Equations, awkward, each_patient
from tests.methods.neural.helpers import untrained, whole_batch

DATA = planted(("scales", "mri"), patients=16, classes=3, missing=0.3)
PATIENTS = awkward(DATA.patients)


def by_the_equations(method):
    equations = Equations(method.model.network, method.settings)
    return equations, [equations.at_attn(*p) for p in each_patient(whole_batch(method, PATIENTS))]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_the_network_computes_the_papers_equations(method):
    made = untrained(method, DATA)
    expected = [proba for proba, *_ in by_the_equations(made)[1]]
    np.testing.assert_allclose(made.predict_proba(PATIENTS), expected, atol=1e-5)


def test_explanations_are_the_attention_and_pooling_weights():
    method = untrained(ATAttn, DATA)
    arrays, (equations, patients) = method.explain(PATIENTS), by_the_equations(method)
    longest = PATIENTS.counts.max()
    for i, (count, (_, attention, fused)) in enumerate(zip(PATIENTS.counts, patients, strict=True)):
        rows, weights = np.full((longest, longest), np.nan), np.full(longest, np.nan)
        for visit, row in attention.items():
            rows[visit, :count] = row
        weights[:count] = 0
        if fused:
            weights[list(fused)] = equations.pooling_weights("pools.fused_mri", fused)
        np.testing.assert_allclose(arrays["cross_attention"][i], rows, atol=1e-5)
        np.testing.assert_allclose(arrays["mri_weights"][i], weights, atol=1e-5)
    months = arrays["months"]
    np.testing.assert_allclose(months[~np.isnan(months)], PATIENTS.months, rtol=1e-6)


def test_the_paper_preset_is_the_papers():
    settings = ATAttn.preset("paper")
    network = ATAttn(settings, Context()).build(Sizes(classes=3, scales=6, static=7, mri=512))
    assert network.classifier.head[0].in_features == 800
    assert network.refine_mri.attention.time_bias.tau.flatten().tolist() == pytest.approx([3] * 4)
    stated = {"batch_size": 8, "learning_rate": 1e-3, "encoder_learning_rate": 1e-4}
    stated |= {"warmup_epochs": 5, "schedule": "cosine", "patience": 20, "stop_on": "macro_f1"}
    assert stated.items() <= settings.items()


def test_the_penalty_is_minus_e_at_a_distance_of_tau():
    bias = TimeBias(1, tau_years=2.0, learn=True, decay=False)(torch.tensor([[0.0, 2.0]]))
    assert bias.flatten().tolist() == pytest.approx([-1, -np.e, -np.e, -1])


@pytest.mark.parametrize("shape", ["long-gaps", "one-visit", "no-scan"])
@pytest.mark.parametrize("tau_years", [0.01, 3.0])
def test_gradients_stay_finite(shape, tau_years):
    method = untrained(Symmetric, DATA, tau_years=tau_years)
    data, network = planted(patients=16, classes=3, shape=shape), method.model.network.train()
    batch = whole_batch(method, awkward(data.patients))
    method.losses(network, batch, torch.tensor(data.labels))["loss"].backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
