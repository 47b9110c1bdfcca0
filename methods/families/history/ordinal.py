"""Bayesian logistic regression for `Steps`, with prior variances by empirical Bayes.

The steps share their weights: classes up to small deviations, and intervals of time wholly. A
weight's prior variance is its column's share times one scale for each group that the column is in.
The scales maximise the Laplace evidence (MacKay, Neural Computation 1992), so nothing is
cross-validated.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from methods.steps import Steps
from methods.storage.arrays import Fitted

ROUNDS = 10
LOGIT_VARIANCE = 4.0  # prior variance of the logit, summed over all columns
DEVIATION_SHARE = 0.1
INTERCEPT_VARIANCE = 25.0


@dataclass(frozen=True)
class WeightPrior:
    """Per column: its share of the variance, and in each grouping the number of its group.

    `firmness` is the hyperprior's strength: the number of well-determined weights that move a
    group's scale halfway. `deviation` is the share by which steps may differ in their weights.
    """

    shares: np.ndarray
    groupings: Sequence[np.ndarray]
    firmness: float
    deviation: float = DEVIATION_SHARE

    def with_group(self, columns: int, share: float) -> Self:
        """With further columns that form one new group, and hold `share` of the old total."""
        shares = np.append(self.shares, np.full(columns, share * self.shares.sum() / columns))
        groupings = [np.append(g, np.full(columns, g.max() + 1)) for g in self.groupings]
        return replace(self, shares=shares, groupings=groupings)


@dataclass(frozen=True)
class OrdinalModel(Fitted):
    weights: np.ndarray  # (steps, columns)
    intercepts: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, steps: Steps, prior: WeightPrior) -> Self:
        count = steps.passed.shape[1]
        likelihood, variances = _Likelihood(rows, steps), _Variances(prior, count)
        weights = np.zeros((count, rows.shape[1] + 1))
        for round_ in range(ROUNDS):
            variance = np.pad(variances(), [(0, 0), (0, 1)], constant_values=INTERCEPT_VARIANCE)
            weights, uncertainty = _newton_step(likelihood, weights, variance)
            # The first step is too inexact for the variances; the last two converge the weights.
            if 0 < round_ < ROUNDS - 2:
                precision = _precision(variance)
                size, determined = weights**2 * precision, (variance - uncertainty) * precision
                variances.update(size[:, :-1], determined[:, :-1])
        per_step = likelihood.contrasts @ weights
        return cls(per_step[:, :-1], per_step[:, -1])

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The chance of passing each step."""
        return _sigmoid(rows @ self.weights.T + self.intercepts)


class _Likelihood:
    """The likelihood of weights (steps, columns + 1): a shared row, then deviations from it."""

    def __init__(self, rows: np.ndarray, steps: Steps) -> None:
        from scipy.linalg import helmert

        self.rows = np.column_stack([rows, np.ones(len(rows))])
        self.passed, self.counts = steps.passed, steps.weights
        count = self.passed.shape[1]
        self.contrasts = helmert(count, full=True).T * np.sqrt(count)

    def loss(self, weights: np.ndarray) -> float:
        logits = self.rows @ (self.contrasts @ weights).T
        return (np.logaddexp(0, np.where(self.passed, -logits, logits)) * self.counts).sum()

    def derivatives(self, weights: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the Hessian in the weights that the mask `free` selects."""
        chance = _sigmoid(self.rows @ (self.contrasts @ weights).T)
        spreads = np.sqrt(self.counts * chance * (1 - chance))
        step, column = np.nonzero(free)
        hessian = np.zeros((len(step), len(step)))
        for contrast, spread in zip(self.contrasts[:, step], spreads.T, strict=True):
            weighted = self.rows * spread[:, None]
            hessian += np.outer(contrast, contrast) * (weighted.T @ weighted)[column][:, column]
        residuals = self.counts * (chance - self.passed)
        return (self.contrasts.T @ residuals.T @ self.rows)[free], hessian


class _Variances:
    """The prior variances (steps, columns), as a product of scales that are updated in turn."""

    def __init__(self, prior: WeightPrior, steps: int) -> None:
        deviates = np.repeat(np.arange(steps)[:, None] > 0, len(prior.shares), axis=1)
        shares = prior.shares / prior.shares.sum() * np.where(deviates, prior.deviation, 1)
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
    free, precision = variance > 0, _precision(variance)
    gradient, hessian = likelihood.derivatives(weights, free)
    covariance = np.linalg.inv(hessian + np.diag(precision[free]))
    step, uncertainty = np.zeros_like(weights), np.zeros_like(weights)
    step[free] = covariance @ (gradient + (weights * precision)[free])
    uncertainty[free] = covariance.diagonal()
    # A full step can overshoot where classes are nearly separable.
    candidates = [weights - length * step for length in (1, 0.5, 0.1, 0.01)]
    best = min(candidates, key=lambda w: likelihood.loss(w) + (w**2 * precision).sum() / 2)
    return best, uncertainty


def _precision(variance: np.ndarray) -> np.ndarray:
    """0 for a weight without variance, which stays at zero."""
    return np.divide(1, variance, out=np.zeros_like(variance), where=variance > 0)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))
