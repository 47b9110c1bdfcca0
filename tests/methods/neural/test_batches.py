from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from methods.families.at_attn import METHODS as ATTENTION
from methods.families.at_attn import ATAttn
from methods.families.fusion import METHODS as FUSION
from methods.neural.packing import Rows, Visits
from methods.planted import planted
from tests.methods.neural.helpers import untrained, whole_batch

DATA = planted(("scales", "mri"), patients=24, classes=3, missing=0.4)
METHOD = untrained(ATAttn, DATA)


@given(st.lists(st.integers(0, 23), min_size=1, max_size=6))
def test_a_batch_holds_each_patients_own_visits_and_then_zeros(chosen):
    patients, inputs = DATA.patients, METHOD.model.inputs
    batch = METHOD.model.batches(patients).cut(torch.tensor(chosen))
    assert batch.seen.shape == (len(chosen), patients.counts[chosen].max())
    for row, position in enumerate(chosen):
        one = patients.take(np.array([position]))
        count, scanned = one.counts[0], one.mri.available
        expected = {
            "seen": np.ones(count),
            "months": one.months,
            "slots": one.slots,
            "scales": inputs.scales(one.carry_forward(one.scales.values)),
            "has_mri": scanned,
            "mri": inputs.scalers["mri"](one.carry_forward(one.mri.values)) * scanned[:, None],
        }
        for name, values in expected.items():
            np.testing.assert_allclose(getattr(batch, name)[row, :count], values, rtol=1e-6)
            assert not getattr(batch, name)[row, count:].any()
    assert batch.pet.shape[2] == 0
    assert not batch.has_pet.any()


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)))
def test_packing_keeps_just_the_marked_entries(mask):
    values = torch.arange(1.0, 2 * mask.size + 1).view(*mask.shape, 2)
    visits = Visits(torch.tensor(mask), values[..., 0])
    rows, kept = visits.pack(values), values.numpy() * mask[..., None]
    assert rows.tolist() == values.numpy()[mask].tolist()
    assert visits.pad_with_zeros(rows).tolist() == kept.tolist()
    assert visits.total(rows).tolist() == kept.sum(1).tolist()


@pytest.mark.parametrize("method", ATTENTION + FUSION, ids=lambda method: method.name)
def test_leaving_out_the_padding_changes_no_loss_or_gradient(method, monkeypatch):
    later = DATA.patients.keep_visits(DATA.patients.order > 0)
    assert (later.count(later.mri.available) == 0).any()
    made, results = untrained(method, DATA), []
    network, labels = made.model.network, torch.tensor(DATA.labels)
    for drops in (True, False):
        monkeypatch.setattr(Rows, "drops_padding", staticmethod(lambda _, drops=drops: drops))
        network.zero_grad()
        loss = made.losses(network, whole_batch(made, later), labels)["loss"]
        loss.backward()
        results.append([loss, *(p.grad for p in network.parameters() if p.grad is not None)])
    torch.testing.assert_close(*results)


def test_predictions_and_explanations_do_not_depend_on_how_patients_are_batched(monkeypatch):
    proba, explained = METHOD.predict_proba(DATA.patients), METHOD.explain(DATA.patients)
    monkeypatch.setattr(type(METHOD), "patients_at_once", 1)
    np.testing.assert_allclose(METHOD.predict_proba(DATA.patients), proba, atol=1e-5)
    for name, values in METHOD.explain(DATA.patients).items():
        np.testing.assert_allclose(values, explained[name], atol=1e-5)


def test_a_blank_measure_keeps_its_value_from_the_last_scan_and_so_shows_no_change():
    one = DATA.patients.take(np.flatnonzero(DATA.patients.counts == 3)[:1])
    values = np.array([[6000, 1.0], [1, 1], [np.nan, 1.1]])
    one = one.with_streams(
        mri=replace(one.mri, values=values, available=np.array([True, False, True]))
    )
    first, _, last = whole_batch(METHOD, one).mri[0]
    assert (first == last).tolist() == [True, False]
