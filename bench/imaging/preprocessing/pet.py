"""An FDG-PET scan: registration to the same person's MRI, or else to the template."""

import numpy as np
from nibabel.affines import from_matvec

from bench.imaging.preprocessing.geometry import Aligned, Image, registered
from bench.imaging.preprocessing.quality import correlation
from bench.imaging.preprocessing.scan import LIMITS, Unusable
from bench.imaging.space import grid_affine
from bench.imaging.template import brain_mask, fdg_template

# ADNI's scanners see 15 cm from top to bottom, and often lose the tip of the cerebellum.
LEAST_COVERED = 0.95
BRIGHT_LITRES = 1.3
# An average brain is smaller than MNI152's.
USUAL_SCALE = 0.93


def align_pet(pet: Image, said_in_mni: bool, mri: Aligned | None) -> Aligned:
    brain = brain_mask() if mri is None else mri.brain
    if said_in_mni and _fit(pet, brain) >= LIMITS["uptake"]:
        to_scan, steps = np.eye(4), []
    elif mri is None:
        to_scan, steps = _to_template(pet, None), ["affine to MNI152, without an MRI"]
    else:
        to_scan, steps = _to_mri(pet, mri), ["registered to its MRI"]
    covered = pet.holding(np.ones_like(pet.values)).on_grid(to_scan) > 0.5
    if (share := covered[brain].mean()) < LEAST_COVERED:
        raise Unusable(f"Incomplete: the image covers {share:.0%} of the brain")
    return Aligned(pet.on_grid(to_scan), brain & covered, to_scan, steps)


def _fit(pet: Image, brain: np.ndarray) -> float:
    return correlation(pet.on_grid(np.eye(4)), fdg_template(), brain)


def _to_template(pet: Image, to_head: np.ndarray | None) -> np.ndarray:
    """The transform to `pet`: rigid after `to_head`, which has the head's size, or else affine."""
    sized = np.diag([*[USUAL_SCALE] * 3, 1]) if to_head is None else to_head
    fixed = Image(fdg_template(), sized @ grid_affine())
    coarse = pet.binned(6).blurred(4)
    count = min(int(BRIGHT_LITRES / coarse.voxel_litres), coarse.values.size)
    bright = coarse.holding(coarse.values >= np.sort(coarse.values, axis=None)[-count])
    motion = from_matvec(np.eye(3), bright.centre - fixed.centre)
    motion = registered(fixed, pet, motion, "rigid", 8)
    return registered(fixed, pet, motion, "affine" if to_head is None else "rigid", 4) @ sized


def _to_mri(pet: Image, mri: Aligned) -> np.ndarray:
    """Matching the template's uptake comes close; mutual information with the MRI finishes."""
    rough = _to_template(pet, mri.to_scan)
    lifted = np.where(mri.brain, mri.values - mri.values.min(), 0)
    fixed = Image(lifted, rough @ grid_affine())
    motion = registered(
        fixed,
        pet,
        np.eye(4),
        "affine" if mri.to_scan is None else "rigid",
        2,
        across_modalities=True,
    )
    return motion @ rough
