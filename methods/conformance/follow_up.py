"""Follow-up for made-up cohorts of two classes."""

from dataclasses import replace

import numpy as np

from protocols.censoring import FollowUp
from protocols.patients import Labelled

LANDMARK, HORIZON = 12, 48


def with_follow_up(data: Labelled, censored: float) -> Labelled:
    """Converters convert by month 30, and a share of the stable leave at month 36 of 48.

    At a share of 0.8, five in six of the complete cases convert, and half of all patients.
    """
    rng = np.random.default_rng(0)
    event = data.labels == 1
    time = np.where(event, rng.choice([18.0, 24.0, 30.0], len(data)), HORIZON + 12)
    stable = np.flatnonzero(~event)
    # Evenly spread, so that any stretch of patients keeps both classes.
    time[stable[np.diff(np.floor(censored * np.arange(len(stable) + 1))) > 0]] = 36
    follow_up = FollowUp(time, event, LANDMARK, HORIZON)
    return replace(data, labels=follow_up.labels, follow_up=follow_up, weights=follow_up.weights())
