"""An FDG-PET scan: its frames averaged, then registered to the template and the person's MRI."""

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from bench.imaging.preprocessing.geometry import Image, MniScan, registered
from bench.imaging.preprocessing.quality import correlation
from bench.imaging.preprocessing.scan import LIMITS, Unusable
from bench.imaging.space import grid_affine
from bench.imaging.template import brain_mask, fdg_template

# Many scanners have a 15 cm axial field of view, which cuts off the tip of the cerebellum.
LEAST_COVERED = 0.95
BRIGHT_LITRES = 1.3
# An average brain is smaller than MNI152's.
USUAL_SCALE = 0.93


def align_pet(pet: Image, said_in_mni: bool, mri: np.ndarray | None) -> MniScan:
    """Register a PET to the template, then to `mri`, a preprocessed volume, if there is one."""
    brain = brain_mask() if mri is None else mri != 0
    to_scan, steps = np.eye(4), []
    if pet.values.ndim == 4:
        pet, steps = _averaged(pet), ["frames aligned and averaged"]
    fit = correlation(pet.on_grid(to_scan), fdg_template(), brain) if said_in_mni else 0
    if fit < LIMITS["uptake"]:
        to_scan = _from_template(pet)
        steps.append("affine to MNI152")
        if mri is not None:
            # Affine, not rigid: the MRI was rescaled to MNI space, perhaps by another pipeline.
            fixed = Image(np.where(brain, mri - mri.min(), 0), grid_affine())
            to_scan = registered(fixed, pet, to_scan, "affine", 2, across_modalities=True)
            steps.append("affine to its MRI")
    covered = pet.holding(np.ones_like(pet.values)).on_grid(to_scan) > 0.5
    if (share := covered[brain].mean()) < LEAST_COVERED:
        raise Unusable(f"Incomplete: the image covers {share:.0%} of the brain")
    return MniScan(pet.on_grid(to_scan), brain & covered, steps)


def _averaged(pet: Image) -> Image:
    """The mean of the frames, each moved rigidly onto the brightest."""
    frames = [pet.holding(values) for values in np.moveaxis(pet.values, 3, 0)]
    uptake = pet.values.sum(axis=(0, 1, 2), dtype=float)
    fixed = frames[uptake.argmax()]
    total = np.zeros_like(fixed.values)
    for frame, share in zip(frames, uptake / uptake.max(), strict=True):
        # Early frames have too few counts to register.
        if frame is fixed or share < 0.5:
            total += frame.values
        else:
            motion = registered(fixed, frame, np.eye(4), "rigid", 4)
            to_voxels = np.linalg.inv(pet.affine) @ motion @ pet.affine
            total += ndimage.affine_transform(frame.values, to_voxels, order=1, mode="nearest")
    return pet.holding(total / len(frames))


def _from_template(pet: Image) -> np.ndarray:
    fixed = Image(fdg_template(), grid_affine())
    coarse = pet.binned(6).blurred(4)
    count = min(int(BRIGHT_LITRES / coarse.voxel_litres), coarse.values.size)
    bright = coarse.holding(coarse.values >= np.sort(coarse.values, axis=None)[-count])
    start = from_matvec(USUAL_SCALE * np.eye(3), bright.centre - USUAL_SCALE * fixed.centre)
    return registered(fixed, pet, registered(fixed, pet, start, "rigid", 8), "affine", 4)
