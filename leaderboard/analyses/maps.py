"""CASCADE-Net's brain maps, averaged over the folds."""

from dataclasses import dataclass

import numpy as np

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.board import Board
from leaderboard.results import Explanation


@dataclass(frozen=True)
class BrainMaps:
    """`maps` is (classes, months, x, y, z), NaN where `patients` (classes, months) are too few."""

    classes: list[str]
    months: np.ndarray
    patients: np.ndarray
    maps: np.ndarray
    backdrop: np.ndarray


def brain_maps(explanations: list[Explanation], board: Board, stream: str) -> BrainMaps | None:
    """Each fold is scaled to mean 1 in the brain, since gradients differ in size by model."""
    total, counts, backdrop = np.array(0.0), np.array(0), np.array(0.0)
    for one in explanations:
        maps, scan, sizes = (one.arrays[f"{stream}_{key}"] for key in ("map", "mean", "patients"))
        sums = np.nan_to_num(maps) * sizes[..., None, None, None]
        mean = sums.sum() / (sizes.sum() * np.count_nonzero(scan))
        total, counts = total + sums / (mean or 1), counts + sizes
        backdrop = backdrop + scan * sizes.sum()
    patients = counts // len(board.predictions.passes)
    shown = patients >= SMALLEST_GROUP
    if not total[shown].any():
        return None
    rows, columns = shown.any(axis=1), shown.any(axis=0)
    return BrainMaps(
        np.array(board.run.classes)[rows].tolist(),
        explanations[0].arrays["map_months"][columns],
        patients[rows][:, columns],
        (total / np.where(shown, counts, np.nan)[..., None, None, None])[rows][:, columns],
        backdrop / counts.sum(),
    )
