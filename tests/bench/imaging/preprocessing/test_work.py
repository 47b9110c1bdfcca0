import tarfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from nibabel.affines import from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bench.imaging.nifti import read_volume
from bench.imaging.preprocessing.dicom import read_series
from bench.imaging.preprocessing.scan import Outcome, Scan, Unusable
from bench.imaging.preprocessing.work import process
from bench.imaging.space import grid_affine
from benchmarks.registration import CH2, distorted, left_minus_right, mni_dice
from tests.bench.imaging.preprocessing.downloads import dicom_series
from tests.bench.imaging.studies import save

needs_ch2 = pytest.mark.skipif(not CH2.exists(), reason="Debian's mricron-data is not installed")


def run(file, modality="mri", mri=None):
    """The outcome, and its volume's file. `mri` must have been run in the same folder."""
    files = tuple(file.iterdir()) if file.is_dir() else (file,)
    scan = Scan(file, files, "dicom" if file.is_dir() else "nifti", modality=modality)
    result = process(scan, mri and file.parent / mri.scan.volume, file.parent)
    return Outcome(scan, result), file.parent / scan.volume


def moved(*degrees):
    return from_matvec(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), [30, -50, 90])


def alike(one, other):
    one, other = (read_volume(x)[0] if isinstance(x, Path) else x for x in (one, other))
    both = (one != 0) & (other != 0)
    return np.corrcoef(one[both], other[both])[0, 1]


@pytest.fixture(scope="module")
def brain():
    """A real brain without its skull, at 2 mm."""
    if not CH2.exists():
        pytest.skip("Debian's mricron-data is not installed")
    image = nib.load(CH2.with_name("ch2bet.nii.gz")).slicer[::2, ::2, ::2]
    return image.get_fdata(dtype=np.float32), image.affine


@pytest.fixture(scope="module")
def plain(brain, tmp_path_factory):
    return run(save(tmp_path_factory.mktemp("plain") / "brain.nii", *brain))


def test_the_real_dicom_series_fits_the_template_and_keeps_its_sides(shared_data, tmp_path):
    with tarfile.open(shared_data / "imaging/t1_dicom.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    files = sorted(tmp_path.rglob("*.dcm"))
    # In DICOM, x grows towards the patient's left. Darken a rod there, in the files' own bytes.
    first = sitk.ReadImage(files[0])
    assert first.GetDirection()[0] > 0.99
    columns, rows, _ = first.GetSize()
    for file in files[205:245]:
        content = bytearray(file.read_bytes())
        pixels = np.frombuffer(content, "<i2", offset=len(content) - 2 * rows * columns)
        pixels.reshape(rows, columns)[170:230, 165:185] //= 8
        file.write_bytes(content)

    outcome, file = run(files[0].parent)
    assert outcome.result.steps == ["brain extraction", "N4", "affine to MNI152"]
    assert mni_dice(file) >= 0.94
    image = nib.load(file)
    volume = image.get_fdata()
    assert (image.shape, image.header.get_zooms()) == ((96, 112, 96), (2, 2, 2))
    assert (volume[volume != 0].mean(), volume[volume != 0].std()) == pytest.approx(
        (0, 1), abs=1e-4
    )
    asymmetry = ndimage.uniform_filter(volume - volume[::-1], 5)
    darkest = np.unravel_index(asymmetry.argmin(), volume.shape)
    assert asymmetry[darkest] < -2.5
    assert nib.affines.apply_affine(image.affine, darkest)[0] < -10


@needs_ch2
def test_a_turned_reordered_and_shaded_head(tmp_path):
    distorted(CH2, (20, -20, 20), "PIL", 0.4).to_filename(tmp_path / "head.nii")
    _, file = run(tmp_path / "head.nii")
    assert mni_dice(file) >= 0.94
    assert left_minus_right(file) < -2


def test_a_bias_field_is_removed(brain, plain, tmp_path):
    values, affine = brain
    shaded = values * np.exp(np.linspace(-0.4, 0.4, len(values)))[:, None, None]
    _, file = run(save(tmp_path / "shaded.nii", shaded, affine))
    assert alike(shaded, values) < 0.85
    assert alike(file, plain[1]) > 0.97


def test_finished_steps_are_skipped(brain, plain, tmp_path):
    assert plain[0].result.steps == ["N4", "affine to MNI152"]
    again, file = run(plain[1])
    assert again.result.steps == []
    assert alike(file, plain[1]) > 0.999
    caps = "sub-1_space-MNI152NLin2009cSym_res-1x1x1_T1w.nii"
    assert run(save(tmp_path / caps, *brain))[0].result.steps == []
    misnamed = run(save(tmp_path / caps, brain[0], moved(10, 0, 0) @ brain[1]))[0]
    assert (misnamed.result.status, misnamed.result.steps) == ("done", ["affine to MNI152"])


def test_a_shrunken_brain_is_kept(brain, tmp_path):
    """Setting the sickest aside would bias every result."""
    values, affine = brain
    deep_fluid = (values < 50) & (ndimage.distance_transform_edt(values > 0, 2) > 25)
    ventricles = ndimage.binary_dilation(ndimage.binary_opening(deep_fluid), iterations=5)
    shrunken = np.where((values > 0) & (ventricles | (values < 78)), 30, values)
    assert ventricles.sum() * 8 / 1000 > 100
    assert run(save(tmp_path / "shrunken.nii", shrunken, affine))[0].result.status == "done"


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda values: values[:, ::-1], "Misregistered"),
        (lambda values: np.where(values > 0, 150 - values, 0), "another kind of scan: contrast"),
        (lambda values: values[:, :, :68], "edge cuts"),
        (lambda values: values[::2, ::2], "No whole brain"),
        (lambda values: values[:, :, 40:45], "5 slices"),
        (lambda values: np.stack([values] * 2, -1), "2 frames"),
        (lambda values: values * np.nan, "Blank"),
    ],
)
def test_bad_scans_are_set_aside(brain, tmp_path, spoil, reason):
    outcome, file = run(save(tmp_path / "bad.nii", spoil(brain[0]), brain[1]))
    assert (outcome.result.status, file.exists()) == ("set aside", False)
    assert reason in outcome.result.reason


def test_pet_frames_are_aligned_averaged_and_brought_back_onto_their_mri(plain):
    mri, mri_file = plain
    t1 = read_volume(mri_file)[0]
    uptake = ndimage.gaussian_filter(
        (t1 != 0) * np.interp(t1, [-2, -1, 0.2, 1], [0, 1, 1, 0.25]), 1.7
    )
    uptake[28:36, 40:48, 58:66] /= 2
    turned = ndimage.rotate(ndimage.shift(uptake, (2, 0, 3), order=0), 8, (1, 2), False, order=1)
    frames = 9000 * np.stack([0 * uptake, 0.9 * turned, uptake], -1)
    assert alike(np.where(t1, frames.mean(3), 0), uptake) < 0.9
    affine = moved(15, -10, 20) @ np.diag([0.9, 0.94, 0.88, 1]) @ grid_affine()
    outcome, file = run(save(mri.scan.source.with_name("pet.nii"), frames, affine), "pet", mri)
    assert outcome.result.steps[-1] == "affine to its MRI"
    pet = read_volume(file)[0]
    assert np.array_equal(pet != 0, t1 != 0)
    assert pet[t1 != 0].std() == pytest.approx(1, abs=1e-4)
    assert alike(pet, uptake) > 0.97 > 0.95 > alike(pet[::-1], uptake)


def test_real_fdg_is_aligned_and_a_partial_one_set_aside(shared_data, plain):
    values, affine = read_volume(shared_data / "imaging/fdg_template.nii.gz")
    file = plain[0].scan.source.with_name("fdg.nii")
    for mri in (None, plain[0]):
        outcome, _ = run(save(file, values, moved(20, 0, -15) @ affine), "pet", mri)
        assert outcome.result.scores["uptake"] > 0.55
    assert run(save(file, values[:, :, :55], affine), "pet")[0].result.status == "set aside"


@pytest.mark.parametrize(
    "heights",
    [[*range(9), *range(10, 20)], [*range(9), 8, *range(10, 20)], [*range(20), 19]],
    ids=["missing", "one repeated and one missing", "repeated"],
)
def test_a_series_with_wrong_slices_is_not_closed_up(tmp_path, heights):
    assert read_series(dicom_series(tmp_path))[0].shape == (24, 24, 20)
    with pytest.raises(Unusable, match="Incomplete"):
        read_series(dicom_series(tmp_path, heights=heights))


@pytest.mark.parametrize(
    "lost", [(5, 25, 45), (1, 27, 49), (57, 58, 59)], ids=["a slice", "scattered", "the last files"]
)
def test_frames_with_missing_slices_are_not_stacked(tmp_path, lost):
    files = dicom_series(tmp_path, heights=[*range(20)] * 3, modality="PT")
    assert read_series(files)[0].shape == (24, 24, 20, 3)
    with pytest.raises(Unusable, match="Incomplete"):
        read_series([file for number, file in enumerate(files) if number not in lost])


def test_truncated_and_mixed_series_are_unusable(tmp_path):
    files = dicom_series(tmp_path)
    with pytest.raises(Unusable, match="2 volumes"):
        read_series(files + dicom_series(tmp_path, "other{}.dcm", series=2))
    files[9].write_bytes(files[9].read_bytes()[:-300])
    with pytest.raises(Unusable):
        read_series(files)
