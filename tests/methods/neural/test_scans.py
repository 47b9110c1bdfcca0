import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from methods.contract import Context
from methods.families.at_attn import ATAttn, ClinicalOnly
from methods.families.fusion import ConcatFusion, ScaleOnly
from methods.med3d.trunk import Med3D
from methods.neural import estimate
from methods.neural.batch import read_scans
from methods.neural.scans import embeddings, encoders
from methods.planted import planted, split
from protocols.errors import InputError
from tests.methods.neural.helpers import fitted, make, untrained, whole_batch

MODES = ["cached", "end-to-end"]
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return split(planted(("mri",), patients=60, volumes=tmp_path_factory.mktemp("scans")))


@pytest.fixture(scope="module")
def med3d(tmp_path_factory):
    """Settings that name a checkpoint in MedicalNet's layout."""
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "resnet.pth"
    torch.save({"state_dict": {f"module.{k}": v for k, v in Med3D().state_dict().items()}}, path)
    return {"encoder": "med3d", "weights": str(path), "max_epochs": 1}


@pytest.fixture
def few(tmp_path):
    return split(planted(("mri",), patients=8, volumes=tmp_path, size=(8, 8, 8), shape="one-visit"))


def reloaded(method, folder):
    method.save(folder)
    loaded = type(method)(method.settings, Context(seed=99))
    loaded.load(folder)
    return loaded


def test_only_real_scans_are_encoded(parts):
    method, seen = untrained(ATAttn, parts[0], encoder_mode="end-to-end"), []
    method.model.encoders["mri"].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    batch, mri = whole_batch(method, parts[0].patients), parts[0].patients.mri
    assert not batch.has_mri[batch.seen].all()
    assert (seen[0][:, 0].numpy() == mri.open()[mri.rows[mri.available]]).all()
    assert not batch.mri[~batch.has_mri].any()


@pytest.mark.parametrize("mode", MODES)
def test_a_saved_model_predicts_on_new_scans_without_the_cache(parts, tmp_path, mode):
    context = Context(cache=tmp_path / "cache")
    method = fitted(ATAttn, *parts[:2], context, encoder_mode=mode, max_epochs=2)
    loaded, new = (
        reloaded(method, tmp_path),
        planted(patients=10, seed=5, volumes=tmp_path).patients,
    )
    assert (loaded.predict_proba(new) == method.predict_proba(new)).all()
    assert np.isfinite(loaded.predict_proba(new.with_streams(mri=None))).all()
    with pytest.raises(InputError, match=r"volumes of 12x14x12.*volumes of 8x8x8"):
        loaded.predict_proba(planted(patients=4, volumes=tmp_path, size=(8, 8, 8)).patients)
    with pytest.raises(InputError, match="the measures mri_a, mri_b"):
        loaded.predict_proba(planted(patients=4).patients)


@pytest.mark.parametrize("mode", MODES)
def test_gradients_reach_the_voxels_behind_a_batch(parts, mode):
    method, mri = untrained(ATAttn, parts[0], encoder_mode=mode), parts[2].patients.mri
    scans = read_scans(mri.open(), mri.rows[mri.available], CPU).requires_grad_()
    rows, batch = method.model.scan_encoder("mri")(scans), whole_batch(method, parts[2].patients)
    torch.testing.assert_close(rows, batch.mri[batch.has_mri], atol=1e-4, rtol=1e-4)
    assert torch.autograd.grad(rows[:, 0].sum(), scans)[0].abs().sum() > 0


def test_methods_share_one_encoder_a_fold_and_it_matters_not_who_fits_it(
    parts, tmp_path, monkeypatch
):
    train, validation, test = parts
    alone = fitted(ATAttn, train, validation, max_epochs=2)
    fits, fit = [], embeddings.fit_committee
    monkeypatch.setattr(embeddings, "fit_committee", lambda *a: fits.append(a) or fit(*a))
    fitted(ConcatFusion, train, test, Context(seed=7, cache=tmp_path), max_epochs=1, batch_size=4)
    second = fitted(ATAttn, train, validation, Context(cache=tmp_path), max_epochs=2)
    assert len(fits) == 1
    assert (second.predict_proba(test.patients) == alone.predict_proba(test.patients)).all()
    for other in (replace(train, labels=1 - train.labels), train.take(np.arange(20))):
        fitted(ATAttn, other, validation, Context(cache=tmp_path), max_epochs=1)
    assert len(fits) == 3


@pytest.mark.parametrize("method", [ClinicalOnly, ScaleOnly])
def test_methods_without_imaging_open_no_scan_and_need_no_weights(method, parts, tmp_path):
    gone = replace(parts[0].patients.mri, path=tmp_path / "gone.npy")
    train = replace(parts[0], patients=parts[0].patients.with_streams(mri=gone))
    made = method(method.preset("paper") | {"max_epochs": 1, "width": 8}, Context())
    assert made.prepare(train.patients) == {}
    made.fit(train, train)
    assert method.lacks(train.patients.with_streams(mri=None, pet=None)) is None


def test_frozen_weights_are_shared_by_folds_and_saved_as_a_hash(few, med3d, tmp_path, monkeypatch):
    train, validation, test = few
    context = Context(cache=tmp_path / "cache")
    method = fitted(ATAttn, train, validation, context, **med3d)
    expected = method.predict_proba(test.patients)
    assert len(method.prepare(train.patients)["weights_sha256"]) == 64
    assert (reloaded(method, tmp_path).predict_proba(test.patients) == expected).all()
    assert (tmp_path / "network.safetensors").stat().st_size < 1e6

    monkeypatch.setattr(Med3D, "forward", lambda *_: pytest.fail("a scan was encoded again"))
    fitted(ATAttn, test, train, replace(context, shared_seed=1), **med3d)
    (tmp_path / "other.pth").write_bytes(b"other weights")
    with pytest.raises(InputError, match="no longer holds the Med3D weights"):
        make(ATAttn, **med3d | {"weights": str(tmp_path / "other.pth")}).load(tmp_path)


def test_end_to_end_starts_from_the_pretrained_weights_and_moves_them(few, med3d):
    changes = med3d | {"encoder_mode": "end-to-end", "encoder_learning_rate": 1e-4}
    method = fitted(ATAttn, *few[:2], warmup_epochs=0, **changes)
    start = torch.load(med3d["weights"], mmap=True)["state_dict"]["module.conv1.weight"]
    moved = (method.model.encoders["mri"].conv1.weight - start).abs()
    assert moved.max().item() == pytest.approx(1e-4, rel=0.02)


def test_missing_weights_are_an_error_unless_a_random_start_is_asked_for(few, tmp_path):
    with pytest.raises(InputError, match="'random'"):
        make(ATAttn, encoder="med3d", weights=str(tmp_path / "no.pth")).prepare(few[0].patients)
    with pytest.raises(InputError, match="the small encoder cannot use"):
        make(ATAttn, weights="resnet.pth").prepare(few[0].patients)
    assert make(ATAttn, encoder="med3d", weights="random").prepare(few[0].patients) == {}


def test_too_many_scans_go_through_in_parts_that_each_count_once(monkeypatch):
    torch.manual_seed(0)
    encoder = nn.Sequential(nn.Conv3d(1, 2, 2), nn.BatchNorm3d(2), nn.Dropout(), nn.Flatten())
    plain, scans = copy.deepcopy(encoder), torch.randn(9, 1, 3, 3, 3)
    monkeypatch.setattr(encoders, "VOXELS_AT_ONCE", 4 * 27)
    torch.manual_seed(1)
    encoders.encode(encoder, scans).sin().sum().backward()
    torch.manual_seed(1)
    torch.cat([plain(part) for part in scans.split(3)]).sin().sum().backward()
    torch.testing.assert_close(encoder.state_dict(), plain.state_dict())
    torch.testing.assert_close(*([p.grad for p in m.parameters()] for m in (encoder, plain)))


def test_the_estimate_multiplies_measured_steps_and_names_shared_work(few, med3d, monkeypatch):
    train, validation, _ = few
    monkeypatch.setattr(estimate, "_fastest", lambda work, *_, **__: work() or 2.0)
    assert make(ATAttn).estimate_seconds(train, validation) == {}
    passes = 10 * (1 + len(validation) / len(train) / 3)
    long = make(ATAttn, encoder_mode="end-to-end", max_epochs=10, batch_size=2)
    # An epoch is two steps of the network and the four scans that were timed together.
    assert long.estimate_seconds(train, validation) == pytest.approx({"fit": passes * (4 + 2)})
    frozen = make(ATAttn, **med3d).estimate_seconds(train, validation)
    assert frozen["pretrained mri embeddings"] == 8 * 2 / 4
