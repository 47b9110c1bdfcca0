"""Independent made-up studies: a cohort from a population, its folds, and every learner's fits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from benchmarks.false_positives.learners import booster, fragile, network, ridge
from leaderboard.predictions import Part, Predictions
from protocols.hashing import derive_seed

FOLDS, FOCUS, BLOCK = 5, 1, 8
# Two blocks of features with the same distribution, so that a learner is equally good on each.
A, B = slice(BLOCK), slice(BLOCK, None)
LEARNERS = {
    "ridge": (ridge, A),
    "ridge, other features": (ridge, B),
    "booster": (booster, A),
    "booster, other features": (booster, B),
    "network": (network, A),
    "network, other features": (network, B),
    "network, other seed": (network, A),
    "ridge, more features": (ridge, slice(BLOCK + 3)),
    "ridge, fewer features": (ridge, slice(BLOCK // 2)),
    "fragile": (fragile, A),
}
TWINS = [[0, 1], [2, 3], [4, 5, 6]]  # positions of learners that are equally good by construction
NULL_PAIRS = {"ridge": (0, 1), "booster": (2, 3), "network": (4, 5), "seeds": (4, 6)}
Roles = tuple[np.ndarray, np.ndarray, np.ndarray]  # training, validation and test patients


@dataclass(frozen=True)
class Population:
    """Gaussian features, whose means lie `signal` apart between classes.

    Another kind of population overrides `cohort`, and another design `split`.
    """

    name: str
    patients: int
    shares: tuple[float, ...]
    signal: float
    external: tuple[int, ...] = ()  # sizes of new cohorts to validate on

    @property
    def folds(self) -> int:
        return FOLDS

    def cohort(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        labels = rng.choice(len(self.shares), size, p=self.shares)
        raised = np.arange(2 * BLOCK) % BLOCK % len(self.shares) == labels[:, None]
        features = rng.normal(size=raised.shape) + self.signal * (raised - 0.5)
        return features.astype(np.float32), labels

    def split(self, labels: np.ndarray, rng: np.random.Generator) -> Iterator[Roles]:
        """Stratified folds, with a fifth of each training part held out for validation."""
        deck = np.lexsort((rng.random(len(labels)), labels))
        for number in range(FOLDS):
            rest = np.delete(deck, slice(number, None, FOLDS))
            rest = rest[np.lexsort((rng.random(len(rest)), labels[rest]))]
            yield np.delete(rest, slice(None, None, 5)), rest[::5], deck[number::FOLDS]

    def study(self, seed: int, repeats: int) -> Predictions:
        rng = np.random.default_rng(derive_seed(seed, self.name))
        features, labels = self.cohort(self.patients, rng)
        folds = [roles for _ in range(repeats) for roles in self.split(labels, rng)]
        return _predictions(fit(features, labels, folds, rng), labels, folds, self.folds)

    def external_studies(self, size: int, studies: int) -> Iterator[Predictions]:
        """One training run's fold models, applied to new cohorts of `size` patients."""
        rng = np.random.default_rng(derive_seed(size, self.name))
        features, labels = self.cohort(self.patients + size * studies, rng)
        folds = list(self.split(labels[: self.patients], rng))
        proba = fit(features, labels, folds, rng)
        for new in np.arange(self.patients, len(labels)).reshape(studies, size):
            yield _predictions(proba, labels, [(*roles[:2], new) for roles in folds], self.folds)


POPULATIONS = [
    Population("150, no signal", 150, (0.65, 0.35), 0),
    Population("150, weak signal", 150, (0.65, 0.35), 0.35, (40, 150)),
    Population("150, no signal, 3 classes", 150, (0.3, 0.4, 0.3), 0),
    Population("300, 3 classes", 300, (0.3, 0.4, 0.3), 0.6, (40, 150)),
    Population("300, 10% positive", 300, (0.9, 0.1), 0.55),
    Population("800, strong signal", 800, (0.65, 0.35), 0.6),
]


def fit(
    features: np.ndarray,
    labels: np.ndarray,
    folds: list[Roles],
    rng: np.random.Generator,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Probabilities, (folds, learners, patients, classes). `weights` is (folds, patients)."""
    train = np.zeros((len(folds), len(labels)), np.float32)
    for mask, (patients, _, _) in zip(train, folds, strict=True):
        mask[patients] = 1
    train *= 1 if weights is None else weights
    truth = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    logits = [learn(features[:, own], truth, train, rng) for learn, own in LEARNERS.values()]
    return softmax(np.stack(logits, axis=1), axis=3)


def _predictions(
    proba: np.ndarray, labels: np.ndarray, folds: list[Roles], count: int
) -> Predictions:
    parts = {
        divmod(number, count): tuple(
            Part(own, labels[own], proba[number][:, own]) for own in roles[1:]
        )
        for number, roles in enumerate(folds)
    }
    return Predictions.of(list(LEARNERS), parts)
