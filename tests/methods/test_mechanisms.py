"""Ablations start alike, mechanisms can act, and a fit says whether they did."""

import numpy as np
import pytest
import torch

from benchmarks.mechanisms import cohorts
from benchmarks.mechanisms.controls import CONTROLS, NoOde, auc
from methods.contract import Context
from methods.families import at_attn, cascade
from methods.families.at_attn import ATAttn
from methods.neural.batch import Sizes
from methods.planted import planted
from tests.methods.cascade import support
from tests.methods.neural.helpers import Curve, fitted, make, untrained

DATA = planted(("scales", "mri"), patients=40, strength=0.5)
SIZES = Sizes(classes=2, scales=3, static=2, mri=2, pet=2)
VARIANTS = [(m, ATAttn) for m in at_attn.METHODS[1:]]
VARIANTS += [(m, cascade.Cascade) for m in cascade.METHODS if m.ablation_of]


def start(method, seed=0):
    return make(method, Context(seed)).build(SIZES).state_dict()


@pytest.mark.parametrize(("variant", "full"), VARIANTS)
def test_a_variant_starts_from_its_full_models_weights(variant, full):
    ours, theirs = start(variant), start(full)
    resized = [name for name in ours if name in theirs and ours[name].shape != theirs[name].shape]
    assert resized in ([], ["classifier.head.0.weight"])
    shared = ours.keys() & theirs.keys() - {*resized, *["classifier.head.0.bias"] * len(resized)}
    assert len(shared) > 20
    assert all(torch.equal(ours[name], theirs[name]) for name in shared)


def test_layers_and_seeds_start_differently_and_special_starts_survive():
    name, weights = "mri.change_and_time.merge.weight", start(ATAttn)
    assert not torch.equal(weights[name], weights[name.replace("mri", "scales")])
    assert not torch.equal(weights[name], start(ATAttn, seed=1)[name])
    assert not start(cascade.Cascade)["alignment.field.rate.weight"].any()
    assert (start(cascade.Lstm)["lstm.bias_hh_l0"][32:64] == 1).all()
    assert (start(cascade.GruD)["decay.weight"] >= 0).all()


def test_tau_does_not_decay_where_it_has_no_gradient():
    single = planted(patients=40, shape="one-visit")
    method = fitted(ATAttn, single, single, max_epochs=2, weight_decay=1.0)
    assert method.explain(single.patients)["tau_years"] == pytest.approx(3, abs=1e-5)


def test_tau_shrinks_where_only_the_same_visit_informs():
    train, validation, test = cohorts.draw(cohorts.same_time_close, 0)
    method = fitted(ATAttn, train, validation, max_epochs=14, patience=14, batch_size=32)
    arrays = method.explain(test.patients)
    assert arrays["tau_years"].min() < 0.5
    assert abs(arrays["without_learned_tau"] - arrays["probabilities"]).mean() > 0.1


@pytest.mark.parametrize(
    ("name", "term"), [("cascade_net", "counterfactual"), ("cascade_l1_attention", "l1")]
)
def test_beta_gives_its_term_the_stated_share_of_the_gradient(name, term):
    network = support.network(name, penalty_share=0.3)
    losses = network.losses(support.batch([[0, 13.2, 25], [0, 6]]), torch.tensor([0, 2]))
    beta = network.weigh_terms(losses)[f"weight_{term}"]
    sizes = {}
    for part, weight in {"task": 1, "reconstruction": 0.1, term: beta}.items():
        network.zero_grad()
        (weight * losses[part]).backward(retain_graph=True)
        gradients = [p.grad.flatten() for p in network.parameters() if p.grad is not None]
        sizes[part] = torch.cat(gradients).norm().item()
    assert sizes[term] / sum(sizes.values()) == pytest.approx(0.3)


def test_the_curves_show_the_beta_that_trained_and_a_given_beta_stays():
    curves = {None: Curve(), 0.1: Curve()}
    for beta, curve in curves.items():
        fitted(cascade.Cascade, DATA, DATA, Context(report=curve), max_epochs=2, beta=beta)
        penalty = curve.of("weight_counterfactual") * curve.of("train_counterfactual")
        others = curve.of("train_task") + 0.1 * curve.of("train_reconstruction")
        assert curve.of("train_loss") == pytest.approx(others + penalty, rel=1e-5)
    assert (curves[None].of("weight_counterfactual") > 1).all()
    assert (curves[0.1].of("weight_counterfactual") == 0.1).all()
    assert (curves[0.1].of("gradient_share_counterfactual") < 0.01).all()


@pytest.mark.parametrize(
    ("mechanism", "full", "ablation"),
    [
        ("time_bias", ATAttn, at_attn.NoTimeBias),
        ("learned_tau", ATAttn, at_attn.FixedTau),
        ("mri", ATAttn, at_attn.ClinicalOnly),
        ("ode", cascade.Cascade, NoOde),
    ],
)
def test_switching_off_gives_the_ablation_with_the_same_weights(mechanism, full, ablation):
    full, ablation = untrained(full, DATA), untrained(ablation, DATA)
    fresh = ablation.build(ablation.model.sizes)
    learned = full.model.network.state_dict().items()
    kept = {name: v for name, v in learned if "field" not in name and "raw_tau" not in name}
    ablation.model.network.load_state_dict(fresh.state_dict() | kept, strict=False)
    arrays = full.explain(DATA.patients)
    expected = ablation.predict_proba(DATA.patients)
    np.testing.assert_allclose(arrays[f"without_{mechanism}"], expected, atol=1e-5)
    assert not np.allclose(arrays["probabilities"], expected, atol=1e-5)


def test_every_switch_acts_and_none_stays_off():
    method = untrained(ATAttn, DATA)
    before, arrays = method.predict_proba(DATA.patients), method.explain(DATA.patients)
    switched = [values for name, values in arrays.items() if name.startswith("without_")]
    assert len(switched) == 9
    assert not any(np.allclose(values, before, atol=1e-5) for values in switched)
    np.testing.assert_allclose(arrays["probabilities"], before, atol=1e-6)
    np.testing.assert_array_equal(method.predict_proba(DATA.patients), before)


@pytest.mark.parametrize("mechanism", ["Time bias", "Shortcut", "Static branch", "Alignment"])
def test_the_full_model_wins_its_positive_control(mechanism):
    control = CONTROLS[mechanism]
    full, ablated = (
        auc(method, control.design, 0, max_epochs=6) for method in (control.full, control.ablation)
    )
    assert full > ablated + 0.05
