"""How well `bench preprocess` aligns one head, turned, reordered and shaded in several ways.

The head is `ch2` from Debian's mricron-data. A dark ball planted in its left hemisphere shows
whether left and right were kept.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from nibabel.orientations import axcodes2ornt, ornt_transform
from nilearn.datasets import load_mni152_brain_mask
from nilearn.image import resample_to_img
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bench.imaging.preprocessing.batch import preprocess_scans
from bench.imaging.preprocessing.quality import dice

CH2 = Path("/usr/share/mricron/templates/ch2.nii.gz")
LEFT_WHITE_MATTER = (-27, -12, 34)
# Degrees about x, y and z; the axes' order in the file; the bias at the edge of the image.
CASES = [
    ((0, 0, 0), "RAS", 0.0),
    ((20, 0, 0), "PIL", 0.0),
    ((-20, 0, 0), "LAS", 0.3),
    ((0, 20, 0), "LPI", 0.0),
    ((0, 0, -20), "SRA", 0.3),
    ((0, 0, 0), "RAS", 0.6),
    ((20, 20, 20), "ASL", 0.4),
    ((-20, 20, -20), "ILP", 0.4),
]


def distorted(head: Path, degrees: tuple, axes: str, bias: float) -> nib.Nifti1Image:
    """The voxels themselves are turned, as when a patient lies askew."""
    image = nib.Nifti1Image.from_filename(head)
    values = np.pad(image.get_fdata(dtype=np.float32), 12)
    affine = image.affine @ from_matvec(np.eye(3), [-12] * 3)
    x, y, z = np.ix_(*map(np.arange, values.shape))
    a, b, c = apply_affine(np.linalg.inv(affine), LEFT_WHITE_MATTER)
    values[(x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 < 7**2] *= 0.2
    turn = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    middle = np.divide(values.shape, 2)
    values = ndimage.affine_transform(values, turn, middle - turn @ middle, order=1)
    values *= np.exp(bias * (x / middle[0] - 1)) * np.exp(bias / 2 * (z / middle[2] - 1))
    order = ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(axes))
    return nib.Nifti1Image(values, affine).as_reoriented(order)


def mni_dice(file: Path) -> float:
    """Against nilearn's own mask, placed by the file's header."""
    image = nib.Nifti1Image.from_filename(file)
    mask = resample_to_img(load_mni152_brain_mask(), image, interpolation="nearest")
    return dice(image.get_fdata() != 0, mask.get_fdata() > 0)


def left_minus_right(file: Path) -> float:
    """In standard deviations, where the ball was planted and opposite it."""
    image = nib.Nifti1Image.from_filename(file)
    x, y, z = LEFT_WHITE_MATTER
    voxels = apply_affine(np.linalg.inv(image.affine), [(x, y, z), (-x, y, z)])
    left, right = ndimage.map_coordinates(image.get_fdata(), voxels.T, order=1)
    return left - right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--out", type=Path, help="keep the volumes and their page here")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        heads, out = Path(scratch, "heads"), options.out or Path(scratch, "out")
        heads.mkdir()
        for number, case in enumerate(CASES):
            distorted(CH2, *case).to_filename(heads / f"{number}.nii")
        outcomes = preprocess_scans(heads, out, jobs=options.jobs)
        print("| Degrees | Axes | Bias | Dice | Left and right |\n|---|---|--:|--:|---|")
        for outcome in sorted(outcomes, key=lambda outcome: outcome.scan.source):
            degrees, axes, bias = CASES[int(outcome.scan.source.stem)]
            found = f"| {outcome.result.reason}"
            if (file := out / outcome.scan.volume).exists():
                found = (
                    f"{mni_dice(file):.3f} | {'kept' if left_minus_right(file) < -2 else 'LOST'}"
                )
            print(f"| {degrees} | {axes} | {bias} | {found} |")


if __name__ == "__main__":
    main()
