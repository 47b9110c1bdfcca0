"""Control of the family-wise error rate: Holm, the max-t step-down, and the set of the best."""

from functools import lru_cache

import numpy as np
from scipy import special

from leaderboard.statistics.paired import ALPHA, Noise, PairedTest

_DRAWS = 10_000


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. A missing one stays missing, and still counts in the family."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted


def max_t(p: np.ndarray, noise: Noise) -> np.ndarray:
    """Two-sided p-values, adjusted by the max-t step-down (Westfall and Young, 1993).

    Like Holm's, each step asks how often the largest of the remaining statistics would be this
    extreme by chance, but with their correlation. The result lies between p and Holm's.
    """
    order = np.argsort(p, kind="stable")
    largest = np.abs(_null_draws(noise))[order]
    for step in range(len(p) - 2, -1, -1):
        np.maximum(largest[step], largest[step + 1], out=largest[step])
    chance = _share(largest >= -special.ndtri(p[order, None] / 2))
    steps = np.clip(chance, p[order], np.minimum(p[order] * np.arange(len(p), 0, -1), 1))
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(steps)
    return adjusted


def could_be_best(test: PairedTest, metric: str, scores: np.ndarray) -> np.ndarray:
    """A 95% confidence set for the method with the highest true score, as a mask.

    A method is left out if a one-sided max-t test finds that some other one is better. Only the
    test of the true best can make the set miss, so the tests need no further correction.
    """
    each, kept = np.eye(len(scores)), np.ones(len(scores), bool)
    for method in np.flatnonzero(scores < scores.max()):
        rivals = np.delete(each - each[method], method, axis=0)
        noise = test.noise(metric, rivals)
        p = np.fmin.reduce(special.stdtr(noise.degrees, -(rivals @ scores) / noise.error))
        if p < ALPHA <= p * len(rivals):  # otherwise the correlation cannot change the outcome
            p = _share(_null_draws(noise).max(axis=0) >= -special.ndtri(p))
        kept[method] = not p < ALPHA
    return kept


def _null_draws(noise: Noise) -> np.ndarray:
    """Standard normal statistics with the contrasts' correlation, as (contrasts, draws)."""
    unit = np.nan_to_num(noise.shared / noise.error[:, None])
    correlation = unit @ unit.T
    np.fill_diagonal(correlation, 1 + 1e-8)  # all pairs of a few methods are linearly dependent
    return np.linalg.cholesky(correlation).astype(np.float32) @ _normals(len(unit))


@lru_cache(4)
def _normals(rows: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((rows, _DRAWS), np.float32)


def _share(exceeds: np.ndarray) -> np.ndarray:
    return (exceeds.sum(axis=-1) + 1) / (_DRAWS + 1)
