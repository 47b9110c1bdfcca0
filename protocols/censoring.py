"""Time to event, Kaplan-Meier estimates and inverse-probability-of-censoring weights."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from protocols.errors import InputError

CENSORED = -1  # the label of a patient whose follow-up ends before the horizon, with no event
CENSORED_NAME = "censored"
LARGEST_WEIGHT = 10
FEWEST_FOLLOWED = 10
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class FollowUp:
    """How each patient's follow-up ended, in months since baseline.

    Attributes:
        time: The first visit with the diagnosis, or else the last visit known to be without it.
        event: Whether the diagnosis was made, before the horizon or after it.
        landmark: The end of the input window.
        horizon: The month whose risk is forecast.
    """

    time: np.ndarray
    event: np.ndarray
    landmark: float
    horizon: float

    def take(self, patients: np.ndarray) -> Self:
        return replace(self, time=self.time[patients], event=self.event[patients])

    @property
    def labels(self) -> np.ndarray:
        """1 for an event by the horizon, 0 for none by then, and otherwise `CENSORED`."""
        converter = self.event & (self.time <= self.horizon)
        return np.select([converter, self.time >= self.horizon], [1, 0], CENSORED)

    def risk(self, months: np.ndarray | float) -> np.ndarray:
        """The Kaplan-Meier probability of an event by each of these months."""
        times, events, _, at_risk = self._life_table()
        survival = np.append(1, np.cumprod(1 - events / at_risk))
        return 1 - survival[times.searchsorted(months, "right")]

    def risk_interval(self, months: np.ndarray) -> np.ndarray:
        """The 95% interval of `risk`, as (2, months): Greenwood's, on the log-log scale.

        It is NaN where the risk is 0 or 1.
        """
        times, events, _, at_risk = self._life_table()
        terms = events / at_risk / np.maximum(at_risk - events, 1)
        error = np.sqrt(np.append(0, terms.cumsum()))[times.searchsorted(months, "right")]
        risk = self.risk(months)
        hazard = -np.log1p(-np.where((risk > 0) & (risk < 1), risk, np.nan))
        return -np.expm1(-hazard * np.exp(np.array([[-_Z], [_Z]]) * error / hazard))

    def still_followed(self, months: np.ndarray | float) -> np.ndarray:
        """The reverse Kaplan-Meier probability of not being censored before each of these months.

        Whoever is censored at a visit was seen at it, so its events come first.
        """
        times, events, censored, at_risk = self._life_table()
        followed = np.append(1, np.cumprod(1 - censored / np.maximum(at_risk - events, 1)))
        return followed[times.searchsorted(months, "left")]

    def weights(self) -> np.ndarray | None:
        """One over the probability of a known outcome, and 0 if censored. None if nobody is."""
        known = self.labels != CENSORED
        if known.all():
            return None
        followed = self.still_followed(np.minimum(self.time, self.horizon))
        return np.divide(1, followed, out=np.zeros(len(known)), where=known)

    def has_stable_weights(self, fewest: int = FEWEST_FOLLOWED) -> bool:
        """False if a few patients who reach the horizon would stand for many who do not."""
        labels, share = self.labels, self.still_followed(self.horizon)
        enough = (labels == 0).sum() >= fewest and share >= 1 / LARGEST_WEIGHT
        return bool(enough or (labels != CENSORED).all())

    def check_horizon(self) -> None:
        if not self.has_stable_weights():
            followed, share = (self.labels == 0).sum(), self.still_followed(self.horizon)
            raise InputError(
                f"Only {followed} patients are followed without the event to month "
                f"{self.horizon:g}, and the chance of being followed that long is {share:.0%}. "
                f"Stable censoring weights need {FEWEST_FOLLOWED} patients and "
                f"{1 / LARGEST_WEIGHT:.0%}. Choose an earlier conversion.horizon."
            )

    def _life_table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """At each distinct time: the events, the censored, and the number at risk."""
        times, position, leaving = np.unique(self.time, return_inverse=True, return_counts=True)
        events = np.bincount(position, self.event, len(times))
        return times, events, leaving - events, leaving[::-1].cumsum()[::-1]
