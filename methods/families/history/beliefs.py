"""The ensemble's prior variances for the columns of the history summary."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from methods.estimator import Examples
from methods.families.history.ordinal import DEVIATION_SHARE, WeightPrior
from methods.vectors import HistoryVector
from methods.vectors.history import Column
from methods.vectors.scans import COMPONENTS

# Relative prior variances: highest for the current level, then change, then the timing of extremes.
STATISTICS = {
    "last": 4,
    "trend": 4,
    "static": 4,
    "mean": 2,
    "change": 2,
    "slope": 2,
    "lowest": 1,
    "highest": 1,
    "first": 0.5,
    "schedule": 0.5,
    "since_last": 0.1,
    "since_lowest": 0.1,
    "since_highest": 0.1,
}
IMAGING = 0.5  # of an imaging measure, against a scale
PROGRESSION = 1.0
MAX_COLUMNS = 400


class Beliefs(NamedTuple):
    """The columns to use, their prior, and a prior that leaves only the latest values free."""

    columns: np.ndarray
    prior: WeightPrior
    latest: WeightPrior


def beliefs(
    vector: HistoryVector, train: Examples, firmness: float, timed: bool = False
) -> Beliefs:
    """If the steps are `timed`, they share all their weights, as proportional odds.

    The regression's cost grows with the cube of its columns, so it keeps at most `MAX_COLUMNS`,
    ranked by prior share times squared covariance with the training labels.
    """
    columns = vector.columns()
    shares = np.array([STATISTICS[c.statistic] * _series_share(vector, c) for c in columns])
    weights = np.ones(len(train.labels)) if train.weights is None else train.weights
    centred = train.labels - np.average(train.labels, weights=weights)
    relevance = shares * ((weights * centred) @ train.rows) ** 2
    kept = np.sort(np.argsort(-relevance, kind="stable")[:MAX_COLUMNS])
    source, series, statistic = np.array(columns)[kept].T
    groupings = [source, statistic, source + series, source + statistic]
    numbered = [np.unique(names, return_inverse=True)[1] for names in groupings]
    prior = WeightPrior(shares[kept], numbered, firmness, 0 if timed else DEVIATION_SHARE)
    latest = prior.shares * np.isin(statistic, ["last", "static"])
    return Beliefs(kept, prior, replace(prior, shares=latest) if latest.any() else prior)


def _series_share(vector: HistoryVector, column: Column) -> float:
    scans = vector.scans.get(column.source)
    if scans is None:
        return 1
    if not scans.directions.size:
        return IMAGING
    # Principal components are mostly anatomy, so together they count as one measure.
    return PROGRESSION if column.series == 0 else IMAGING / COMPONENTS
