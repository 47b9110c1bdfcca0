"""The paired patient bootstrap: how a difference between fixed models varies with the patients."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from leaderboard.predictions import Predictions
from leaderboard.statistics.paired import Replicated
from protocols.censoring import CENSORED
from protocols.hashing import derive_seed

DRAWS = 2000
_BLOCK = 250  # draws held in memory at a time


def resamples(labels: np.ndarray, seed: int, draws: int = DRAWS) -> Iterator[np.ndarray]:
    """Blocks of weights, (patients, draws): each class is resampled with replacement."""
    generator = np.random.default_rng(derive_seed(seed, "bootstrap"))
    for start in range(0, draws, _BLOCK):
        block = min(_BLOCK, draws - start)
        weights = np.zeros((len(labels), block))
        for label in np.unique(labels):
            own = np.flatnonzero(labels == label)
            picks = own[generator.integers(len(own), size=(len(own), block))]
            np.add.at(weights.reshape(-1), (picks * block + np.arange(block)).ravel(), 1.0)
        yield weights


def bootstrap(
    predictions: Predictions, focus: int, seed: int, draws: int = DRAWS, vary_shares: bool = False
) -> Replicated:
    """Each draw is shared by all methods, folds and repeats, and scored as the leaderboard is.

    `vary_shares` also draws the classes' shares from a Dirichlet distribution. Metrics such as the
    log loss depend on them, and unlike in an unstratified bootstrap no draw loses a class.
    """
    labels, blocks = predictions.labels, defaultdict(list)
    strata = np.where(predictions.known, labels, labels.max() + 1)  # the censored are one too
    sizes, generator = np.bincount(strata), np.random.default_rng(derive_seed(seed, "shares"))
    for weights in resamples(labels, seed, draws):
        if vary_shares:
            totals = generator.gamma(sizes[:, None], size=(len(sizes), weights.shape[1]))
            weights *= totals[strata] / sizes[strata, None]
        folds = [fold.scores(focus, weights[fold.patients]) for fold in predictions.folds]
        for metric in folds[0]:
            # A fold that lost a whole class in a draw is left out of that draw's mean.
            mean = np.ma.masked_invalid([fold[metric] for fold in folds]).mean(axis=0)
            blocks[metric].append(mean.filled(np.nan))
    replicates = {metric: np.hstack(means) for metric, means in blocks.items()}
    return Replicated(replicates, 1, degrees_of_freedom(labels))


def degrees_of_freedom(labels: np.ndarray) -> int:
    """Those of the smallest class, because the bootstrap of a few patients is too narrow."""
    return np.unique_counts(labels[labels != CENSORED]).counts.min() - 1
