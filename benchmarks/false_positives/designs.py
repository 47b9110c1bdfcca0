"""Populations whose patients are censored, or come from sites that differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.false_positives.studies import BLOCK, FOLDS, LEARNERS, Population, Roles, fit
from leaderboard.predictions import Part, Predictions
from protocols.censoring import CENSORED, FollowUp
from protocols.hashing import derive_seed

HORIZON = 60


@dataclass(frozen=True)
class Censored(Population):
    """Converters' onsets are uniform, and 40% of the patients are censored before the horizon.

    `step` is the months between visits, which ties the times.
    """

    step: float = 1e-3

    def follow_ups(self, labels: np.ndarray, rng: np.random.Generator) -> tuple[FollowUp, FollowUp]:
        """What would be seen if nobody left, and what is seen."""
        onset = HORIZON * (rng.random(len(labels)) + (labels == 0))
        onset = np.ceil(onset / self.step) * self.step
        exposure = np.minimum(onset, HORIZON).mean()
        leaves = np.floor(rng.uniform(0, exposure / 0.4, len(labels)) / self.step) * self.step
        whole = FollowUp(onset, np.ones(len(labels), bool), 0, HORIZON)
        return whole, replace(whole, time=np.minimum(onset, leaves), event=onset <= leaves)

    def study(self, seed: int, repeats: int) -> Predictions:
        """As in a run, the weights are estimated, and for fitting without the test patients."""
        rng = np.random.default_rng(derive_seed(seed, self.name))
        features, truth = self.cohort(self.patients, rng)
        seen = self.follow_ups(truth, rng)[1]
        labels, everyone = seen.labels, seen.weights()
        assert everyone is not None
        folds = [roles for _ in range(repeats) for roles in self.split(labels, rng)]
        weights = np.zeros((len(folds), len(labels)))
        for own, (*development, test) in zip(weights, folds, strict=True):
            rest = np.concatenate(development)
            own[rest], own[test] = seen.take(rest).weights(), everyone[test]
        proba = fit(features, np.where(labels == CENSORED, 0, labels), folds, rng, weights)
        parts = {
            divmod(number, FOLDS): tuple(
                Part(own, labels[own], proba[number][:, own], weights[number, own], seen.take(own))
                for own in roles[1:]
            )
            for number, roles in enumerate(folds)
        }
        return Predictions.of(list(LEARNERS), parts)


@dataclass(frozen=True)
class Sites(Population):
    """Each study draws new sites, of unequal sizes, and splits by them.

    `shift` is the SD between sites of each feature's mean and of the log odds. `varies` is the SD
    of each block's signal, so that two learners that are equal on average differ at each site.
    """

    count: int = 20
    shift: float = 0
    varies: float = 0

    @property
    def sites(self) -> np.ndarray:
        sizes = np.geomspace(1, 8 if self.count > FOLDS else 3, self.count)
        return (sizes.cumsum() / sizes.sum()).searchsorted(np.arange(self.patients) / self.patients)

    @property
    def folds(self) -> int:
        return min(self.count, FOLDS)

    def cohort(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        odds = self.shares[1] / self.shares[0] * np.exp(rng.normal(0, self.shift, self.count))
        labels = (rng.random(size) < (odds / (1 + odds))[self.sites]).astype(int)
        raised = np.arange(2 * BLOCK) % 2 == labels[:, None]
        signal = rng.normal(self.signal, self.varies, (self.count, 2)).repeat(BLOCK, axis=1)
        means = rng.normal(0, self.shift, signal.shape)
        features = rng.normal(means[self.sites]) + signal[self.sites] * (raised - 0.5)
        return features.astype(np.float32), labels

    def split(self, labels: np.ndarray, rng: np.random.Generator) -> Iterator[Roles]:
        """Sites of like size go to different folds."""
        by_size = np.arange(self.count).reshape(-1, self.folds)
        fold_of = rng.permuted(by_size % self.folds, axis=1).ravel()[self.sites]
        for number in range(self.folds):
            rest = np.flatnonzero(fold_of != number)
            rest = rest[np.lexsort((rng.random(len(rest)), labels[rest]))]
            yield (
                np.delete(rest, slice(None, None, 5)),
                rest[::5],
                np.flatnonzero(fold_of == number),
            )


_SHARES = (0.65, 0.35)
CENSORING = [
    Censored("300, 40% censored, no signal", 300, _SHARES, 0),
    Censored("300, 40% censored, yearly visits", 300, _SHARES, 0.5, step=12),
]
SITES = [
    Sites("20 sites, alike", 500, _SHARES, 0.4),
    Sites("20 sites, shifted", 500, _SHARES, 0.4, shift=0.5),
    Sites("20 sites, methods differ", 500, _SHARES, 0.4, shift=0.3, varies=0.4),
    Sites("20 sites, methods differ, no signal", 500, _SHARES, 0, shift=0.3, varies=0.4),
    Sites("4 sites, methods differ", 500, _SHARES, 0.4, count=4, shift=0.3, varies=0.25),
    Sites("3 sites, methods differ", 500, _SHARES, 0.4, count=3, shift=0.3, varies=0.25),
]
