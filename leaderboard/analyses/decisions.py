"""Decision curves: the net benefit of acting on a method's probabilities."""

import numpy as np

from leaderboard.predictions import Predictions

THRESHOLDS = np.arange(1, 41) / 50


def net_benefit(predictions: Predictions, risks: np.ndarray, label: int) -> np.ndarray:
    """At each threshold, true positives minus false ones times its odds, per patient.

    `risks` is (passes, patients). A patient is positive from the threshold on.
    """
    weights = predictions.weights / predictions.weights.sum()
    treated = (risks >= THRESHOLDS[:, None, None]).mean(axis=1)
    positive = predictions.labels == label
    true, false = treated @ (weights * positive), treated @ (weights * ~positive)
    return true - false * THRESHOLDS / (1 - THRESHOLDS)
