import numpy as np
import pytest
import torch

from methods.contract import Context
from methods.families.at_attn import METHODS as ATTENTION
from methods.families.at_attn import ATAttn
from methods.families.fusion import METHODS as FUSION
from methods.neural.training import checkpoint, trainer
from methods.planted import planted, split
from tests.methods.neural.helpers import Curve, auc, fitted, make

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

TRAIN, VALIDATION, TEST = split(planted(("scales", "mri"), strength=0.7, missing=0.3))


def trained(method, device, **changes):
    curve = Curve()
    made = fitted(method, TRAIN, VALIDATION, Context(device=device, report=curve), **changes)
    return np.append(curve.of("train_loss"), made.predict_proba(TEST.patients))


@pytest.mark.parametrize("method", ATTENTION + FUSION, ids=lambda method: method.name)
def test_replayed_graphs_train_as_the_cpu_does(method):
    changes = {"max_epochs": 4, "dropout": 0.0, "modality_dropout": 0.0, "learning_rate": 1e-3}
    results = [trained(method, device, **changes) for device in ("cuda", "cpu")]
    np.testing.assert_allclose(*results, atol=2e-3)


def test_replayed_graphs_draw_the_dropout_of_plain_steps(monkeypatch):
    replayed = trained(ATAttn, "cuda", max_epochs=4, dropout=0.5)
    monkeypatch.setattr(trainer, "Replayed", lambda step, _: step)
    plain = trained(ATAttn, "cuda", max_epochs=4, dropout=0.5)
    np.testing.assert_allclose(replayed, plain, atol=1e-4)


@pytest.mark.parametrize("mode", ["cached", "end-to-end"])
def test_a_model_trained_on_a_gpu_predicts_on_a_cpu(mode, tmp_path):
    train, validation, test = split(planted(("mri",), volumes=tmp_path))
    context = Context(device="cuda", cache=tmp_path / "cache")
    method = fitted(ATAttn, train, validation, context, encoder_mode=mode)
    assert auc(method, test) > 0.9
    method.save(tmp_path)
    loaded = make(ATAttn, encoder_mode=mode)
    loaded.load(tmp_path)
    expected = method.predict_proba(test.patients)
    np.testing.assert_allclose(loaded.predict_proba(test.patients), expected, atol=1e-2)
    assert method.explain(test.patients).keys() == loaded.explain(test.patients).keys()


def test_a_fit_resumes_on_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_AT_RISK", 0)
    context = Context(device="cuda", checkpoint=tmp_path)
    fitted(ATAttn, TRAIN, VALIDATION, context, max_epochs=2, schedule="constant")
    resumed, whole = (
        fitted(ATAttn, TRAIN, VALIDATION, c, max_epochs=5, schedule="constant")
        for c in (context, Context(device="cuda"))
    )
    results = [method.predict_proba(TEST.patients) for method in (resumed, whole)]
    np.testing.assert_allclose(*results, atol=1e-4)


def test_the_paper_preset_is_timed_and_trains_at_full_size_in_12_gb(tmp_path):
    data = planted(("mri",), patients=16, volumes=tmp_path, size=(96, 112, 96), streams=["mri"])
    changes = {"weights": "random", "max_epochs": 2}
    method = ATAttn(ATAttn.preset("paper") | changes, Context(device="cuda"))
    torch.cuda.reset_peak_memory_stats()
    assert method.estimate_seconds(data, data)["fit"] > 0
    method.fit(data, data)
    assert torch.cuda.max_memory_allocated() < 12e9
