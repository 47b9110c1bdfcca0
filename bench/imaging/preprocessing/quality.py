"""How well a scan fits the template, in numbers and in a picture."""

from pathlib import Path

import numpy as np
from matplotlib.image import imsave
from scipy import ndimage

from bench.imaging.preprocessing.geometry import MniScan
from bench.imaging.template import brain_mask, fdg_template, template

OUTLINE = (1.0, 0.55, 0.0)


def dice(one: np.ndarray, other: np.ndarray) -> float:
    return float(2 * (one & other).sum() / (one.sum() + other.sum()))


def correlation(one: np.ndarray, other: np.ndarray, mask: np.ndarray) -> float:
    one, other = one[mask], other[mask]
    return float(np.corrcoef(one, other)[0, 1]) if one.size and one.std() else 0.0


def scores(scan: MniScan, modality: str) -> dict[str, float]:
    both = scan.brain & brain_mask()
    if modality == "pet":
        return {"uptake": correlation(scan.values, fdg_template(), both)}
    return {
        "dice": dice(scan.brain, brain_mask()),
        "contrast": correlation(scan.values, template("t1"), both),
    }


def draw(scan: MniScan, path: Path) -> None:
    """Sagittal, coronal and axial slices under the template's outline; left is on the left."""
    low, high = np.percentile(scan.values[scan.brain], [0.5, 99.5])
    grey = np.where(scan.brain, 0.12 + 0.88 * (scan.values - low) / (high - low), 0).clip(0, 1)
    tissue = brain_mask() & (template("grey") + template("white") > 0.3)
    panels = []
    for axis, index in ((0, 43), (1, 55), (2, 52)):
        panel = np.dstack([ndimage.zoom(np.rot90(grey.take(index, axis)), 2, order=1)] * 3)
        shape = ndimage.zoom(np.float32(np.rot90(tissue.take(index, axis))), 2, order=1) > 0.5
        panel[shape & ~ndimage.binary_erosion(shape)] = OUTLINE
        panels.append(np.pad(panel, [((224 - len(panel)) // 2,) * 2, (0, 0), (0, 0)]))
    path.parent.mkdir(exist_ok=True)
    imsave(path, np.hstack(panels).clip(0, 1), pil_kwargs={"quality": 85})
