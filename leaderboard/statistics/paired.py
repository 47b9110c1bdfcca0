"""From a paired test to intervals, p-values, Holm's correction and detectable differences.

SciPy's special functions stand in for scipy.stats and statsmodels, whose imports would take a
fifth of a rerun that has nothing to do.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

ALPHA = 0.05
POWER = 0.8
_ROUNDING = 1e-10


@dataclass(frozen=True)
class PairedTest:
    """How one test measures noise.

    `replicates` holds a (methods, replicates) array for each metric, such as fold scores or
    bootstrap scores. The SD of two methods' differences, times `scale`, is their standard error.
    """

    replicates: Mapping[str, np.ndarray]
    scale: float
    degrees: float

    def standard_error(self, metric: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        replicates = self.replicates[metric]
        return pd.DataFrame(replicates[first] - replicates[second]).std(axis=1).values * self.scale


def corrected_t(fold_scores: Mapping[str, np.ndarray], folds: int) -> PairedTest:
    """Nadeau and Bengio's test, for all the scores of one or more `folds`-fold splits."""
    return plain_t(fold_scores, overlap=1 / (folds - 1))


def plain_t(fold_scores: Mapping[str, np.ndarray], overlap: float = 0) -> PairedTest:
    """The paired t-test. `overlap` is the ratio of test to training patients, if corrected for."""
    count = next(iter(fold_scores.values())).shape[1]
    return PairedTest(fold_scores, np.sqrt(1 / count + overlap), count - 1)


def judge(difference: np.ndarray, error: np.ndarray, degrees: float) -> pd.DataFrame:
    """Two-sided tests of one family of differences.

    Without any spread the noise is unknown: a difference of zero then has p = 1, and any other
    has no p-value and no interval.
    """
    identical = (error < _ROUNDING) & (np.abs(difference) < _ROUNDING)
    error = np.where(error < _ROUNDING, np.nan, error)
    margin = np.where(identical, 0, critical_value(degrees) * error)
    p = np.where(identical, 1, 2 * special.stdtr(degrees, -np.abs(difference / error)))
    strictest = ALPHA / max(len(difference), 1)
    return pd.DataFrame(
        {
            "difference": difference,
            "ci_low": difference - margin,
            "ci_high": difference + margin,
            "p": p,
            "p_holm": holm(p),
            "detectable": _detectable_effect(degrees, ALPHA) * error,
            "detectable_holm": _detectable_effect(degrees, strictest) * error,
        }
    )


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. A missing one stays missing, and still counts in the family."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted


def critical_value(degrees: float, alpha: float = ALPHA) -> float:
    return special.stdtrit(degrees, 1 - alpha / 2)


def _detectable_effect(degrees: float, alpha: float) -> float:
    """The true difference, in standard errors, that the test finds with probability `POWER`."""
    return special.nctdtrinc(degrees, 1 - POWER, critical_value(degrees, alpha))
