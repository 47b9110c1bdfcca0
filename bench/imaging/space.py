"""The MNI152 grid that every volume shares, with z-scoring and downsampling."""

from collections.abc import Sequence

import numpy as np

Shape = tuple[int, ...]

SHAPE = (96, 112, 96)
EXTENT_MM = 2.0 * np.array(SHAPE)
CENTRE_MM = np.array([0.0, -17.0, 5.0])
LARGEST_BRAIN_LITRES = 2.6


def grid_affine(shape: Shape = SHAPE) -> np.ndarray:
    """From voxel indices to RAS+ millimetres."""
    voxel = EXTENT_MM / shape
    affine = np.diag([*voxel, 1.0])
    affine[:3, 3] = CENTRE_MM - (EXTENT_MM - voxel) / 2
    return affine


def z_scored(values: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """Mean 0 and standard deviation 1 in the brain, and zero outside it."""
    inside = values[brain]
    volume = np.zeros(values.shape, np.float32)
    volume[brain] = (inside - inside.mean()) / inside.std()
    return volume


def shrunk(volume: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Downsample to at most `shape` by area averaging, keeping the field of view."""
    for axis, (old, new) in enumerate(zip(volume.shape, shape, strict=True)):
        if new < old:
            edges = np.linspace(0, old, new + 1, dtype=np.float32)[:, None]
            covered = np.diff(np.clip(edges - np.arange(old, dtype=np.float32), 0, 1), axis=0)
            volume = np.moveaxis(np.tensordot(covered * (new / old), volume, (1, axis)), 0, axis)
    return volume
