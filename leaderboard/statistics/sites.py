"""The site-level t-test, which decides under `split_by`. See docs/statistics.md."""

from dataclasses import dataclass

import numpy as np

from leaderboard.predictions import Predictions
from leaderboard.statistics.influence import Influences, Only, influences, overlap
from leaderboard.statistics.paired import Noise, PairedTest


@dataclass(frozen=True)
class BySite(PairedTest):
    """`shares` is (repeats, folds, sites): each site's share of each fold's test patients."""

    patients: Influences
    sites: Influences
    shares: np.ndarray

    def noise(self, metric: str, contrasts: np.ndarray) -> Noise:
        repeats, count, _ = self.shares.shape
        folds = np.tensordot(contrasts, self.sites.folds[metric], 1)
        # A site that fills a fold has no influence within it, and shows only in the fold's score.
        between = np.tensordot(folds - folds.mean(axis=2, keepdims=True), self.shares, 2)
        influence = contrasts @ self.sites.units[metric].mean(axis=1) + between / (repeats * count)
        noise = self.patients.noise(metric, contrasts)
        return clustered(noise, influence, self.shares.mean(axis=(0, 1)), overlap(repeats))


def by_site(predictions: Predictions, focus: int, sites: np.ndarray, only: Only = None) -> BySite:
    shares = [
        [site_shares(sites[fold.patients], fold.test.weights, sites.max() + 1) for fold in folds]
        for folds in predictions.passes
    ]
    patients, whole = (influences(predictions, focus, units, only) for units in (None, sites))
    return BySite(patients, whole, np.array(shares))


def site_shares(sites: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(sites, weights, count) / weights.sum()


def clustered(noise: Noise, influence: np.ndarray, shares: np.ndarray, factor: float) -> Noise:
    """The patients' `noise`, raised to that of the sites' `influence`, (contrasts, sites).

    A few sites say little about correlations, so what they add counts as independent.
    """
    variance = factor * (influence**2 / (1 - shares)).sum(axis=1)
    most = max(1 / (shares**2).sum() - 1, 1)
    added = np.maximum(variance - noise.variance, 0)
    return Noise(noise.shared, noise.separate + added, np.minimum(noise.degrees, most), most)
