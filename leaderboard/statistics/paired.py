"""What every paired test gives, the t-tests on folds, and intervals and p-values from any of them.

SciPy's special functions stand in for scipy.stats and statsmodels, whose imports would take a
fifth of a rerun that has nothing to do.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

ALPHA = 0.05
POWER = 0.8
_ROUNDING = 1e-10
_MOST_DEGREES = 1e6  # t is normal here, and SciPy's noncentral t still converges


@dataclass(frozen=True)
class Noise:
    """The sampling noise of some contrasts between methods, such as pairwise differences.

    A contrast's variance is the sum of squares of its row of `shared`, which also gives its
    covariance with the others, plus its `separate` variance.
    """

    shared: np.ndarray
    separate: np.ndarray
    degrees: np.ndarray
    most_degrees: float = _MOST_DEGREES  # what no added variance can lift them above

    @property
    def variance(self) -> np.ndarray:
        return (self.shared**2).sum(axis=1) + self.separate

    @property
    def error(self) -> np.ndarray:
        """The standard errors; NaN where the data show no spread at all."""
        error = np.sqrt(self.variance)
        return np.where(error < _ROUNDING, np.nan, error)

    def plus(self, variance: np.ndarray | float, degrees: float = np.inf) -> Self:
        """With an independent variance added, and Satterthwaite's degrees of freedom."""
        uncertainty = self.variance**2 / self.degrees + variance**2 / degrees
        total = (self.variance + variance) ** 2 / np.maximum(uncertainty, _ROUNDING**4)
        combined = total.clip(1, self.most_degrees)
        return replace(self, separate=self.separate + variance, degrees=combined)


class PairedTest:
    """Estimates the noise of any contrast between the methods' mean scores."""

    def noise(self, metric: str, contrasts: np.ndarray) -> Noise:
        """`contrasts` is (contrasts, methods): the weight of each method's mean score in each."""
        raise NotImplementedError


@dataclass(frozen=True)
class Replicated(PairedTest):
    """A test whose standard error is `scale` times the SD of replicates.

    `replicates` holds (methods, replicates) for each metric, such as fold or bootstrap scores.
    """

    replicates: Mapping[str, np.ndarray]
    scale: float
    degrees: float

    def noise(self, metric: str, contrasts: np.ndarray) -> Noise:
        values = contrasts @ self.replicates[metric]
        shared = (values - values.mean(axis=1, keepdims=True)) / np.sqrt(values.shape[1] - 1)
        degrees = np.full(len(values), self.degrees or np.nan)
        return Noise(self.scale * shared, np.zeros(len(values)), degrees)


def corrected_t(fold_scores: Mapping[str, np.ndarray], folds: int) -> Replicated:
    """Nadeau and Bengio's test, for all the scores of one or more `folds`-fold splits."""
    return plain_t(fold_scores, overlap=1 / (folds - 1))


def plain_t(fold_scores: Mapping[str, np.ndarray], overlap: float = 0) -> Replicated:
    """The paired t-test. `overlap` is the ratio of test to training patients, if corrected for."""
    count = next(iter(fold_scores.values())).shape[1]
    return Replicated(fold_scores, np.sqrt(1 / count + overlap), count - 1)


def judge(difference: np.ndarray, noise: Noise) -> dict[str, np.ndarray]:
    """The 95% interval and the two-sided p-value of each difference.

    Without any spread the noise is unknown: a difference of zero then has p = 1, and any other
    has no p-value and no interval.
    """
    identical = (noise.variance < _ROUNDING**2) & (np.abs(difference) < _ROUNDING)
    error = noise.error
    reach = np.where(identical, 0, critical_value(noise.degrees) * error)
    return {
        "difference": difference,
        "ci_low": difference - reach,
        "ci_high": difference + reach,
        "p": np.where(identical, 1, 2 * special.stdtr(noise.degrees, -np.abs(difference / error))),
    }


def score_interval(metric: str, scores: np.ndarray, noise: Noise) -> np.ndarray:
    """The 95% intervals of methods' own scores, as (2, methods).

    They are symmetric on the logit scale, or on the log scale for the two losses that can pass 1,
    because a score's noise shrinks towards its bounds. A score on a bound has none.
    """
    reach = np.array([[-1], [1]]) * critical_value(noise.degrees) * noise.error
    scores = np.where(scores > 0, scores, np.nan)
    if metric in ("log_loss", "brier"):
        return scores * np.exp(np.minimum(reach / scores, 50))
    scores = np.where(scores < 1, scores, np.nan)
    return special.expit(special.logit(scores) + reach / (scores * (1 - scores)))


def critical_value(degrees: np.ndarray, alpha: float = ALPHA) -> np.ndarray:
    return special.stdtrit(degrees, 1 - alpha / 2)


def detectable(noise: Noise, alpha: float = ALPHA) -> np.ndarray:
    """The true difference that a test at level `alpha` finds with probability `POWER`."""
    degrees, back = np.unique(np.minimum(noise.degrees, _MOST_DEGREES), return_inverse=True)
    return special.nctdtrinc(degrees, 1 - POWER, critical_value(degrees, alpha))[back] * noise.error
