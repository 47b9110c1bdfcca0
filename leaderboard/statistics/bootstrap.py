"""The paired patient bootstrap: how a difference between fixed models varies with the patients."""

from collections.abc import Iterator

import numpy as np

from leaderboard.predictions import Predictions
from leaderboard.statistics.paired import PairedTest
from leaderboard.statistics.weighted import draw_weights, weighted_scores
from protocols.hashing import derive_seed
from protocols.metrics import pick_threshold

DRAWS = 2000
_BLOCK = 250  # draws held in memory at a time


def resamples(labels: np.ndarray, seed: int, draws: int = DRAWS) -> Iterator[np.ndarray]:
    generator = np.random.default_rng(derive_seed(seed, "bootstrap"))
    for start in range(0, draws, _BLOCK):
        yield draw_weights(labels, min(_BLOCK, draws - start), generator)


def bootstrap(predictions: Predictions, focus: int, seed: int, draws: int = DRAWS) -> PairedTest:
    """Each draw is shared by all methods, folds and repeats, and scored as the leaderboard is."""
    thresholds = [
        [
            pick_threshold(p[:, focus], fold.validation.labels == focus)
            for p in fold.validation.proba
        ]
        for fold in predictions.folds
    ]
    blocks = [
        _mean_over_folds(predictions, weights, focus, thresholds)
        for weights in resamples(predictions.labels, seed, draws)
    ]
    replicates = {metric: np.hstack([block[metric] for block in blocks]) for metric in blocks[0]}
    return PairedTest("patient bootstrap", replicates, 1, degrees_of_freedom(predictions.labels))


def degrees_of_freedom(labels: np.ndarray) -> int:
    """Those of the smallest class, because the bootstrap of a few patients is too narrow."""
    return np.unique(labels, return_counts=True)[1].min() - 1


def _mean_over_folds(
    predictions: Predictions, weights: np.ndarray, focus: int, thresholds: list[list[float]]
) -> dict[str, np.ndarray]:
    """A fold that lost a whole class in a draw is left out of that draw's mean."""
    total, count = np.array(0.0), np.array(0)
    for fold, picked in zip(predictions.folds, thresholds, strict=True):
        drawn = weights[fold.patients]
        scores = [
            weighted_scores(fold.test.labels, proba, drawn, focus, threshold)
            for proba, threshold in zip(fold.test.proba, picked, strict=True)
        ]
        values = np.array([list(method.values()) for method in scores])
        known = ~np.isnan(values)
        total, count = total + np.where(known, values, 0), count + known
    means = total / np.where(count > 0, count, np.nan)
    return dict(zip(scores[0], means.swapaxes(0, 1), strict=True))
