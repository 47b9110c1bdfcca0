"""CASCADE-Net's brain maps, averaged over the folds."""

from dataclasses import dataclass

import numpy as np

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.board import Board
from leaderboard.results import Explanation
from protocols.metrics import predicted_class


@dataclass(frozen=True)
class BrainMaps:
    """`maps` is (classes, months, x, y, z); `patients` counts those predicted as each class."""

    patients: dict[str, int]
    months: np.ndarray
    maps: np.ndarray
    backdrop: np.ndarray


def brain_maps(
    explanations: list[Explanation], board: Board, method: str, stream: str
) -> BrainMaps | None:
    """Each fold is scaled to mean 1 in the brain, since gradients differ in size by model."""
    classes, position = board.run.classes, board.predictions.methods.index(method)
    folds = {(fold.repeat, fold.number): fold for fold in board.predictions.folds}
    months = np.unique(np.concatenate([one.arrays["map_months"] for one in explanations]))
    backdrop = sum(one.arrays[f"{stream}_mean"].astype(float) for one in explanations)
    total = np.zeros((len(classes), len(months), *np.shape(backdrop)), np.float32)
    weight, patients = np.zeros((*total.shape[:2], 1, 1, 1)), np.zeros(len(classes), int)
    for one in explanations:
        maps = np.abs(one.arrays[f"{stream}_map"], dtype=np.float32)
        called = predicted_class(folds[one.repeat, one.fold].test.proba[position])
        sizes = np.bincount(called, minlength=len(classes))
        known = np.isfinite(maps).all(axis=(2, 3, 4), keepdims=True)
        share = known * sizes[:, None, None, None, None]
        columns = months.searchsorted(one.arrays["map_months"])
        mean = np.nanmean(maps[..., one.arrays[f"{stream}_mean"] != 0])
        total[:, columns] += share * np.nan_to_num(maps / (mean or 1))
        weight[:, columns] += share
        patients += sizes
    patients //= len(board.predictions.passes)
    shown = np.flatnonzero(patients >= SMALLEST_GROUP)
    if not total[shown].any():
        return None
    scanned = weight[shown].any(axis=(0, 2, 3, 4))
    maps = (total / np.where(weight > 0, weight, np.nan))[shown][:, scanned]
    counts = {classes[label]: int(patients[label]) for label in shown}
    return BrainMaps(counts, months[scanned], maps, np.asarray(backdrop) / len(explanations))
