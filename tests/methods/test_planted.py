import numpy as np
import pytest

from methods.planted import EVERYWHERE, lesion, planted, split


def correlations(data, visit):
    patients = data.patients
    readings = {
        "scales": patients.scales.values[visit, 0],
        "static": patients.static.values[:, 0],
        "mri": patients.mri.values[visit, 0],
        "pet": patients.pet.values[visit, 0],
        "schedule": patients.months[patients.last] / patients.slots[patients.last],
    }
    return {name: abs(np.corrcoef(v, data.labels)[0, 1]) for name, v in readings.items()}


@pytest.mark.parametrize("place", [*EVERYWHERE, None])
def test_the_label_shows_only_where_it_was_planted(place):
    data = planted([place] if place else [], patients=2000, classes=3, missing=0)
    for name, correlation in correlations(data, data.patients.last).items():
        assert correlation > 0.8 if name == place else correlation < 0.1


def test_a_later_signal_spares_the_first_visit():
    data = planted(["mri"], patients=2000, later_only=True, missing=0)
    assert correlations(data, data.patients.first)["mri"] < 0.1
    assert correlations(data, data.patients.last)["mri"] > 0.8


def test_volumes_differ_between_classes_at_the_lesion_alone(tmp_path):
    data = planted(["mri"], volumes=tmp_path, streams=["mri"])
    mri = data.patients.mri
    scans = mri.open()[mri.rows[data.patients.first]].astype(float)
    difference = scans[data.labels == 0].mean(axis=0) - scans[data.labels == 1].mean(axis=0)
    np.testing.assert_array_equal(difference > 0.4, lesion(mri.shape))


def test_hard_shapes():
    assert (planted(shape="one-visit").patients.counts == 1).all()
    assert not planted(shape="no-scan").patients.mri.available.any()
    patients = planted(shape="long-gaps").patients
    assert np.diff(patients.months)[patients.order[1:] > 0].min() > 16 * 12
    assert [np.bincount(part.labels).tolist() for part in split(planted())] == [
        [50, 50],
        [20, 20],
        [30, 30],
    ]
