"""Bayesian logistic regression for ordered classes, with prior variances by empirical Bayes.

It is a continuation-ratio model. K classes are K - 1 steps: given that a patient has reached class
k, are they beyond it? The steps share their weights, up to small deviations. A weight's prior
variance is its column's share times one scale for each group that the column is in. The scales
maximise the Laplace evidence (MacKay, Neural Computation 1992), so nothing is cross-validated.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from methods.storage.arrays import Fitted

ROUNDS = 10
LOGIT_VARIANCE = 4.0  # prior variance of the logit, summed over all columns
DEVIATION_SHARE = 0.1
INTERCEPT_VARIANCE = 25.0


def steps(labels: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every step that a patient reached: the patient, the step, and whether they passed it."""
    patient, step = np.nonzero(labels[:, None] >= np.arange(classes - 1))
    return patient, step, labels[patient] > step


def class_probabilities(passing: np.ndarray) -> np.ndarray:
    """From the chance of passing each step, (patients, steps), to (patients, classes)."""
    reached = np.cumprod(np.insert(passing, 0, 1, axis=1), axis=1)
    return reached * (1 - np.insert(passing, passing.shape[1], 0, axis=1))


@dataclass(frozen=True)
class WeightPrior:
    """Per column: its share of the variance, and in each grouping the number of its group.

    `firmness` is the hyperprior's strength: the number of well-determined weights that move a
    group's scale halfway.
    """

    shares: np.ndarray
    groupings: Sequence[np.ndarray]
    firmness: float

    def with_group(self, columns: int, share: float) -> Self:
        """With further columns that form one new group, and hold `share` of the old total."""
        shares = np.append(self.shares, np.full(columns, share * self.shares.sum() / columns))
        groupings = [np.append(g, np.full(columns, g.max() + 1)) for g in self.groupings]
        return type(self)(shares, groupings, self.firmness)


@dataclass(frozen=True)
class OrdinalModel(Fitted):
    weights: np.ndarray  # (steps, columns)
    intercepts: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, labels: np.ndarray, classes: int, prior: WeightPrior) -> Self:
        likelihood, variances = _Likelihood(rows, labels, classes), _Variances(prior, classes - 1)
        weights = np.zeros((classes - 1, rows.shape[1] + 1))
        for round_ in range(ROUNDS):
            variance = np.pad(variances(), [(0, 0), (0, 1)], constant_values=INTERCEPT_VARIANCE)
            weights, uncertainty = _newton_step(likelihood, weights, variance)
            # The first step is too inexact for the variances; the last two converge the weights.
            if 0 < round_ < ROUNDS - 2:
                variances.update(
                    (weights**2 / variance)[:, :-1], 1 - (uncertainty / variance)[:, :-1]
                )
        per_step = likelihood.contrasts @ weights
        return cls(per_step[:, :-1], per_step[:, -1])

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return class_probabilities(_sigmoid(rows @ self.weights.T + self.intercepts))


class _Likelihood:
    """The likelihood of weights (steps, columns + 1): a shared row, then deviations from it."""

    def __init__(self, rows: np.ndarray, labels: np.ndarray, classes: int) -> None:
        from scipy.linalg import helmert

        self.rows = np.column_stack([rows, np.ones(len(rows))])
        self.contrasts = helmert(classes - 1, full=True).T * np.sqrt(classes - 1)
        self.reached = labels[:, None] >= np.arange(classes - 1)
        self.passed = labels[:, None] > np.arange(classes - 1)

    def loss(self, weights: np.ndarray) -> float:
        logits = self.rows @ (self.contrasts @ weights).T
        return np.logaddexp(0, np.where(self.passed, -logits, logits))[self.reached].sum()

    def derivatives(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chance = _sigmoid(self.rows @ (self.contrasts @ weights).T) * self.reached
        hessian = np.zeros((weights.size, weights.size))
        for contrast, spread in zip(self.contrasts, np.sqrt(chance * (1 - chance)).T, strict=True):
            weighted = self.rows * spread[:, None]
            hessian += np.kron(np.outer(contrast, contrast), weighted.T @ weighted)
        return self.contrasts.T @ (chance - self.passed).T @ self.rows, hessian


class _Variances:
    """The prior variances (steps, columns), as a product of scales that are updated in turn."""

    def __init__(self, prior: WeightPrior, steps: int) -> None:
        deviates = np.repeat(np.arange(steps)[:, None] > 0, len(prior.shares), axis=1)
        shares = prior.shares / prior.shares.sum() * np.where(deviates, DEVIATION_SHARE, 1)
        self.base, self.firmness = LOGIT_VARIANCE * shares, prior.firmness
        self.groupings = [np.tile(g, (steps, 1)) for g in prior.groupings] + [deviates.astype(int)]
        self.scales = [np.ones(groups.max() + 1) for groups in self.groupings]

    def __call__(self) -> np.ndarray:
        factors = [scale[g] for scale, g in zip(self.scales, self.groupings, strict=True)]
        return self.base * np.prod(factors, axis=0)

    def update(self, size: np.ndarray, determined: np.ndarray) -> None:
        """MacKay's update, from each weight's squared z-score and its degree of freedom, 0 to 1."""
        growth = (size.sum() + 0.5) / (determined.sum() + 0.5)
        self.base, size = self.base * growth, size / growth
        for scale, groups in zip(self.scales, self.groupings, strict=True):
            sizes, counts = (np.bincount(groups.ravel(), x.ravel()) for x in (size, determined))
            new = (scale * sizes + self.firmness) / (counts + self.firmness)
            size = size * (scale / new)[groups]
            scale[:] = new


def _newton_step(
    likelihood: _Likelihood, weights: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights after a damped Newton step, and the posterior variance of each."""
    gradient, hessian = likelihood.derivatives(weights)
    covariance = np.linalg.inv(hessian + np.diag(1 / variance.ravel()))
    step = (covariance @ (gradient + weights / variance).ravel()).reshape(weights.shape)
    # A full step can overshoot where classes are nearly separable.
    candidates = [weights - length * step for length in (1, 0.5, 0.1, 0.01)]
    best = min(candidates, key=lambda w: likelihood.loss(w) + (w**2 / variance).sum() / 2)
    return best, covariance.diagonal().reshape(weights.shape)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))
