"""The patient-and-fold t-test, which decides in cross-validation. See docs/statistics.md."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from leaderboard.predictions import FoldPredictions, Predictions
from leaderboard.statistics.paired import Noise, PairedTest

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
        squares = influence**2
        patients, fourth_powers = squares.sum(axis=1), (squares**2).sum(axis=1)
        one_repeat = sum(((contrasts @ own) ** 2).sum(axis=1) for own in units.swapaxes(0, 1))
        between_folds = folds.var(axis=2, ddof=1).mean(axis=1) / count
        excess = np.maximum(between_folds - one_repeat / repeats, 0) / repeats
        degrees = np.maximum(2 * patients**2 / np.where(fourth_powers > 0, fourth_powers, 1), 2)
        # Twice, because each patient also trains the other folds' models. Repeats average away the
        # slack that the split's noise leaves, and then twice is slightly too little on pure noise.
        factor = 2 + (1 - 1 / repeats) / 3
        noise = Noise(np.sqrt(factor) * influence, np.zeros(len(contrasts)), degrees)
        return noise.plus(excess, repeats * (count - 1))


def influences(predictions: Predictions, focus: int) -> Influences:
    """A jackknife that halves each patient's weight in turn, so that no fold loses a class."""
    patients, passes = len(predictions.ids), predictions.passes
    unit_of = np.random.default_rng(0).permutation(patients) % _MOST_UNITS
    shape = len(predictions.methods), len(passes)
    units: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((*shape, unit_of.max() + 1)))
    scores: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((*shape, len(passes[0]))))
    for repeat, folds in enumerate(passes):
        for number, fold in enumerate(folds):
            own = unit_of[fold.patients]
            present = np.unique(own)
            for block in np.array_split(present, -(-len(present) // _BLOCK)):
                # The last column halves nobody.
                weights = 1 - 0.5 * (own[:, None] == np.append(block, -1))
                for metric, halved in fold.scores(focus, weights).items():
                    scores[metric][:, repeat, number] = halved[:, -1]
                    change = halved[:, -1:] - halved[:, :-1]
                    units[metric][:, repeat, block] += 2 * change / len(folds)
        through_threshold = _threshold_influence(folds, predictions.ids, focus)
        np.add.at(units["sens_at_90spe"][:, repeat].T, unit_of, through_threshold.T)
    return Influences(dict(units), dict(scores))


def _threshold_influence(folds: list[FoldPredictions], ids: np.ndarray, focus: int) -> np.ndarray:
    """How validation patients move Sens@90Spe by moving its threshold, as (methods, patients).

    The delta method: their influence on the specificity, times the slope of the ROC curve between
    specificities 0.85 and 0.95.
    """
    influence, slopes = np.zeros((len(folds[0].test.proba), len(ids))), []
    for fold in folds:
        negative = fold.validation.labels != focus
        scores = fold.validation.proba[:, negative, focus]
        low, threshold, high = np.quantile(scores, [0.85, 0.9, 0.95], axis=1, keepdims=True)
        above = scores > threshold
        places = ids.searchsorted(fold.validation.ids[negative])
        influence[:, places] -= (above - above.mean(axis=1, keepdims=True)) / negative.sum()
        positives = fold.test.proba[:, fold.test.labels == focus, focus]
        slopes.append(((positives > low) & (positives <= high)) / 0.1)
    return influence * np.hstack(slopes).mean(axis=1, keepdims=True) / len(folds)
