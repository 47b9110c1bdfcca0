"""The patient-and-fold t-test, which decides in cross-validation. See docs/statistics.md."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from leaderboard.predictions import FoldPredictions, Part, Predictions
from leaderboard.statistics.paired import Noise, PairedTest
from protocols.metrics import C_INDEX, halved_auc

Scores = dict[str, np.ndarray]
Only = Collection[str] | None  # the metrics that are needed, if not all
_MOST_UNITS = 2000  # a larger cohort is dealt into this many groups, to keep the time linear
_BLOCK = 500  # units held in memory at a time


@dataclass(frozen=True)
class Influences(PairedTest):
    """For each metric, `units` is (methods, repeats, units): each patient's influence on a repeat's
    mean score, with the models fixed. `folds` is (methods, repeats, folds): the fold scores."""

    units: Mapping[str, np.ndarray]
    folds: Mapping[str, np.ndarray]

    def noise(self, metric: str, contrasts: np.ndarray) -> Noise:
        """The variance is about 2P + E: twice the patients', plus the folds' excess spread."""
        units, folds = self.units[metric], np.tensordot(contrasts, self.folds[metric], 1)
        _, repeats, count = folds.shape
        influence = contrasts @ units.mean(axis=1)
        one_repeat = sum(((contrasts @ own) ** 2).sum(axis=1) for own in units.swapaxes(0, 1))
        between_folds = folds.var(axis=2, ddof=1).mean(axis=1) / count
        excess = np.maximum(between_folds - one_repeat / repeats, 0) / repeats
        noise = influence_noise(influence, overlap(repeats))
        return noise.plus(excess, repeats * (count - 1))


def overlap(repeats: int) -> float:
    """The factor on the variance over test patients, for their also training other folds' models.

    Repeats average away the slack that the split's noise leaves, and then 2 is slightly too little.
    """
    return 2 + (1 - 1 / repeats) / 3


def influence_noise(influence: np.ndarray, factor: float) -> Noise:
    """From independent units' influences, (contrasts, units), with their variance scaled."""
    squares = influence**2
    total, fourth_powers = squares.sum(axis=1), (squares**2).sum(axis=1)
    degrees = np.maximum(2 * total**2 / np.where(fourth_powers > 0, fourth_powers, 1), 2)
    return Noise(np.sqrt(factor) * influence, np.zeros(len(influence)), degrees)


def dealt(patients: int, most: int) -> np.ndarray:
    """Each patient's unit: their own, or one of `most` random groups."""
    return np.random.default_rng(0).permutation(patients) % most


def jackknife(
    part: Part, focus: int, flagged: np.ndarray, unit_of: np.ndarray, units: int, only: Only = None
) -> tuple[Scores, Scores]:
    """`Part.scores`, and each unit's influence on them as (methods, units).

    Each unit's weight is halved in turn, not removed, so that no class is lost.
    """
    scores: Scores = {}
    influence: Scores = defaultdict(lambda: np.zeros((len(part.proba), units)))
    for block, found in _halvings(part, focus, flagged, unit_of, only):
        for metric, halved in found.items():
            if only is None or metric in only:
                scores[metric] = halved[:, -1]
                influence[metric][:, block] = 2 * (halved[:, -1:] - halved[:, : len(block)])
    return scores, dict(influence)


def _halvings(
    part: Part, focus: int, flagged: np.ndarray, unit_of: np.ndarray, only: Only
) -> Iterator[tuple[np.ndarray, Scores]]:
    """Some units, and the scores with each of them halved. The last column halves nobody."""
    present, place = np.unique(unit_of, return_inverse=True)
    ranked = only is None or "pr_auc" in only or C_INDEX in only
    if not ranked:  # ranking takes most of the time, and ROC-AUC alone has a closed form
        each = [halved_auc(part.labels, p, part.weights, place) for p in part.proba]
        yield present, {"roc_auc": np.array(each)}
    if only is None or set(only) != {"roc_auc"}:
        for block in np.array_split(present, -(-len(present) // _BLOCK)):
            columns = np.append(block, [-1] * (2 - len(block) % 2))  # an even number is faster
            draws = 1 - 0.5 * (unit_of[:, None] == columns)
            yield block, part.scores(focus, flagged, draws, ranked)


def influences(
    predictions: Predictions, focus: int, sites: np.ndarray | None = None, only: Only = None
) -> Influences:
    """The influence of each patient or, given each one's number in `sites`, of each site."""
    unit_of = dealt(len(predictions.ids), _MOST_UNITS) if sites is None else sites
    passes, count = predictions.passes, unit_of.max() + 1
    shape = len(predictions.methods), len(passes)
    units: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((*shape, count)))
    scores: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((*shape, len(passes[0]))))
    for repeat, folds in enumerate(passes):
        for number, fold in enumerate(folds):
            scored = fold.test, focus, fold.flagged(focus)
            whole, influence = jackknife(*scored, unit_of[fold.patients], count, only)
            for metric in whole:
                scores[metric][:, repeat, number] = whole[metric]
                units[metric][:, repeat] += influence[metric] / len(folds)
        if "sens_at_90spe" in units:
            through_threshold = _threshold_influence(folds, predictions.ids, focus)
            np.add.at(units["sens_at_90spe"][:, repeat].T, unit_of, through_threshold.T)
    return Influences(dict(units), dict(scores))


def _threshold_influence(folds: list[FoldPredictions], ids: np.ndarray, focus: int) -> np.ndarray:
    """How validation patients move Sens@90Spe by moving its threshold, as (methods, patients).

    The delta method: their influence on the specificity, times the slope of the ROC curve between
    specificities 0.85 and 0.95.
    """
    influence, slopes, positives = np.zeros((len(folds[0].test.proba), len(ids))), [], []
    for fold in folds:
        validation, test = fold.validation, fold.test
        negative = (validation.labels != focus) & (validation.weights > 0)
        scores, weights = validation.proba[:, negative, focus], validation.weights[negative]
        low, threshold, high = np.quantile(scores, [0.85, 0.9, 0.95], axis=1, keepdims=True)
        above, share = scores > threshold, weights / weights.sum()
        places = ids.searchsorted(validation.ids[negative])
        influence[:, places] -= share * (above - (above @ share)[:, None])
        tested = test.proba[..., focus]
        slopes.append(((tested > low) & (tested <= high)) / 0.1)
        positives.append(test.weights * (test.labels == focus))
    slope = np.average(np.hstack(slopes), axis=1, weights=np.hstack(positives), keepdims=True)
    return influence * slope / len(folds)
