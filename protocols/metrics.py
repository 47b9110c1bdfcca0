"""Every metric of the leaderboard, and the threshold of Sens@90Spe.

Written on NumPy because a run scores thousands of small folds, where scikit-learn's input checks
cost far more than the arithmetic. The tests hold each one to scikit-learn's value.
"""

import numpy as np

METRICS = (
    "accuracy",
    "macro_f1",
    "roc_auc",
    "pr_auc",
    "sens_at_90spe",
    "achieved_spe",
    "balanced_accuracy",
    "log_loss",
    "brier",
    "ece",
)
TWO_CLASS_METRICS = ("sensitivity", "specificity")
LOWER_IS_BETTER = frozenset({"log_loss", "brier", "ece"})
CALIBRATION_BINS = 10


def pick_threshold(scores: np.ndarray, positive: np.ndarray) -> float:
    """The lowest of the scores and infinity at which `score >= threshold` has specificity 0.90."""
    negatives = np.sort(scores[~positive])
    candidates = np.append(np.unique(scores), np.inf)
    true_negatives = np.searchsorted(negatives, candidates, side="left")
    # Whole numbers, so that exactly 90% is not lost to rounding.
    return float(candidates[np.argmax(10 * true_negatives >= 9 * len(negatives))])


def predicted_class(proba: np.ndarray) -> np.ndarray:
    """The likeliest class. Of two, the last is called from probability 0.5 on."""
    return (proba[:, 1] >= 0.5).astype(int) if proba.shape[1] == 2 else proba.argmax(axis=1)


def score_fold(
    validation_labels: np.ndarray,
    validation_proba: np.ndarray,
    test_labels: np.ndarray,
    test_proba: np.ndarray,
    focus: int,
) -> dict[str, float]:
    """All metrics on the test patients, and the `threshold` picked on the validation patients."""
    threshold = pick_threshold(validation_proba[:, focus], validation_labels == focus)
    called, positive = test_proba[:, focus] >= threshold, test_labels == focus
    scores = score(test_labels, test_proba) | {
        "sens_at_90spe": _share(called[positive]),
        "achieved_spe": _share(~called[~positive]),
    }
    ordered = {name: scores[name] for name in METRICS + TWO_CLASS_METRICS if name in scores}
    return ordered | {"threshold": threshold}


def score(labels: np.ndarray, proba: np.ndarray) -> dict[str, float]:
    """The metrics that need no threshold. Means over classes are NaN if a class is absent."""
    n_classes = proba.shape[1]
    predicted, truth = predicted_class(proba), labels[:, None] == np.arange(n_classes)
    recall = [_share(predicted[truth[:, c]] == c) for c in range(n_classes)]
    hits = np.bincount(labels[predicted == labels], minlength=n_classes)
    calls = np.bincount(predicted, minlength=n_classes)
    ranked = [1] if n_classes == 2 else range(n_classes)
    roc, pr = np.mean([_areas(proba[:, c], truth[:, c]) for c in ranked], axis=0)
    squared_error = ((proba - truth) ** 2).sum(axis=1).mean()
    scores = {
        "accuracy": _share(predicted == labels),
        "macro_f1": np.mean(2 * hits / (calls + truth.sum(axis=0)))
        if truth.any(0).all()
        else np.nan,
        "roc_auc": roc,
        "pr_auc": pr,
        "balanced_accuracy": np.mean(recall),
        "log_loss": -np.log(np.clip(proba[truth], np.finfo(float).eps, 1)).mean(),
        "brier": squared_error / 2 if n_classes == 2 else squared_error,
        "ece": _calibration_error(proba.max(axis=1), predicted == labels),
    }
    if n_classes == 2:
        scores |= {"sensitivity": recall[1], "specificity": recall[0]}
    return {name: float(value) for name, value in scores.items()}


def _share(mask: np.ndarray) -> float:
    return float(mask.mean()) if len(mask) else np.nan


def _areas(scores: np.ndarray, positive: np.ndarray) -> tuple[float, float]:
    """ROC-AUC and average precision, with tied scores as one step."""
    if positive.all() or not positive.any():
        return np.nan, np.nan
    _, step = np.unique(-scores, return_inverse=True)
    true, false = np.bincount(step, positive), np.bincount(step, ~positive)
    found = true.cumsum()
    roc = (false * (found - true / 2)).sum() / (true.sum() * false.sum())
    return roc, (true * found / (found + false.cumsum())).sum() / true.sum()


def _calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The gap between top-class confidence and accuracy, averaged over equal-width bins."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return np.abs(np.bincount(bins, correct - confidence)).sum() / len(confidence)
