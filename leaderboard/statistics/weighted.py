"""The metrics of `protocols.metrics` for many resamples at once.

`weights` is (patients, draws), int32: how often each patient was drawn. Scores are sorted once, so
a draw costs a few additions a patient. A metric is NaN in a draw that lacks a class it needs.
"""

import numpy as np

from protocols.metrics import CALIBRATION_BINS, predicted_class


def draw_weights(labels: np.ndarray, draws: int, generator: np.random.Generator) -> np.ndarray:
    """Resample the patients of each class with replacement."""
    weights = np.empty((len(labels), draws), np.int32)
    for label in np.unique(labels):
        size = (labels == label).sum()
        picks = generator.integers(size, size=(size, draws)) * draws + np.arange(draws)
        weights[labels == label] = np.bincount(picks.ravel(), minlength=picks.size).reshape(
            size, -1
        )
    return weights


def ranked_classes(n_classes: int) -> range:
    """The classes whose curves count: all, or the last of two."""
    return range(n_classes == 2, n_classes)


def areas(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """ROC-AUC and average precision, (2, draws), with tied scores as one step."""
    order = np.argsort(-scores)
    positives, negatives = order[positive[order]], order[~positive[order]]
    drawn, ranks = weights[positives], -scores[positives]
    true, false = _running_total(drawn), _running_total(weights[negatives])
    found = true[ranks.searchsorted(ranks, "right")]
    ahead = false[(-scores[negatives]).searchsorted(ranks, "left")]
    ahead_or_tied = false[(-scores[negatives]).searchsorted(ranks, "right")]
    misordered = (drawn * (ahead + ahead_or_tied)).sum(axis=0, dtype=np.int64) / 2
    precision = (drawn * found / np.maximum(found + ahead_or_tied, 1)).sum(axis=0)
    size = np.where(false[-1] > 0, true[-1], 0).astype(float)
    return np.array([1 - _ratio(misordered, size * false[-1]), _ratio(precision, size)])


def class_scores(
    labels: np.ndarray, proba: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Recall and F1, each (classes, draws)."""
    classes = np.arange(proba.shape[1])[:, None]
    truth, called = labels == classes, predicted_class(proba) == classes
    size, calls, hits = np.split(np.vstack([truth, called, truth & called]) @ (weights * 1.0), 3)
    f1 = _ratio(2 * hits, np.where(size > 0, size + calls, 0))
    return {"recall": _ratio(hits, size), "f1": f1}


def weighted_scores(
    labels: np.ndarray, proba: np.ndarray, weights: np.ndarray, focus: int, threshold: float
) -> dict[str, np.ndarray]:
    """Every metric of the leaderboard, each (draws,)."""
    n_classes = proba.shape[1]
    truth, correct = labels[:, None] == np.arange(n_classes), predicted_class(proba) == labels
    called, positive = proba[:, focus] >= threshold, truth[:, focus]
    confidence = proba.max(axis=1)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    per_patient = [
        correct,
        -np.log(np.clip(proba[truth], np.finfo(float).eps, 1)),
        ((proba - truth) ** 2).sum(axis=1) / (2 if n_classes == 2 else 1),
        *(positive, positive & called, ~positive, ~positive & ~called),
        *((bins == np.arange(CALIBRATION_BINS)[:, None]) * (correct - confidence)),
    ]
    hits, loss, error, ill, found, well, cleared, *gaps = np.array(per_patient) @ (weights * 1.0)
    total = ill + well

    by_class = class_scores(labels, proba, weights)
    ranked = ranked_classes(n_classes)
    roc, pr = np.mean([areas(proba[:, c], truth[:, c], weights) for c in ranked], axis=0)
    scores = {
        "accuracy": _ratio(hits, total),
        "macro_f1": by_class["f1"].mean(axis=0),
        "roc_auc": roc,
        "pr_auc": pr,
        "sens_at_90spe": _ratio(found, ill),
        "achieved_spe": _ratio(cleared, well),
        "balanced_accuracy": by_class["recall"].mean(axis=0),
        "log_loss": _ratio(loss, total),
        "brier": _ratio(error, total),
        "ece": _ratio(np.abs(gaps).sum(axis=0), total),
    }
    if n_classes == 2:
        scores["specificity"], scores["sensitivity"] = by_class["recall"]
    return scores


def _running_total(weights: np.ndarray) -> np.ndarray:
    total = np.zeros((len(weights) + 1, weights.shape[1]), np.int32)
    np.cumsum(weights, axis=0, out=total[1:])
    return total


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)
