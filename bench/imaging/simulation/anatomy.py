"""Simulated brains: the template, warped for each person and changed by age and disease.

Each region loses the same fraction as its measure in the simulated table, so volumes and measures
agree. Mean severity differs by about 0.4 between dementia and normal cognition.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from bench.imaging.space import CENTRE_MM, EXTENT_MM, SHAPE, Shape, grid_affine, z_scored
from bench.imaging.template import FLUID, GREY, fdg_template, template


@dataclass(frozen=True)
class Change:
    """The fraction of tissue or uptake lost at severity 1 and a year, and its SD across people."""

    by_disease: float
    per_year: float
    spread: float


CHANGES = {
    "medial_temporal": Change(0.48, 0.002, 0.04),
    "cortex": Change(0.14, 0.003, 0.04),
    "ventricle_wall": Change(0.30, 0.005, 0.12),
    "temporoparietal": Change(0.37, 0.001, 0.04),
}
REFERENCE_AGE = 73
# Centres in the right hemisphere, mirrored to the left, and radii: millimetres of MNI space.
REGIONS = {
    "medial_temporal": [((25, -10, -22), 12), ((29, -27, -12), 10)],
    "ventricle_wall": [((14, 14, 12), 12), ((18, -15, 24), 12), ((26, -44, 14), 12)],
    "temporoparietal": [((46, -62, 36), 18), ((58, -42, -8), 15), ((4, -54, 32), 14)],
}
WARP_MM = 1.5
WARP_KNOTS = 7
NOISE = {"mri": 0.025, "pet": 0.02}
RESIDUAL_BIAS = 0.02
ORIGIN_MM = grid_affine()[:3, 3:]


@dataclass(frozen=True)
class Person:
    """One person's maps over the voxels of their `brain`, and their offset for each change."""

    brain: np.ndarray
    position: np.ndarray
    map: Callable[[str], np.ndarray]  # computed on first use, since a modality needs only some
    offsets: dict[str, float]


class Anatomy:
    """Draws people and their scans on a grid of `shape`."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        # A voxel averages what it covers, as in a scan that was shrunk from the full grid.
        blur = np.sqrt((np.divide(SHAPE, shape) ** 2 - 1) / 12)
        maps = {"brain": template("brain"), "grey": template("grey")}
        maps |= {"mri": template("t1"), "pet": fdg_template()}
        self.maps = {name: ndimage.gaussian_filter(m, blur) for name, m in maps.items()}

        # Work only where some person's brain can be.
        affine = grid_affine(shape)
        points = affine[:3, :3] @ np.indices(shape).reshape(3, -1) + affine[:3, 3:]
        reach = ndimage.distance_transform_edt(template("brain") < 0.5, 2) < 3 * WARP_MM
        self.near = np.flatnonzero(_sample(reach, points, order=0))
        self.points = points[:, self.near]
        self.position = (self.points.T - CENTRE_MM) / (EXTENT_MM / 3)
        self.knots = [_bumps(size) for size in shape]

    def person(self, rng: np.random.Generator) -> Person:
        knots = rng.normal(0, WARP_MM, (3, *[WARP_KNOTS] * 3))
        for bumps in self.knots:
            knots = np.tensordot(knots, bumps, (1, 1))
        points = self.points + knots.reshape(3, -1)[:, self.near]
        brain = _sample(self.maps["brain"], points) > 0.5
        points = points[:, brain]

        @cache
        def own_map(name: str) -> np.ndarray:
            return (
                _region(REGIONS[name], points)
                if name in REGIONS
                else _sample(self.maps[name], points)
            )

        offsets = {name: rng.normal(0, change.spread) for name, change in CHANGES.items()}
        mask = np.zeros(self.shape, bool)
        mask.flat[self.near[brain]] = True
        return Person(mask, self.position[brain], own_map, offsets)

    def scan(
        self, person: Person, modality: str, age: float, severity: float, rng: np.random.Generator
    ) -> np.ndarray:
        lost = {
            name: c.by_disease * severity
            + c.per_year * (age - REFERENCE_AGE)
            + person.offsets[name]
            for name, c in CHANGES.items()
        }
        grey_lost = lost["cortex"] + lost["medial_temporal"] * person.map("medial_temporal")
        if modality == "mri":
            values = person.map("mri") - (GREY - FLUID) * person.map("grey") * grey_lost
            values -= (values - FLUID) * lost["ventricle_wall"] * person.map("ventricle_wall")
        else:
            idle = lost["temporoparietal"] * person.map("temporoparietal")
            values = person.map("pet") * (1 - grey_lost / 2 - idle)
        values *= 1 + person.position @ rng.normal(0, RESIDUAL_BIAS, 3)
        values += NOISE[modality] * rng.standard_normal(len(values), np.float32)
        volume = np.zeros(self.shape, np.float32)
        volume[person.brain] = values
        return z_scored(volume, person.brain)


def _sample(volume: np.ndarray, points: np.ndarray, order: int = 1) -> np.ndarray:
    """A map of the full grid at `points` (3, n), in millimetres."""
    indices = (points - ORIGIN_MM) / 2
    return ndimage.map_coordinates(volume, indices, order=order)


def _region(blobs: list[tuple[tuple[int, int, int], int]], points: np.ndarray) -> np.ndarray:
    """1 in the core of a blob, falling to a half at its radius."""
    x, y, z = points.astype(np.float32)
    squared = [((abs(x) - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) / r**2 for (a, b, c), r in blobs]
    # Capped, because subnormal floats are slow.
    return np.exp2(-np.minimum(np.min(squared, axis=0) ** 2, 30))


def _bumps(size: int) -> np.ndarray:
    """Gaussian interpolation weights (size, knots), normalised to preserve variance."""
    at = (np.arange(size) + 0.5) / size * (WARP_KNOTS - 1)
    weights = np.exp(-((at[:, None] - np.arange(WARP_KNOTS)) ** 2))
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)
