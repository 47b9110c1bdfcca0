import gzip
import os
import shutil

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.imaging.attach import attach_volumes
from bench.imaging.space import shrunk
from protocols.errors import InputError
from tests.bench.imaging.studies import make_study, noise, save

VISITS = {"1": [(0, 0), (6, 180)], "2": [(0, 0)]}
LISTED = """patient,modality,visit_code,date,file
2,mri,bl,,b.nii.gz
1,mri,,2012-06-20,a.nii.gz
3,mri,bl,,absent.nii.gz
"""


@pytest.fixture
def images(tmp_path):
    for seed, name in enumerate("ab"):
        save(tmp_path / "images" / f"{name}.nii.gz", noise(seed))
    (tmp_path / "images" / "scans.csv").write_text(LISTED)
    return tmp_path / "images"


def attach(images, shape=None):
    return attach_volumes(make_study(images, VISITS), images, images.parent / "cache", shape)


def test_each_visit_gets_its_own_scan_and_the_rest_are_counted(images):
    cohort = attach(images)
    mri = cohort.patients.mri
    assert mri.rows.tolist() == [-1, 0, 1]
    assert np.array_equal(mri.open(), np.float16([noise(0), noise(1)]))
    assert cohort.patients.pet is None
    assert not cohort.source.simulated
    assert cohort.source.notes == (
        "MRI volumes matched to a visit: 2",
        "MRI scans of people outside the cohort, left out: 1",
    )


def test_without_files_the_cohort_is_unchanged(tmp_path):
    study = make_study(tmp_path, VISITS)
    assert attach_volumes(study, None, tmp_path / "cache") is study.cohort


def test_paths_in_the_table_start_at_its_folder_or_at_images(images, tmp_path):
    (images / "scans.csv").unlink()
    paths = ["b.nii.gz", None, "a.nii.gz"]
    for folder, option in ((images, None), (tmp_path, images)):
        study = make_study(folder, VISITS, pet_path=paths)
        pet = attach_volumes(study, option, tmp_path / "cache").patients.pet
        assert pet.rows.tolist() == [0, -1, 1]
        assert np.array_equal(pet.open()[0], np.float16(noise(1)))


def test_a_table_that_names_raw_scans_finds_their_preprocessed_forms(images, tmp_path):
    (images / "scans.csv").write_text(
        f"patient,modality,file,source\nx,mri,b.nii.gz,{(tmp_path / 'raw.nii').resolve()}\n"
    )
    study = make_study(tmp_path, VISITS, mri_path=["failed.nii", "raw.nii", None])
    cohort = attach_volumes(study, images, tmp_path / "cache")
    assert cohort.patients.mri.rows.tolist() == [-1, 0, -1]
    assert cohort.source.notes[1].endswith("not among the preprocessed, left out: 1")


def test_the_store_is_reused_until_a_file_changes_and_its_digest_is_of_content(images, tmp_path):
    first = attach(images).patients.mri
    written = first.path.stat().st_mtime_ns
    assert attach(images).patients.mri.path.stat().st_mtime_ns == written
    moved = shutil.copytree(images, tmp_path / "elsewhere" / "images")
    assert attach(moved).patients.mri.digest == first.digest
    save(images / "a.nii.gz", noise(5))
    changed = attach(images).patients.mri
    assert changed.digest != first.digest
    assert np.array_equal(changed.open()[0], np.float16(noise(5)))


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        (".npy", lambda content: content[:-7]),
        (".npy", lambda content: b""),
        (".npy", lambda content: content[:-2] + b"\1\2"),
        (".npy", lambda content: content.replace(b"<f2", b"<i2")),
        (".npy", lambda content: content.replace(b"}", b"(", 1)),
        (".sha256", lambda content: content[:9]),
        (".sha256", lambda content: b"\xff"),
    ],
)
def test_a_damaged_cache_is_rebuilt(images, suffix, damage):
    first = attach(images).patients.mri
    file = first.path.with_suffix(suffix)
    file.write_bytes(damage(file.read_bytes()))
    (leftover := file.with_name(".partial-killed.npy-" + "0" * 32)).mkdir()
    again = attach(images).patients.mri
    assert again.digest == first.digest
    assert np.array_equal(again.open(), np.float16([noise(0), noise(1)]))
    assert not leftover.exists()


def test_a_flipped_bit_in_a_volume_is_refused_with_the_remedy(images):
    file = images / "b.nii.gz"
    for seed, name in enumerate("ab"):
        save(images / f"{name}.nii.gz", noise(seed, (24, 28, 24)))
    content = bytearray(gzip.compress(gzip.decompress(file.read_bytes()), compresslevel=0))
    content[1000] ^= 1
    file.write_bytes(content)
    with pytest.raises(InputError, match=r"b\.nii\.gz is damaged.*`bench preprocess`.* again"):
        attach(images)


def test_a_copy_under_another_patient_is_refused_by_name(images):
    copy = nib.Nifti1Image(noise(0), np.eye(4)).as_reoriented([[2, -1], [0, -1], [1, 1]])
    copy.to_filename(images / "b.nii.gz")
    (images / "scans.csv").write_text(LISTED.replace("2,mri,bl", "1,mri,bl"))
    assert attach(images).patients.mri.rows.tolist() == [0, 1, -1]
    (images / "scans.csv").write_text(LISTED)
    with pytest.raises(InputError, match=r"a\.nii\.gz and .*b\.nii\.gz .* two patients"):
        attach(images)


def test_the_store_follows_both_files_of_a_pair(images):
    (images / "scans.csv").write_text(LISTED.replace("b.nii.gz", "b.hdr"))
    nib.Nifti1Pair(noise(1), np.eye(4)).to_filename(images / "b.hdr")
    attach(images)
    (images / "b.img").write_bytes(noise(5).tobytes("F"))
    os.utime(images / "b.img", (0, 0))
    assert np.array_equal(attach(images).patients.mri.open()[1], np.float16(noise(5)))


def test_other_axis_orders_give_the_same_store(images):
    expected = attach(images).patients.mri.digest
    image = nib.Nifti1Image(noise(1), np.eye(4)).as_reoriented([[2, -1], [0, -1], [1, 1]])
    image.to_filename(images / "b.nii.gz")
    assert attach(images).patients.mri.digest == expected


def test_a_shape_shrinks_by_averaging_and_never_enlarges(images):
    stored = attach(images, (3, 2, 9)).patients.mri.open()[0]
    assert np.allclose(stored, noise(0).reshape(3, 2, 2, 4, 4).mean((1, 3)), atol=1e-3)


@given(st.tuples(*[st.integers(1, 9)] * 3))
def test_shrinking_keeps_the_mean(shape):
    assert shrunk(noise(0), shape).mean() == pytest.approx(noise(0).mean(), abs=1e-5)


def test_brains_in_scanner_units_are_z_scored(images):
    for seed, name in enumerate("ab"):
        save(images / f"{name}.nii.gz", np.pad(90_000 + 900 * noise(seed), 1))
    cohort = attach(images)
    expected = np.pad((noise(0) - noise(0).mean()) / noise(0).std(), 1)
    assert np.allclose(cohort.patients.mri.open()[0], expected, atol=0.01)
    assert "MRI volumes in scanner units, z-scored: 2" in cohort.source.notes


@pytest.mark.parametrize(
    ("values", "affine", "message"),
    [
        (noise(1, (6, 8, 5)), None, "has shape"),
        (noise(1), np.diag([1, 1, 2, 1]), "not registered"),
        (noise(1, (6, 8, 4, 2)), None, "2 frames"),
        (noise(1, (6, 8)), None, "not a volume"),
        (np.where(noise(1) > 2, np.nan, noise(1)), None, "NaN"),
        (0 * noise(1), None, "blank"),
        (500 + noise(1), None, "other scans are normalised"),
        (500 + noise(1), np.diag([30, 30, 30, 1]), "raw scan"),
    ],
)
def test_unusable_volumes_are_refused_by_name(images, values, affine, message):
    save(images / "b.nii.gz", values, affine)
    with pytest.raises(InputError, match=rf"b\.nii\.gz.*{message}"):
        attach(images)
    assert not [*images.parent.rglob("*.npy"), *images.parent.rglob(".partial*")]


def test_a_file_without_orientation_is_refused(images):
    nib.Nifti1Image(noise(1), None).to_filename(images / "b.nii.gz")
    with pytest.raises(InputError, match="which side is left"):
        attach(images)


@pytest.mark.parametrize("kept", [0, 20, 600])
def test_a_truncated_file_is_refused(images, kept):
    file = images / "b.nii.gz"
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"b\.nii\.gz is damaged"):
        attach(images)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b.nii", "c.nii", r"missing, the first being .*c\.nii"),
        ("b.nii", "a.nii", "two patients"),
        ("b.nii", "../images/a.nii", "two patients"),
        (LISTED, "patient,modality,visit_code,file\n9,mri,bl,a.nii.gz", "No scan in .* outside"),
        (LISTED, "patient,modality,visit_code,file\n", "No scan in|no rows"),
        ("2,mri", "2,ct", "modality"),
    ],
)
def test_faults_in_the_list_are_refused(images, old, new, message):
    (images / "scans.csv").write_text(LISTED.replace(old, new))
    with pytest.raises(InputError, match=message):
        attach(images)


def test_a_folder_that_was_not_preprocessed_is_refused(images):
    (images / "scans.csv").unlink()
    with pytest.raises(InputError, match="bench preprocess"):
        attach(images)
    with pytest.raises(InputError, match="not a folder"):
        attach(images / "a.nii.gz")
