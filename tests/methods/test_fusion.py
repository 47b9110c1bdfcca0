import numpy as np
import pytest
import torch

from methods.families import fusion
from methods.planted import planted, split
from tests.methods.at_attn.equations import Equations, awkward, each_patient
from tests.methods.neural.helpers import auc, fitted, make, untrained, whole_batch

DATA = planted(("scales", "mri"), patients=16, classes=3, missing=0.3)
PATIENTS = awkward(DATA.patients)
ONE_NETWORK = [method for method in fusion.METHODS if method is not fusion.LateFusion]


def by_hand(name, equations, scans, scales, static, months):
    def pooled(layer, inputs):
        return equations.pool(f"{layer}.pool", equations.encode(f"{layer}.encoder", inputs, months))

    if name.endswith("_only"):
        summary = pooled("summary", scans if name == "image_only" else scales)
        return equations.classify("classifier", [summary], static)
    vectors = mri, cog = pooled("mri", scans), pooled("scales", scales)
    if name == "gated_fusion":
        logits = equations.mlp("gate", np.r_[mri, cog, len(scans) / len(scales)])
        gate = 1 / (1 + np.exp(-logits)) if scans else 0
        vectors = [gate * mri + (1 - gate) * cog]
    return equations.classify("classifier", vectors, static)


@pytest.mark.parametrize("method", ONE_NETWORK, ids=lambda method: method.name)
def test_each_baseline_computes_what_its_description_says(method):
    made = untrained(method, DATA)
    equations = Equations(made.model.network, made.settings)
    patients = each_patient(whole_batch(made, PATIENTS))
    expected = [by_hand(method.name, equations, *patient) for patient in patients]
    np.testing.assert_allclose(made.predict_proba(PATIENTS), expected, atol=1e-5)


def test_single_modality_baselines_find_only_their_own_signal():
    train, validation, test = split(planted(("mri",), patients=600))
    assert auc(fitted(fusion.ImageOnly, train, validation, max_epochs=2), test) > 0.95
    assert auc(fitted(fusion.ScaleOnly, train, validation, max_epochs=2), test) < 0.65


def test_modality_dropout_hides_one_modality_at_most_and_never_the_only_one():
    patients = awkward(planted(patients=2000).patients)
    method, seen = untrained(fusion.ConcatModdrop, DATA), []
    network, batch = method.model.network.train(), whole_batch(method, patients)
    network.classifier.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0]))
    torch.manual_seed(0)
    network(batch)
    (no_mri, no_scales), scanned = (~vector.any(1) for vector in seen), batch.has_mri.any(1)
    assert not (no_mri & no_scales).any()
    for hidden in (no_mri, no_scales):
        assert hidden[scanned].float().mean().item() == pytest.approx(0.15, abs=0.03)


def test_late_fusion_averages_two_networks_or_takes_the_scales_alone_without_a_scan():
    late, scales, mri = (
        fitted(method, DATA, DATA, max_epochs=1).predict_proba(PATIENTS)
        for method in (fusion.LateFusion, fusion.ScaleOnly, fusion.ImageOnly)
    )
    scanned = PATIENTS.count(PATIENTS.mri.available)[:, None] > 0
    np.testing.assert_allclose(late, np.where(scanned, (scales + mri) / 2, scales), atol=1e-6)
    assert make(fusion.LateFusion, max_epochs=9999).estimate_seconds(DATA, DATA)["fit"] > 0
