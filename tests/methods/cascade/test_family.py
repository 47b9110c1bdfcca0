from dataclasses import fields, replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from methods.contract import Context
from methods.families.cascade import METHODS
from methods.planted import planted, split
from protocols.errors import InputError
from protocols.metrics import score
from tests.methods.cascade.support import BY_NAME, batch, method, needs_gpu, network
from tests.methods.neural.helpers import Curve

BATCH, LABELS = batch([[0, 13.2, 25], [0, 6]]), torch.tensor([0, 2])
NETWORKS = {name: network(name) for name in BY_NAME}


def fitted(name, data, context=None, **overrides):
    train, validation, test = split(data)
    model = method(name, context, **overrides)
    model.prepare(data.patients)
    model.fit(train, validation)
    return model, test


def auc(model, test):
    return score(test.labels, model.predict_proba(test.patients))["roc_auc"]


@pytest.fixture(scope="module")
def later_signal():
    return planted(("mri", "pet"), patients=400, later_only=True)


def test_the_paper_preset_has_the_papers_values():
    expected = {
        "learning_rate": 1e-4,
        "encoder_learning_rate": 1e-4,
        "weight_decay": 0,
        "schedule": "constant",
        "max_epochs": 100,
        "sigma": 0.15,
        "grid_months": 6,
        "encoder_mode": "end-to-end",
    }
    assert expected.items() <= BY_NAME["cascade_net"].preset("paper").items()


@pytest.mark.parametrize("preset", ["paper", "quick"])
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("cascade_no_alignment", {"alignment": False}),
        ("cascade_no_counterfactual", {"beta": 0}),
        ("cascade_l1_attention", {"penalty": "l1"}),
        ("cascade_net_clinical", {"clinical": True}),
    ],
)
def test_a_variant_is_one_setting_that_tuning_leaves_alone(name, change, preset):
    assert BY_NAME[name].preset(preset) == BY_NAME["cascade_net"].preset(preset) | change
    assert not change.keys() & BY_NAME[name].space.keys()


def test_the_counterfactual_loss_is_zero_only_without_noise():
    """In training mode, where any dropout between the two passes would show."""
    quiet, noisy = (
        network("cascade_net", sigma=s).train().losses(BATCH, LABELS) for s in (0, 0.15)
    )
    assert quiet["counterfactual"] == 0
    assert noisy["counterfactual"] > 0


def test_no_counterfactual_leaves_that_loss_out():
    full, ablated = (
        net.losses(BATCH, LABELS)
        for net in (network("cascade_net", beta=0.1), NETWORKS["cascade_no_counterfactual"])
    )
    assert "counterfactual" not in ablated
    torch.testing.assert_close(ablated["loss"], full["loss"] - 0.1 * full["counterfactual"])


@pytest.mark.parametrize("name", sorted(BY_NAME.keys() - {"baseline_cnn"}))
def test_each_method_sees_what_its_name_says(name):
    def sees(**change):
        return not torch.equal(
            NETWORKS[name](replace(BATCH, **change))[0], NETWORKS[name](BATCH)[0]
        )

    assert sees(months=BATCH.months * 1.05) == (name not in ("lstm", "cascade_no_alignment"))
    assert sees(scales=BATCH.scales + 1) == sees(static=BATCH.static + 1) == ("clinical" in name)
    for visit in torch.eye(3)[:, :, None]:  # the last two are late for their grid points
        assert sees(mri=BATCH.mri + visit)
        assert sees(pet=BATCH.pet + visit)


visits = st.lists(st.tuples(st.floats(0, 240), st.sampled_from("bmp-")), min_size=1, max_size=4)


@settings(max_examples=20)
@given(st.lists(visits.map(sorted), min_size=2, max_size=3))
def test_companions_and_padding_change_nothing(patients):
    together = batch([[m for m, _ in p] for p in patients], [[s for _, s in p] for p in patients])
    alone = {f.name: getattr(together, f.name)[-1:] for f in fields(together)}
    alone = {
        k: v if k in ("static", "features") else v[:, : len(patients[-1])] for k, v in alone.items()
    }
    for net in NETWORKS.values():
        torch.testing.assert_close(net(replace(together, **alone)), net(together)[-1:])


@pytest.mark.parametrize("name", BY_NAME)
@pytest.mark.parametrize("scans", [["--", "-"], ["b-", "-"], ["mp", "p"]])
def test_gradients_stay_finite_with_long_gaps_and_without_scans(name, scans):
    net = network(name).train()
    method(name).losses(net, batch([[0, 240], [0]], scans), LABELS)["loss"].backward()
    assert all(p.grad.isfinite().all() for p in net.parameters() if p.grad is not None)


def test_later_scans_reach_cascade_net_and_not_baseline_cnn(later_signal):
    assert auc(*fitted("cascade_net", later_signal, max_epochs=6)) > 0.95
    assert auc(*fitted("baseline_cnn", later_signal)) == pytest.approx(0.5, abs=0.15)
    assert auc(*fitted("baseline_cnn", planted(("mri",)))) > 0.95


def test_the_paper_preset_stops_early_with_the_model_that_all_epochs_give():
    data = planted(("mri",), patients=40, strength=0.3)
    paper = BY_NAME["cascade_net"].preset("paper") | {"width": 8, "learning_rate": 0.01}
    paper |= {"max_epochs": 26, "batch_size": 20, "ode_steps": 1}
    curves, predictions = (Curve(), Curve()), []
    for curve, change in zip(curves, ({}, {"patience": 100}), strict=True):
        model, test = fitted("cascade_net", data, Context(report=curve), **paper | change)
        predictions.append(model.predict_proba(test.patients))
    assert len(curves[0]) < len(curves[1]) == 26
    np.testing.assert_array_equal(*predictions)


def test_prediction_is_deterministic(later_signal):
    model, test = fitted("cascade_net", later_signal, max_epochs=1, sigma=5.0)
    first, second = (model.predict_proba(test.patients) for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_latents_do_not_collapse():
    """Most of a scan is noise that no ODE can foresee, so only a collapse would zero that loss."""
    data = planted(("mri",), strength=1)
    model, test = fitted("cascade_net", data, max_epochs=12, patience=12, batch_size=16)
    (held_out,) = model.model.each_batch(test.patients)
    latents = model.model.network.encoder(held_out).values.detach()
    variances = torch.linalg.eigvalsh(latents.T.cov())
    assert variances.mean() > 0.3  # of at most 1, as each latent has a mean square of 1
    assert (variances > 0.01 * variances.max()).sum() >= 4  # the scans hold four numbers


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"heads": 3}, "multiple of heads"),
        ({"grid_months": 0.02}, "time unit"),
        ({"penalty": "l2"}, "'counterfactual' or 'l1'"),
        ({"sigma": -1}, "cascade_net.sigma"),
    ],
)
def test_bad_settings_are_refused_before_training(change, message):
    with pytest.raises(InputError, match=message):
        method("cascade_net", **change).prepare(planted(patients=20).patients)


def test_only_the_clinical_variant_runs_without_imaging():
    patients = planted(streams=(), patients=20).patients
    assert [m.name for m in METHODS if m.lacks(patients) is None] == ["cascade_net_clinical"]


@pytest.mark.parametrize("forms", ["mri only", "pet only", "pet measures", "two sizes"])
def test_the_paper_encoder_takes_any_mix_of_streams(forms, tmp_path):
    def patients(**options):
        return planted(patients=20, **options).patients

    data = planted(patients=20, volumes=tmp_path)
    change = {
        "mri only": {"pet": None},
        "pet only": {"mri": None},
        "pet measures": {"pet": patients().pet},
        "two sizes": {"pet": patients(volumes=tmp_path, size=(20, 9, 8)).pet},
    }[forms]
    data = replace(data, patients=data.patients.with_streams(**change))
    paper = BY_NAME["cascade_net"].preset("paper") | {"max_epochs": 1, "width": 16}
    model, test = fitted("cascade_net", data, **paper)
    expected = model.predict_proba(test.patients)
    for name in data.patients.streams:
        other = getattr(data.patients, name).take(np.arange(len(test.patients.months)))
        assert not np.allclose(
            model.predict_proba(test.patients.with_streams(**{name: other})),
            expected,
            atol=1e-7,
            rtol=0,
        )
    model.save(tmp_path)
    restored = method("cascade_net", **paper)
    restored.load(tmp_path)
    np.testing.assert_array_equal(restored.predict_proba(test.patients), expected)


@needs_gpu
@pytest.mark.parametrize("name", BY_NAME)
def test_a_model_trained_on_a_gpu_predicts_the_same_on_a_cpu(name, tmp_path):
    data = planted(("mri",), volumes=tmp_path)
    options = {"encoder_mode": "end-to-end", "max_epochs": 5, "batch_size": 16}
    model, test = fitted(name, data, Context(device="cuda"), **options)
    model.save(tmp_path)
    on_cpu = method(name, **options)
    on_cpu.load(tmp_path)
    assert auc(model, test) > 0.95
    np.testing.assert_allclose(
        *(m.predict_proba(test.patients) for m in (model, on_cpu)), atol=5e-3
    )
    assert model.explain(test.patients).keys() == on_cpu.explain(test.patients).keys()
    unscanned = planted(patients=4, volumes=tmp_path, shape="no-scan").patients
    assert np.isfinite(model.predict_proba(unscanned)).all()


def test_baseline_cnn_takes_the_first_scan_even_if_it_came_late():
    patients = planted(("mri",), streams=("mri",)).patients
    late = patients.with_streams(mri=replace(patients.mri, available=patients.order >= 1))
    kept = method("baseline_cnn").view(late)
    np.testing.assert_array_equal(kept.months, late.months[late.first + (late.counts > 1)])
