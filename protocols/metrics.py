"""Every metric of the leaderboard, and the threshold of Sens@90Spe.

Each metric is written once, for `weights` of shape (patients, draws): ones for a plain score,
counts for bootstrap resamples, or any other non-negative floats. A metric is NaN in a draw that
lacks a class it needs, and a censored patient must have weight 0. The tests hold each one to
scikit-learn's, whose input checks would cost far more than the arithmetic on many small folds.
"""

from functools import partial

import numpy as np

from protocols.censoring import FollowUp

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
C_INDEX = "c_index"  # in a forecast that keeps censored patients
LOWER_IS_BETTER = frozenset({"log_loss", "brier", "ece"})
CALIBRATION_BINS = 10
_PAIR_BLOCK = 250  # so few patients are compared pair by pair


def pick_threshold(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The lowest of the scores and infinity at which `score >= threshold` has specificity 0.90."""
    weights = np.ones(len(scores)) if weights is None else weights
    candidates, place = np.unique(scores[weights > 0], return_inverse=True)
    true_negatives = np.append(0, np.bincount(place, (weights * ~positive)[weights > 0]).cumsum())
    # With a little slack, so that exactly 90% is not lost to rounding.
    enough = true_negatives >= (0.9 - 1e-10) * true_negatives[-1]
    return float(np.append(candidates, np.inf)[enough.argmax()])


def predicted_class(proba: np.ndarray) -> np.ndarray:
    """The most probable class. With two classes, a probability of exactly 0.5 is positive."""
    return (proba[:, 1] >= 0.5).astype(int) if proba.shape[1] == 2 else proba.argmax(axis=1)


def ranked_classes(n_classes: int) -> range:
    """The classes whose ROC and precision-recall curves are scored: all, or the last of two."""
    return range(n_classes == 2, n_classes)


def score(labels: np.ndarray, proba: np.ndarray) -> dict[str, float]:
    """The metrics that need no threshold, with every patient counted once."""
    scores = weighted_scores(labels, proba, np.ones((len(labels), 1)))
    return {name: value.item() for name, value in scores.items()}


def weighted_scores(
    labels: np.ndarray, proba: np.ndarray, weights: np.ndarray, ranked: bool = True
) -> dict[str, np.ndarray]:
    """The metrics that need no threshold, each of shape (draws,).

    Unless `ranked`, the two areas are left out.
    """
    n_classes, total = proba.shape[1], weights.sum(axis=0)
    truth, correct = labels[:, None] == np.arange(n_classes), predicted_class(proba) == labels
    confidence = proba.max(axis=1)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = ((bins == np.arange(CALIBRATION_BINS)[:, None]) * (correct - confidence)) @ weights
    loss = -np.log(np.clip((proba * truth).sum(axis=1), np.finfo(float).eps, 1))
    squared_error = ((proba - truth) ** 2).sum(axis=1) / (2 if n_classes == 2 else 1)
    _, recall, f1 = class_scores(labels, proba, weights)

    def mean(values: np.ndarray) -> np.ndarray:
        if weights.shape[1] > 1:
            return _ratio(values @ weights, total)
        # Not a matrix product, whose rounding depends on the CPU: the log loss picks epochs.
        return _ratio((values[:, None] * weights).sum(axis=0), total)

    scores = {
        "accuracy": mean(correct),
        "macro_f1": f1.mean(axis=0),
        **(_mean_areas(truth, proba, weights) if ranked else {}),
        "balanced_accuracy": recall.mean(axis=0),
        "log_loss": mean(loss),
        "brier": mean(squared_error),
        "ece": _ratio(np.abs(gaps).sum(axis=0), total),
    }
    if n_classes == 2:
        scores["specificity"], scores["sensitivity"] = recall
    return scores


def _mean_areas(truth: np.ndarray, proba: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    each = [areas(proba[:, c], truth[:, c], weights) for c in ranked_classes(proba.shape[1])]
    return dict(zip(("roc_auc", "pr_auc"), np.mean(each, axis=0), strict=True))


def threshold_scores(
    called: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Sens@90Spe and its achieved specificity, given who is `called` positive at the threshold."""
    sides = np.array([positive, ~positive])
    rates = _ratio((sides & (called == positive)) @ weights, sides @ weights)
    return {"sens_at_90spe": rates[0], "achieved_spe": rates[1]}


def class_scores(labels: np.ndarray, proba: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Precision, recall and F1, as (3, classes, draws)."""
    classes = np.arange(proba.shape[1])[:, None]
    truth, called = labels == classes, predicted_class(proba) == classes
    counted = np.vstack([truth, called, truth & called], dtype=float) @ weights
    size, calls, hits = counted.reshape(3, len(classes), -1)
    return _ratio(
        np.array([hits, hits, 2 * hits]), np.array([calls, size, (size + calls) * (size > 0)])
    )


def areas(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """ROC-AUC and average precision, as (2, draws), with tied scores as one step."""
    order = np.argsort(-scores)
    positives, negatives = order[positive[order]], order[~positive[order]]
    drawn, ranks, negative_ranks = weights[positives], -scores[positives], -scores[negatives]
    true, false = _running_total(drawn), _running_total(weights[negatives])
    found = true[ranks.searchsorted(ranks, "right")]
    ahead, ahead_or_tied = (false[negative_ranks.searchsorted(ranks, s)] for s in ("left", "right"))
    pairs = true[-1] * false[-1]
    ordered = pairs - np.einsum("pd,pd->d", drawn, np.add(ahead, ahead_or_tied, out=ahead)) / 2
    called = np.add(found, ahead_or_tied, out=ahead)
    called += np.finfo(float).tiny  # so that a draw with nobody here adds 0
    precise = np.einsum("pd,pd->d", drawn, np.divide(found, called, out=found))
    return _ratio(np.array([ordered, precise]), np.array([pairs, true[-1] * (pairs > 0)]))


def halved_auc(
    labels: np.ndarray, proba: np.ndarray, weights: np.ndarray, unit_of: np.ndarray
) -> np.ndarray:
    """ROC-AUC with the `weights` (patients,) of each unit halved in turn, and last of none.

    `areas` would pass over all patients for each unit. Here, halving takes half from each pair with
    one patient in the unit, and three quarters from each with both.
    """

    def below(rank: np.ndarray, others: np.ndarray) -> np.ndarray:
        tied = np.bincount(rank, others)
        return (tied.cumsum() - tied / 2)[rank]

    by_unit, found = partial(np.bincount, unit_of, minlength=unit_of.max() + 2), []
    for label in ranked_classes(proba.shape[1]):
        positive, negative = weights * (labels == label), weights * (labels != label)
        rank = np.unique(proba[:, label], return_inverse=True)[1]
        positives, negatives = by_unit(positive), by_unit(negative)
        # The weight of the pairs in the wrong order: for each patient, and within each unit.
        wrong = negative * below(rank, positive) + positive * below(rank.max() - rank, negative)
        unit_then_rank = np.unique(unit_of * len(rank) + rank, return_inverse=True)[1]
        within = by_unit(negative * below(unit_then_rank, positive))
        within -= negatives * (positives.cumsum() - positives)
        left = wrong.sum() / 2 - by_unit(wrong) / 2 + within / 4
        pairs = (positives.sum() - positives / 2) * (negatives.sum() - negatives / 2)
        found.append(1 - _ratio(left, pairs))
    return np.mean(found, axis=0)


def concordance(
    risks: np.ndarray, follow_up: FollowUp, censoring: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Uno's C up to the horizon, as (methods, draws), for `risks` of shape (methods, patients).

    A pair is a converter and someone seen without the event at that time or later. It counts with
    the square of the converter's `censoring` weight. Here `weights` hold no censoring weights.
    """
    _, moment = np.unique(follow_up.time, return_inverse=True)
    order = np.argsort(rank := 2 * moment + ~follow_up.event)
    own = weights * np.where(follow_up.labels == 1, censoring**2, 0)[:, None]
    # Equal risks order half of all pairs.
    risks = np.vstack([risks, np.zeros(len(rank))])
    ordered = _ordered_pairs(risks[:, order], rank[order], own[order], weights[order])
    return _ratio(ordered[:-1], 2 * ordered[-1])


def _ordered_pairs(
    risks: np.ndarray, rank: np.ndarray, own: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The weight of the pairs in which the one of lower `rank` has the higher risk; a tie is half.

    The patients are sorted by rank, and the first of a pair counts by `own`. Halving them again
    and again takes a time of n log n.
    """
    if not own.any() or rank[0] == rank[-1]:
        return np.zeros((len(risks), weights.shape[1]))
    is_small = len(rank) <= _PAIR_BLOCK
    cut = len(rank) if is_small else rank.searchsorted(max(rank[len(rank) // 2], rank[0] + 1))
    first = np.flatnonzero(own[:cut].any(axis=1))
    counted, found = own[first], []
    for risk in risks:
        if is_small:
            halves = np.add(risk[first, None] > risk, risk[first, None] >= risk, dtype=np.int8)
            lower = (halves * (rank[first, None] < rank)) @ weights
        else:
            order = cut + np.argsort(risk[cut:])
            total, sides = _running_total(weights[order]), ("left", "right")
            lower = sum(total[risk[order].searchsorted(risk[first], side)] for side in sides)
        found.append(np.einsum("pd,pd->d", counted, lower) / 2)
    parts = () if is_small else (slice(cut), slice(cut, None))
    within = (_ordered_pairs(risks[:, p], rank[p], own[p], weights[p]) for p in parts)
    return sum(within, np.array(found))


def _running_total(weights: np.ndarray) -> np.ndarray:
    total = np.zeros((len(weights) + 1, weights.shape[1]))
    # NumPy sums one column at a time. As complex numbers, two columns take the time of one.
    kind = float if weights.shape[1] % 2 else complex
    np.cumsum(np.ascontiguousarray(weights, float).view(kind), axis=0, out=total[1:].view(kind))
    return total


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)
