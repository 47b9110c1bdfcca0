"""Small learners that fit all the folds of a study at once, so that thousands of studies are cheap.

Each takes features (patients, features), one-hot labels (patients, classes), a training mask
(folds, patients) and a generator, and returns logits (folds, patients, classes).
"""

import numpy as np
from scipy.special import softmax

Array, Generator = np.ndarray, np.random.Generator


def ridge(x: Array, y: Array, train: Array, rng: Generator) -> Array:
    x = np.c_[np.ones(len(x)), x]
    seen = x.T * train[:, None]
    return 2.5 * x @ np.linalg.solve(seen @ x + np.eye(x.shape[1]), seen @ y)


def booster(x: Array, y: Array, train: Array, rng: Generator) -> Array:
    """Stochastic gradient boosting: 20 symmetric trees of depth 2, each on 70% of the patients."""
    splits = np.hstack([x > edge for edge in np.linspace(-1.2, 1.2, 5)]).astype(np.float32)
    y, logits = y.T[:, None], np.zeros((y.shape[1], *train.shape), np.float32)
    for _ in range(20):
        # The gradient of each class, then a one for each patient: sums give the leaves' sizes.
        terms = np.concatenate([y - softmax(logits, axis=0), np.ones_like(logits[:1])])
        terms *= train * (rng.random(train.shape, np.float32) < 0.7)
        leaves = np.ones((1, 1, *train.shape), np.float32)
        for _ in range(2):
            held = leaves * terms
            right = held @ splits
            sides = np.concatenate([right, held.sum(axis=3, keepdims=True) - right])
            gain = (sides[:, :-1] ** 2 / (sides[:, -1:] + 5)).sum(axis=(0, 1))
            chosen = splits.T[gain.argmax(axis=1)]
            leaves = np.concatenate([leaves * chosen, leaves * (1 - chosen)])
        sums = (leaves * terms).sum(axis=3, keepdims=True)
        logits += 0.6 * (leaves * (sums[:, :-1] / (sums[:, -1:] + 5))).sum(axis=0)
    return logits.transpose(1, 2, 0)


def network(x: Array, y: Array, train: Array, rng: Generator) -> Array:
    """One hidden layer of 8 ReLUs, from a random start: 30 steps of descent with momentum."""
    x = np.c_[np.ones(len(x), np.float32), x].T
    share = (train / train.sum(axis=1, keepdims=True))[:, None]
    first = rng.standard_normal((len(train), 8, len(x)), np.float32) * 0.3
    second = rng.standard_normal((len(train), y.shape[1], 8), np.float32) * 0.3
    speeds = [0, 0]
    for _ in range(30):
        hidden = np.maximum(first @ x, 0)
        error = (softmax(second @ hidden, axis=1) - y.T) * share
        gradients = (second.mT @ error * (hidden > 0)) @ x.T, error @ hidden.mT
        speeds = [0.7 * old + 0.15 * new for old, new in zip(speeds, gradients, strict=True)]
        first, second = first - speeds[0], second - speeds[1]
    return (second @ np.maximum(first @ x, 0)).mT


def fragile(x: Array, y: Array, train: Array, rng: Generator) -> Array:
    """Ridge, except that 15% of the fits fail and return noise."""
    logits = ridge(x, y, train, rng)
    failed = rng.random(len(train)) < 0.15
    logits[failed] = rng.normal(0, 0.3, logits[failed].shape)
    return logits
