"""One scan from its files to its volume and picture, in a worker process."""

import re
from pathlib import Path

import numpy as np

from bench.imaging.copies import voxel_digest
from bench.imaging.nifti import is_simulated, read_volume, write_volume
from bench.imaging.preprocessing import quality
from bench.imaging.preprocessing.dicom import read_series
from bench.imaging.preprocessing.geometry import Image, MniScan
from bench.imaging.preprocessing.pet import align_pet
from bench.imaging.preprocessing.scan import LIMITS, Assessment, Scan, Unusable
from bench.imaging.preprocessing.t1 import align_t1
from bench.imaging.space import grid_affine, z_scored
from protocols.errors import InputError

FEWEST_SLICES = 16


def process(scan: Scan, mri: Path | None, out: Path) -> Assessment:
    """Write a scan's picture and, if it passes, its volume. A PET is registered to `mri`."""
    try:
        image = _read(scan)
        aligned = _align(scan, image, mri)
    except (Unusable, InputError) as error:
        return Assessment("set aside", str(error))
    scores = quality.scores(aligned, scan.modality)
    quality.draw(aligned, out / scan.picture)
    if low := [name for name, score in scores.items() if not score >= LIMITS[name]]:
        found = ", ".join(f"{name} {scores[name]:.2f} is under {LIMITS[name]}" for name in low)
        reason = f"Misregistered, or another kind of scan: {found}"
        return Assessment("set aside", reason, scores, aligned.steps)
    simulated = scan.format == "nifti" and is_simulated(scan.source)
    write_volume(out / scan.volume, z_scored(aligned.values, aligned.brain), simulated=simulated)
    return Assessment("done", "", scores, aligned.steps, voxel_digest(image.values))


def _align(scan: Scan, image: Image, mri: Path | None) -> MniScan:
    on_our_grid = np.allclose(image.affine, grid_affine(image.values.shape[:3]), atol=0.01)
    # The header's sform code is ignored: many tools leave it at MNI after moving the image.
    in_mni = on_our_grid or "space-MNI" in scan.source.name
    if scan.modality == "mri":
        corrected = bool(re.search("space-MNI152NLin2009cSym.*res-1x1x1", scan.source.name))
        return align_t1(image, in_mni, corrected)
    return align_pet(image, in_mni, read_volume(mri)[0] if mri else None)


def _read(scan: Scan) -> Image:
    if scan.format == "other":
        raise Unusable("ECAT and HRRT files are not read: download 'Co-registered, Averaged'")
    values, affine = read_series(scan.files) if scan.format == "dicom" else read_volume(scan.source)
    if not np.isfinite(values).all():
        values = np.nan_to_num(values, posinf=0, neginf=0)
    if values.ndim == 4 and scan.modality == "mri":
        raise Unusable(f"Not a T1: it has {values.shape[3]} frames")
    if (slices := min(values.shape[:3])) < FEWEST_SLICES:
        raise Unusable(f"Incomplete: it has {slices} slices")
    if values.min() == values.max():
        raise Unusable("Blank: every voxel has the same value")
    return Image(values, affine)
