"""Fitting any scikit-learn classifier to weighted patients."""

from typing import Any

import numpy as np


def fit_weighted(
    estimator: Any, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, seed: int
) -> Any:
    """Fit with `sample_weight`, or on resampled rows if the estimator takes no weights."""
    if weights is None:
        return estimator.fit(rows, labels)
    if parameter := _weight_parameter(estimator):
        return estimator.fit(rows, labels, **{parameter: weights})
    drawn = resample(weights, seed)
    return estimator.fit(rows[drawn], labels[drawn])


def resample(weights: np.ndarray, seed: int) -> np.ndarray:
    """Systematic resampling: each position at least once, and in proportion to its weight.

    Copies are neighbours, so that an estimator's own unshuffled folds keep them together.
    """
    ends = np.cumsum(weights / weights.min()) + np.random.default_rng(seed).random()
    return np.repeat(np.arange(len(weights)), np.diff(ends.astype(int), prepend=0))


def _weight_parameter(estimator: Any) -> str | None:
    """The argument of `fit` that brings weights to the classifier, if there is one."""
    from sklearn.ensemble import StackingClassifier, VotingClassifier
    from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    # A subclass of Pipeline may resample between its steps, after which the weights would not fit.
    if type(estimator) is Pipeline:
        name, last = estimator.steps[-1]
        inner = _weight_parameter(last)
        return inner and f"{name}__{inner}"
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        return _weight_parameter(estimator.estimator)
    parts = [estimator]
    if isinstance(estimator, StackingClassifier | VotingClassifier):
        parts = [member for _, member in estimator.estimators]
        parts.append(getattr(estimator, "final_estimator", None))
    takes = all(has_fit_parameter(part, "sample_weight") for part in parts if hasattr(part, "fit"))
    return "sample_weight" if takes else None
