"""Outcomes as a series of steps, each a yes-or-no question to the patients who reached it.

Ordered classes give a continuation-ratio model: is a patient who reached a class beyond it?
Follow-up gives a discrete-time hazard model: does a patient stay free of the event for an interval?
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from methods.estimator import Examples
from methods.storage.arrays import Stored
from protocols.censoring import FollowUp

CUTS = 4  # of follow-up, beside the one at the horizon


@dataclass(frozen=True)
class Steps:
    """Whether each patient passed each step, and the weight of that: 0 where it is unknown."""

    passed: np.ndarray  # (patients, steps)
    weights: np.ndarray

    @classmethod
    def of_classes(cls, labels: np.ndarray, classes: int) -> Self:
        steps = np.arange(classes - 1)
        return cls(labels[:, None] > steps, (labels[:, None] >= steps).astype(float))

    def likelihoods(self, passing: np.ndarray) -> np.ndarray:
        """Each patient's likelihood, given the chance (..., patients, steps) of passing."""
        return (np.where(self.passed, passing, 1 - passing) ** self.weights).prod(axis=-1)

    def table(self, rows: np.ndarray) -> Examples:
        """One row for each step that a patient reached, with the step as its first column."""
        known = patient, step = np.nonzero(self.weights)
        rows = np.insert(rows[patient], 0, step, axis=1)
        return Examples(rows, self.passed[known], self.weights[known])


@dataclass(frozen=True)
class Intervals(Stored):
    """Follow-up cut at `ends`, of which the first `forecast` lead up to the horizon.

    Later intervals add no risk, but their events show who was close to one.
    """

    file = "intervals.safetensors"

    ends: np.ndarray
    forecast: np.ndarray

    @classmethod
    def fit(cls, follow_up: FollowUp, cuts: int) -> Self:
        """Cut at the horizon and at quantiles of the events. Tied events stay together."""
        shares = np.arange(1, cuts + 1) / (cuts + 1)
        quantiles = np.quantile(follow_up.time[follow_up.event], shares, method="inverted_cdf")
        ends = np.union1d(quantiles, follow_up.horizon)
        return cls(ends, (ends <= follow_up.horizon).sum())

    def steps(self, follow_up: FollowUp) -> Steps:
        """Patients censored inside an interval pass their weight to the others who entered it."""
        shape = len(follow_up.time), len(self.ends)
        passed, weights = np.zeros(shape, bool), np.zeros(shape)
        for step, (start, end) in enumerate(zip([-np.inf, *self.ends], self.ends, strict=False)):
            entered = follow_up.time > start
            interval = replace(follow_up.take(entered), horizon=end)
            known = interval.weights()
            passed[entered, step] = interval.labels == 0
            weights[entered, step] = 1 if known is None else known
        return Steps(passed, weights)

    def probabilities(self, passing: np.ndarray) -> np.ndarray:
        """From the chance of passing each interval to (stable, converter) at the horizon."""
        stable = passing[:, : self.forecast.item()].prod(axis=1)
        return np.column_stack([stable, 1 - stable])


def class_probabilities(passing: np.ndarray) -> np.ndarray:
    """From the chance of passing each step, (patients, steps), to (patients, classes)."""
    reached = np.cumprod(np.insert(passing, 0, 1, axis=1), axis=1)
    return reached * (1 - np.insert(passing, passing.shape[1], 0, axis=1))
