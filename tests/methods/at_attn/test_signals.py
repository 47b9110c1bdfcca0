"""Planted signals are found where they are, and nowhere else."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from methods.contract import Context
from methods.families.at_attn import METHODS as ATTENTION
from methods.families.at_attn import ATAttn, ClinicalOnly
from methods.families.fusion import METHODS as FUSION
from methods.families.fusion import ScaleOnly
from methods.neural.scans.embeddings import FoldFitted
from methods.planted import planted
from tests.methods.neural.helpers import auc, fitted

# With 400 test patients, chance is 0.5 with an SD of 0.029.
CHANCE = pytest.approx(0.5, abs=0.1)
SHORT = {"max_epochs": 4, "batch_size": 32}


def parts(signal, size=(8, 8, 8), **options):
    data = planted(signal, patients=540, streams=["mri"], size=size, **options)
    return [data.take(part) for part in np.split(np.arange(540), [100, 140])]


@pytest.mark.parametrize("mode", ["measures", "cached", "end-to-end"])
def test_a_signal_in_mri_alone_is_found_only_with_mri(mode, tmp_path):
    train, validation, test = parts(["mri"], volumes=None if mode == "measures" else tmp_path)
    changes = SHORT | ({} if mode == "measures" else {"encoder_mode": mode})
    assert auc(fitted(ATAttn, train, validation, **changes), test) > 0.9
    assert auc(fitted(ClinicalOnly, train, validation, **SHORT), test) == CHANCE


@pytest.mark.parametrize("mode", ["cached", "end-to-end"])
def test_without_a_signal_everything_scores_chance(mode, tmp_path):
    train, validation, test = parts([], volumes=tmp_path)
    context = Context(cache=tmp_path / "cache")
    for method in ATTENTION + FUSION:
        made = fitted(method, train, validation, context, encoder_mode=mode, **SHORT)
        assert auc(made, test) == CHANCE, method.name


def test_an_encoder_fitted_on_noise_drowns_the_scales_unless_cross_fitted(tmp_path, monkeypatch):
    train, validation, test = parts(["scales"], volumes=tmp_path, strength=0.6, size=(24, 28, 24))
    context = Context(cache=tmp_path / "cache")
    clinical = auc(fitted(ClinicalOnly, train, validation), test)
    assert auc(fitted(ATAttn, train, validation, context), test) > clinical - 0.03
    monkeypatch.setattr(FoldFitted, "of_training", FoldFitted.__call__)
    assert auc(fitted(ATAttn, train, validation, context), test) < clinical - 0.03


@pytest.mark.parametrize("strength", [0, 0.3, 3])
def test_new_scans_get_scores_as_widely_spread_as_training_scans(strength, tmp_path):
    options = {"streams": ["mri"], "shape": "one-visit", "volumes": tmp_path, "strength": strength}
    train, new = (planted(["mri"], patients=600, seed=seed, **options) for seed in (0, 1))
    embedder = FoldFitted.fit(ATAttn.preset("quick"), Context(), train.patients.mri, train)
    spread = embedder.of_training(train.patients.mri).std(0)
    assert embedder(new.patients.mri).std(0) == pytest.approx(spread, rel=0.12)


def test_training_scans_get_scores_no_better_than_new_scans_would(tmp_path):
    data = planted([], patients=600, streams=["mri"], shape="one-visit", volumes=tmp_path)
    scans = data.patients.mri
    embedder = FoldFitted.fit(ATAttn.preset("quick"), Context(), scans, data)
    assert roc_auc_score(data.labels, embedder(scans)[:, 1]) > 0.6
    assert roc_auc_score(data.labels, embedder.of_training(scans)[:, 1]) == CHANCE


@pytest.mark.parametrize("method", [ClinicalOnly, ScaleOnly])
def test_the_clinical_variants_stage_real_paquid_patients(method, shared_data):
    from bench.datasets.read import read_dataset
    from protocols.folds import make_folds
    from protocols.protocol import load_protocol
    from protocols.task import make_task

    cohort = read_dataset(shared_data / "paquid" / "paquid.csv").cohort
    data = make_task(cohort, load_protocol("paquid5fold"), 0).data
    assert method.lacks(data.patients) is None
    train, validation, test = make_folds(data, 0)[0].split(data)
    assert auc(fitted(method, train, validation), test) > 0.85
