"""The MNI152 2009a symmetric template that comes with nilearn, on our 2 mm grid."""

from functools import cache
from typing import Literal

import numpy as np
from nilearn import datasets
from scipy import ndimage

from bench.imaging.space import SHAPE, grid_affine

# Intensities of pure tissue in the T1 template.
GREY, FLUID = 0.65, 0.27
PET_BLUR_MM = 3.4  # The 8 mm full width at half maximum of ADNI's uniform images.


@cache
def template(name: Literal["t1", "grey", "white", "brain"]) -> np.ndarray:
    """The skull-stripped T1, or a tissue's probability map; values from 0 to 1."""
    kinds = {"t1": "template", "grey": "gm_template", "white": "wm_template", "brain": "brain_mask"}
    image = getattr(datasets, f"load_mni152_{kinds[name]}")()
    smooth = ndimage.gaussian_filter(image.get_fdata(dtype=np.float32), 0.7, radius=1)
    to_source = np.linalg.inv(image.affine) @ grid_affine()
    return ndimage.affine_transform(smooth, to_source, output_shape=SHAPE, order=1)


def brain_mask() -> np.ndarray:
    return template("brain") > 0.5


@cache
def fdg_template() -> np.ndarray:
    """Grey matter takes up about four times as much glucose as white matter."""
    return ndimage.gaussian_filter(template("grey") + 0.25 * template("white"), PET_BLUR_MM / 2)
