"""A T1 scan: brain extraction, N4 and affine registration to MNI152."""

import warnings
from functools import cache
from typing import Any

import numpy as np
from nibabel.affines import from_matvec, voxel_sizes
from scipy import ndimage

from bench.imaging.preprocessing.geometry import Image, MniScan, bias_corrected, registered
from bench.imaging.preprocessing.quality import dice
from bench.imaging.preprocessing.scan import LIMITS, Unusable
from bench.imaging.space import LARGEST_BRAIN_LITRES, grid_affine
from bench.imaging.template import brain_mask, template

SMALLEST_BRAIN_LITRES = 0.8
# The brainstem and the tip of the cerebellum may touch the edge of the image.
LARGEST_CUT_CM2 = 25


def align_t1(head: Image, said_in_mni: bool, corrected: bool) -> MniScan:
    """Skull-strip, bias-correct and register a T1, skipping the steps that it has had."""
    steps = []
    if np.count_nonzero(head.values) * head.voxel_litres > LARGEST_BRAIN_LITRES:
        head = head.binned(1.1)
        mask = _extracted(head.values)
        steps.append("brain extraction")
    else:
        mask = ndimage.binary_fill_holes(head.values != 0)
    _check_whole(head.holding(mask))
    head, brain = head.cropped(mask, margin=6), head.holding(mask).cropped(mask, margin=6)

    inside = head.values[brain.values]
    if inside.mean() < inside.std():
        # Already z-scored. Lift the brain above its background, as in the template.
        head = head.holding(np.where(brain.values, head.values - inside.min(), 0))
    elif not corrected:
        head = bias_corrected(head, brain.values)
        steps.append("N4")

    if said_in_mni:
        placed = brain.on_grid(np.eye(4)) > 0.5
        if dice(placed, brain_mask()) >= LIMITS["dice"]:
            return MniScan(head.on_grid(np.eye(4)), placed, steps)
    to_scan = _to_scan(head, brain)
    placed = brain.on_grid(to_scan) > 0.5
    return MniScan(head.on_grid(to_scan), placed, [*steps, "affine to MNI152"])


def _to_scan(head: Image, brain: Image) -> np.ndarray:
    fixed = Image(template("t1"), grid_affine())
    moving = head.holding(head.values * brain.values).binned(2)
    litres = brain.values.sum() * brain.voxel_litres
    scale = np.cbrt(litres / (brain_mask().sum() * fixed.voxel_litres))
    shift = brain.centre - scale * fixed.holding(brain_mask()).centre
    transform = registered(fixed, moving, from_matvec(scale * np.eye(3), shift), "rigid", 8)
    for mm in (4, 2):
        transform = registered(fixed, moving, transform, "affine", mm)
    return transform


@cache
def _deepbet() -> Any:
    import torch  # Stripped scans do not need it.
    from deepbet import BrainExtraction

    if not hasattr(torch.jit, "load"):
        raise Unusable("Brain extraction needs an older torch: pip install 'torch<2.16'")
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch 2.15 warns of it
        return BrainExtraction(no_gpu=True)


def _extracted(values: np.ndarray) -> np.ndarray:
    try:
        return _deepbet().postprocess(_deepbet().run_model(values.copy()) > 0.5)
    except (AssertionError, ValueError):
        raise Unusable("No brain was found") from None


def _check_whole(brain: Image) -> None:
    # Registration would stretch a cut brain over the whole template, so Dice misses it.
    for axis, thickness in enumerate(voxel_sizes(brain.affine)):
        voxels = max(brain.values.take(side, axis).sum() for side in (0, -1))
        if (cut := voxels * brain.voxel_litres * 1e4 / thickness) > LARGEST_CUT_CM2:
            raise Unusable(f"Incomplete: the image's edge cuts {cut:.0f} cm² through the brain")
    litres = brain.values.sum() * brain.voxel_litres
    if not SMALLEST_BRAIN_LITRES < litres < LARGEST_BRAIN_LITRES:
        raise Unusable(f"No whole brain was found: {litres:.1f} litres")
