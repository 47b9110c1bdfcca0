import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from bench.imaging.attach import attach_volumes
from bench.imaging.simulation import phantom
from bench.imaging.simulation.phantom import (
    DRAWN_FROM,
    simulated_volumes,
    with_simulated_volumes,
    write_volumes,
)
from bench.imaging.space import grid_affine
from bench.parallel.pool import LocalPool
from protocols.errors import InputError
from tests.bench.imaging.studies import day, make_study, noise, save

SMALL = (24, 28, 24)
SCANS = pd.DataFrame(
    [
        ("2", "bl", "mri", 80, 0.9, day(0)),
        ("1", "m06", "mri", 70.5, 0.2, day(180)),
        ("1", "bl", "mri", 70, 0.1, day(0)),
        ("1", "bl", "pet", 70, 0.1, day(0)),
    ],
    columns=[*DRAWN_FROM, "date"],
)
VISITS = {"1": [(0, 0), (6, 180), (12, 365)], "2": [(0, 0)]}


def draw(rows, shape=SMALL, seed=0):
    return list(simulated_volumes(pd.DataFrame(rows, columns=DRAWN_FROM), shape, seed))


def test_the_direct_route_equals_the_nifti_route(tmp_path):
    study = make_study(tmp_path, VISITS)
    write_volumes(SCANS, tmp_path / "images", SMALL, 3)
    files = attach_volumes(study, tmp_path / "images", tmp_path / "one")
    direct = with_simulated_volumes(study, SCANS, tmp_path / "other", SMALL, 3)
    assert files.source == direct.source
    assert files.source.simulated
    for name, rows in {"mri": [0, 1, -1, 2], "pet": [0, -1, -1, -1]}.items():
        one, other = files.patients.streams[name], direct.patients.streams[name]
        assert one.rows.tolist() == other.rows.tolist() == rows
        assert one.digest == other.digest
        assert np.array_equal(one.open(), other.open())


def test_the_store_is_reused_without_the_template_but_not_for_other_scans(tmp_path, monkeypatch):
    def digest(scans, seed):
        study = make_study(tmp_path, VISITS)
        return with_simulated_volumes(study, scans, tmp_path, SMALL, seed).patients.mri.digest

    first = digest(SCANS, 0)
    assert len({first, digest(SCANS, 1), digest(SCANS.assign(severity=0.5), 0)}) == 3
    monkeypatch.setitem(sys.modules, "bench.imaging.simulation.anatomy", None)
    phantom._anatomy.cache_clear()
    assert digest(SCANS, 0) == first


def test_workers_draw_the_same_volumes_in_the_same_order(monkeypatch):
    scans = pd.concat([SCANS.assign(severity=n / 10) for n in range(7)])
    monkeypatch.setattr(phantom, "_JOB_VOXELS", 1)  # so four jobs, which split a patient's scans
    with closing(LocalPool([{}], None)) as pool:
        shared = list(phantom._drawn_by(pool, scans, SMALL, 3))
    assert np.array_equal(shared, list(simulated_volumes(scans, SMALL, 3)))


@pytest.mark.parametrize("shape", [(8, 8, 8), (25, 31, 20), (96, 112, 96)])
def test_volumes_are_z_scored_brains(shape):
    for volume in draw([("1", "bl", modality, 70, 0.5) for modality in ("mri", "pet")], shape):
        inside = volume[volume != 0]
        assert volume.shape == shape
        assert (inside.mean(), inside.std()) == pytest.approx((0, 1), abs=1e-4)
        assert 1.5 < inside.size * np.linalg.det(grid_affine(shape)) / 1e6 < 2.2


def test_anatomy_is_a_persons_own_and_noise_a_scans_own():
    first, again, other = draw(
        [("1", "bl", "mri", 70, 0), ("1", "m06", "mri", 70, 0), ("2", "bl", "mri", 70, 0)]
    )
    assert np.array_equal(first != 0, again != 0)
    assert 0 < (first - again).std() < 0.7 * (first - other).std()


@pytest.mark.parametrize(
    ("modality", "age", "severity", "affected"),
    [
        ("mri", 70, 1, (27, -18, -18)),  # Hippocampus.
        ("mri", 95, 0, (27, -18, -18)),
        ("pet", 70, 1, (46, -60, 36)),  # Angular gyrus.
    ],
)
def test_disease_and_age_darken_their_regions_and_spare_the_motor_cortex(
    modality, age, severity, affected
):
    before, after = draw([("1", "bl", modality, 70, 0), ("1", "bl", modality, age, severity)])

    def change(x, y, z):
        voxel = np.linalg.solve(grid_affine(SMALL), [x, y, z, 1])[:3].round().astype(int)
        return (after - before)[tuple(voxel)]

    assert max(change(*affected), change(-affected[0], *affected[1:])) < -0.1
    assert change(36, -18, 54) > change(*affected) / 3


def test_another_simulation_replaces_only_unedited_files(tmp_path):
    def contents():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    write_volumes(SCANS[:1], tmp_path, (8, 8, 8), 0)
    volume = tmp_path / "mri/2_bl.nii.gz"
    first = volume.read_bytes()
    (leftover := tmp_path / (".partial-scans.csv-" + "0" * 32)).mkdir()
    write_volumes(SCANS[:1], tmp_path, (8, 8, 8), 1)
    assert volume.read_bytes() != first
    assert not leftover.exists()
    save(volume, noise(0))
    before = contents()
    with pytest.raises(InputError, match=r"2_bl\.nii\.gz may have been edited"):
        write_volumes(SCANS[:1], tmp_path, (8, 8, 8), 0)
    assert contents() == before


def test_refusals(tmp_path):
    with pytest.raises(InputError, match="Choose three sizes"):
        write_volumes(SCANS, tmp_path, (97, 112, 96), 0)
    (tmp_path / "scans.csv").write_text("patient,modality,file\n1,mri,real.nii.gz\n")
    with pytest.raises(InputError, match="holds real scans"):
        write_volumes(SCANS, tmp_path, SMALL, 0)
