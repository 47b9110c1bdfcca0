"""Resampling, bias correction and registration, by SimpleITK.

Transforms are 4x4 matrices from millimetres in the fixed image to millimetres in the moving one.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import ndimage

from bench.imaging.space import SHAPE, grid_affine


@dataclass(frozen=True)
class Image:
    values: np.ndarray
    affine: np.ndarray

    @property
    def voxel_litres(self) -> float:
        return abs(np.linalg.det(self.affine)) / 1e6

    @property
    def centre(self) -> np.ndarray:
        """The centre of mass, in millimetres."""
        sums = [self.values.sum(others, float) for others in ((1, 2), (0, 2), (0, 1))]
        return apply_affine(self.affine, [np.average(range(len(s)), weights=s) for s in sums])

    def holding(self, values: np.ndarray) -> Self:
        return replace(self, values=values)

    def cropped(self, mask: np.ndarray, margin: int) -> Self:
        (tight,) = ndimage.find_objects(mask.view(np.uint8))
        box = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in tight)
        corner = from_matvec(np.eye(3), [side.start for side in box])
        return replace(self, values=self.values[box], affine=self.affine @ corner)

    def blurred(self, mm: float | np.ndarray) -> Self:
        sigma = mm / voxel_sizes(self.affine)
        return self.holding(ndimage.gaussian_filter(np.float32(self.values), sigma, truncate=3))

    def binned(self, mm: float) -> Self:
        """Averaged over blocks of whole voxels, about `mm` wide."""
        factors = np.maximum(np.round(mm / voxel_sizes(self.affine)), 1).astype(int)
        if factors.max() == 1:
            return self
        small = sitk.BinShrink(self.itk(), factors.tolist())
        step = from_matvec(np.diag(factors).astype(float), (factors - 1) / 2)
        return replace(self, values=sitk.GetArrayFromImage(small).T, affine=self.affine @ step)

    def on_grid(self, transform: np.ndarray) -> np.ndarray:
        """The values on our MNI grid, which `transform` maps into this image."""
        to_voxels = np.linalg.inv(self.affine) @ transform @ grid_affine()
        # Anti-aliasing for 2 mm voxels.
        smooth = self.blurred(np.sqrt(np.maximum(4 - voxel_sizes(self.affine) ** 2, 0) / 12))
        return ndimage.affine_transform(smooth.values, to_voxels, output_shape=SHAPE, order=1)

    def itk(self) -> sitk.Image:
        image = sitk.GetImageFromArray(np.asarray(self.values.T, np.float32))
        spacing = voxel_sizes(self.affine)
        image.SetSpacing(spacing.tolist())
        image.SetDirection((self.affine[:3, :3] / spacing).ravel().tolist())
        image.SetOrigin(self.affine[:3, 3].tolist())
        return image


@dataclass(frozen=True)
class MniScan:
    """A scan and its brain mask on the MNI grid, and the steps applied."""

    values: np.ndarray
    brain: np.ndarray
    steps: list[str]


def bias_corrected(image: Image, brain: np.ndarray) -> Image:
    """N4. The field is smooth, so it is fitted at 5 mm and divided out at full size."""
    coarse = image.binned(5)
    inside = (image.holding(brain).binned(5).values > 0.9) & (coarse.values > 0)
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([30, 30, 20])
    n4.Execute(coarse.itk(), sitk.Cast(coarse.holding(inside).itk(), sitk.sitkUInt8))
    log_field = sitk.Resample(
        n4.GetLogBiasFieldAsImage(coarse.itk()), image.itk(), useNearestNeighborExtrapolator=True
    )
    return image.holding(image.values / np.exp(sitk.GetArrayFromImage(log_field).T))


def registered(
    fixed: Image,
    moving: Image,
    start: np.ndarray,
    motion: Literal["rigid", "affine"],
    mm: float,
    across_modalities: bool = False,
) -> np.ndarray:
    """Register `moving` to `fixed` at a resolution of `mm`, from the transform `start`."""
    fixed, moving = (image.binned(mm).blurred(mm / 3) for image in (fixed, moving))
    change = sitk.Euler3DTransform() if motion == "rigid" else sitk.AffineTransform(3)
    change.SetCenter(fixed.centre.tolist())
    method = sitk.ImageRegistrationMethod()
    if across_modalities:
        method.SetMetricAsMattesMutualInformation(32)
        # The fixed image is skull-stripped, so the metric must ignore the scalp.
        near = ndimage.binary_dilation(fixed.values > 0, iterations=4)
        method.SetMetricFixedMask(fixed.holding(near).itk())
    else:
        method.SetMetricAsCorrelation()
    samples = 100_000 if across_modalities else 20_000
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(1, samples / fixed.values.size), seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        mm / 2, mm / 200, 100, relaxationFactor=0.6, gradientMagnitudeTolerance=1e-8
    )
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(change)
    placed = replace(moving, affine=np.linalg.inv(start) @ moving.affine)
    method.Execute(fixed.itk(), placed.itk())
    linear = np.reshape(change.GetMatrix(), (3, 3))
    return start @ from_matvec(linear, change.TransformPoint((0, 0, 0)))
