"""The calibration slope and intercept of predicted probabilities (Cox, 1958)."""

import numpy as np
from scipy import special

CALIBRATION = ("calibration_slope", "calibration_intercept")
_CLIP = 1e-6  # so that a probability of 0 or 1 has a logit
_STEPS = 100


def calibration_line(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slope and the intercept, and each patient's influence on them, as (2, patients).

    The slope is that of a logistic regression on the scores' logit; it is NaN if the scores are
    constant or separate the classes. The intercept is fitted with the slope held at 1.
    """
    logit = special.logit(np.clip(scores.astype(float), _CLIP, 1 - _CLIP))
    values, influence = np.full(2, np.nan), np.full((2, len(logit)), np.nan)
    cases, others = logit[positive & (weights > 0)], logit[~positive & (weights > 0)]
    if len(cases) and len(others):
        ones, centred = np.ones_like(logit), logit - logit.mean()
        values[1], influence[1] = _logistic(ones[None], logit, positive, weights)
        if min(cases.max() - others.min(), others.max() - cases.min()) > _CLIP:
            values[0], influence[0] = _logistic(np.array([centred, ones]), 0, positive, weights)
    return values, influence


def _logistic(
    inputs: np.ndarray, offset: np.ndarray | float, positive: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The first coefficient and its influences, by Newton's method with step halving."""
    coefficients, step, lowest = np.zeros(len(inputs)), np.zeros(len(inputs)), np.inf
    for _ in range(_STEPS):
        logits = (coefficients + step) @ inputs + offset
        loss = weights @ (np.logaddexp(0, logits) - positive * logits)
        fitted = special.expit(logits)
        curvature = (inputs * (weights * fitted * (1 - fitted))) @ inputs.T
        if loss > lowest * (1 + 1e-12) or np.linalg.det(curvature) <= 0:
            step /= 2
            continue
        influence = np.linalg.inv(curvature) @ (inputs * (weights * (positive - fitted)))
        coefficients, step, lowest = coefficients + step, influence.sum(axis=1), loss
        if np.abs(step @ inputs).max() < 1e-5:
            return coefficients[0] + step[0], influence[0]
    return np.nan, np.full(len(weights), np.nan)
