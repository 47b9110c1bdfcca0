"""Imputers and encoders, fitted on training patients, whose whole state is plain arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from methods.storage.arrays import Fitted
from protocols.hashing import derive_seed
from protocols.streams import Columns


@dataclass(frozen=True)
class Scaler(Fitted):
    """Fills NaN with the training median, then standardises each column of (rows, columns).

    A column that was constant or wholly missing in training is always zero: nothing can have been
    learnt about it, so its later values must not move a prediction.
    """

    median: np.ndarray
    mean: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        values = np.asarray(values, float) if len(values) else np.zeros((1, values.shape[1]))
        missing = np.isnan(values)
        median = np.nanmedian(np.where(missing.all(axis=0), 0, values), axis=0)
        filled = np.where(missing, median, values)
        mean, spread = filled.mean(axis=0), filled.std(axis=0)
        varies = spread > 1e-9 * np.abs(mean)  # more than a constant's rounding error
        return cls(median, mean, np.divide(1, spread, out=np.zeros_like(spread), where=varies))

    @property
    def width(self) -> int:
        return len(self.median)

    def __call__(self, values: np.ndarray, impute: bool = True) -> np.ndarray:
        filled = np.where(np.isnan(values) & (impute | (self.gain == 0)), self.median, values)
        return ((filled - self.mean) * self.gain).astype(np.float32)


@dataclass(frozen=True)
class StaticEncoder(Fitted):
    """Numeric columns scaled, then one indicator for each category seen in training.

    Categories are matched by name, since another cohort may number them differently. A missing or
    unseen category sets no indicator.
    """

    scaler: Scaler
    numeric: np.ndarray  # the positions of the numeric columns
    columns: np.ndarray  # per indicator, its column
    categories: np.ndarray  # per indicator, a hash of its category's name

    @classmethod
    def fit(cls, static: Columns) -> Self:
        numeric = np.flatnonzero([name not in static.levels for name in static.names])
        seen = [
            (column, category)
            for column, hashes in enumerate(_category_hashes(static).T)
            for category in np.unique(hashes[hashes >= 0])
        ]
        columns, categories = np.array(seen, np.int64).reshape(-1, 2).T
        return cls(Scaler.fit(static.values[:, numeric]), numeric, columns, categories)

    @property
    def width(self) -> int:
        return len(self.numeric) + len(self.columns)

    @property
    def origins(self) -> np.ndarray:
        """For each output, the position of the static column that it comes from."""
        return np.concatenate([self.numeric, self.columns])

    def __call__(self, static: Columns, impute: bool = True) -> np.ndarray:
        hashes = _category_hashes(static)[:, self.columns]
        indicators = np.where((hashes >= 0) | impute, hashes == self.categories, np.float32("nan"))
        return np.hstack([self.scaler(static.values[:, self.numeric], impute), indicators])


def _category_hashes(static: Columns) -> np.ndarray:
    """(patients, columns), with -1 for numbers and for what is missing."""
    hashes = np.full(static.values.shape, -1)
    for column, name in enumerate(static.names):
        if name in static.levels:
            lookup = np.array([*map(derive_seed, static.levels[name]), -1])
            hashes[:, column] = lookup[np.nan_to_num(static.values[:, column], nan=-1).astype(int)]
    return hashes
