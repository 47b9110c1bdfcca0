"""DeLong's test, for one ROC-AUC or for a mean of them over classes and folds."""

import numpy as np

from leaderboard.predictions import Predictions
from leaderboard.statistics.paired import Replicated
from protocols.metrics import ranked_classes


def delong(predictions: Predictions) -> Replicated:
    """Adds up each patient's influence on every AUC in the mean, which keeps their covariances."""
    labels = predictions.labels
    n_classes = predictions.folds[0].test.proba.shape[2]
    ranked = ranked_classes(n_classes)
    sizes = np.bincount(labels[predictions.known], minlength=n_classes)
    influence = np.zeros((len(predictions.methods), len(labels)))
    if sizes.min() < 2:
        return Replicated({"roc_auc": influence * np.nan}, 1, np.inf)

    for fold in predictions.folds:
        for method, proba in enumerate(fold.test.proba):
            each = [
                _influence(proba[:, c], fold.test.labels == c, fold.test.weights) for c in ranked
            ]
            influence[method, fold.patients] += np.mean(each, axis=0) / len(predictions.folds)
    for label, size in enumerate(sizes):
        own = influence[:, labels == label]
        influence[:, labels == label] = (own - own.mean(1)[:, None]) * np.sqrt(size / (size - 1))
    # The variance is now the sum of squares.
    return Replicated({"roc_auc": influence}, np.sqrt(len(labels) - 1), np.inf)


def _influence(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    influence = np.empty(len(scores))
    for side, sign in ((positive, 1), (~positive, -1)):
        own, order = sign * scores[side], np.argsort(sign * scores[~side])
        others, below = sign * scores[~side][order], np.append(0, weights[~side][order].cumsum())
        beaten = sum(below[others.searchsorted(own, s)] for s in ("left", "right")) / 2 / below[-1]
        share = weights[side] / weights[side].sum()
        influence[side] = share * (beaten - share @ beaten)
    return influence
