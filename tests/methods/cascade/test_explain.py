from dataclasses import replace

import numpy as np
import pytest

from methods.neural.hooks import NetworkHooks
from methods.neural.model import Model
from methods.neural.scans.cross_fit import MEMBER_TRAINING
from methods.planted import lesion, planted, split
from tests.methods.cascade.support import method

SIZE = (12, 14, 12)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("volumes")
    return split(planted(("mri",), patients=240, volumes=folder, size=SIZE, strength=1))


def untrained(train, mode="end-to-end"):
    model = method("cascade_net", encoder_mode=mode)
    model.model = Model.start(model, train)
    return model


def concentration(arrays, stream="mri"):
    """The map's mean in the lesion over its mean in the rest of the brain."""
    brain, saliency = arrays["mri_mean"] > 0, np.nanmean(arrays[f"{stream}_map"], (0, 1))
    return saliency[lesion(SIZE) & brain].mean() / saliency[~lesion(SIZE) & brain].mean()


@pytest.mark.parametrize("mode", ["end-to-end", "cached"])
def test_the_brain_map_concentrates_on_a_planted_lesion(parts, mode, monkeypatch):
    train, validation, test = parts
    model = method("cascade_net", encoder_mode=mode, max_epochs=5, batch_size=16)
    model.fit(train, validation)
    arrays = model.explain(test.patients)
    monkeypatch.setitem(MEMBER_TRAINING, "learning_rate", 0.0)  # the cached encoder learns nothing
    before = concentration(untrained(train, mode).explain(test.patients))
    assert concentration(arrays) > 1.5 * max(before, 1)
    assert concentration(arrays) > 1.5 * concentration(arrays, "pet")
    assert not arrays["mri_map"][..., arrays["mri_mean"] == 0].any()


def test_a_map_is_the_slope_of_the_predicted_class(parts, tmp_path):
    """By finite differences, for the second scan of one patient, who fills one class alone."""
    train, _, test = parts
    patients = test.patients
    second = np.flatnonzero((patients.slots == 1) & patients.mri.available)[0]
    patient = patients.take(patients.owner[[second]])
    model = untrained(train)
    maps = model.explain(patient)["mri_map"]
    called = model.predict_proba(patient).argmax()
    voxel = np.unravel_index(maps[called, 1].argmax(), SIZE)

    def evidence(shift):
        store = np.array(patient.mri.open())
        store[patients.mri.rows[second]][voxel] += shift
        np.save(tmp_path / f"{shift}.npy", store)
        moved = patient.with_streams(mri=replace(patient.mri, path=tmp_path / f"{shift}.npy"))
        logs = np.log(model.predict_proba(moved)[0])
        return logs[called] - logs.mean()

    slope = abs(evidence(0.125) - evidence(-0.125)) / 0.25
    assert maps[called, 1][voxel] == pytest.approx(slope, rel=0.05)
    assert np.isnan(maps[1 - called]).all()


def test_each_map_counts_the_patients_scanned_at_its_month(parts):
    patients = parts[2].patients
    counts = untrained(parts[0]).explain(patients)["mri_patients"].sum(axis=0)
    near = [(abs(patients.months - month) < 3) & patients.mri.available for month in (0, 12, 24)]
    assert counts.tolist() == [len(set(patients.owner[visits])) for visits in near]
    assert counts.min() < len(patients)


def test_attention_covers_each_patients_own_grid(monkeypatch):
    monkeypatch.setattr(NetworkHooks, "patients_at_once", 3)
    data = planted(patients=10, missing=0)
    arrays = untrained(data).explain(data.patients)
    assert set(arrays) == {"grid_attention", "grid_months", "probabilities", "without_ode"}
    attention, last = arrays["grid_attention"], data.patients.months[data.patients.last]
    np.testing.assert_array_equal(~np.isnan(attention), arrays["grid_months"] <= last[:, None] + 3)
    assert 0 < np.nanmin(attention) < np.nanmax(attention) < 1


def test_patients_without_scans_have_no_attention_and_no_map(parts, tmp_path):
    unscanned = planted(patients=3, volumes=tmp_path, size=SIZE, shape="no-scan").patients
    arrays = untrained(parts[0]).explain(unscanned)
    assert set(arrays) == {"grid_attention", "grid_months", "probabilities", "without_ode"}
    assert np.isnan(arrays["grid_attention"]).all()
