"""The per-row data of a cohort: named columns, and imaging as measures or volumes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Columns:
    """Named numbers, `values` (rows, columns), with NaN where missing.

    A column named in `levels` is categorical: its values are positions in that tuple.
    """

    names: tuple[str, ...]
    values: np.ndarray
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows])

    def select(self, names: Sequence[str]) -> Self:
        positions = [self.names.index(name) for name in names]
        levels = {name: self.levels[name] for name in names if name in self.levels}
        return replace(self, names=tuple(names), values=self.values[:, positions], levels=levels)

    def without(self, names: Collection[str]) -> Self:
        return self.select([name for name in self.names if name not in names])


@dataclass(frozen=True)
class Measures:
    """Imaging as numbers per visit, such as FreeSurfer volumes: `values` (visits, measures).

    Rows where `available` is false mean nothing. An available row can hold NaN.
    """

    names: tuple[str, ...]
    values: np.ndarray
    available: np.ndarray

    def take(self, visits: np.ndarray) -> Self:
        return replace(self, values=self.values[visits], available=self.available[visits])

    def without(self, names: Collection[str]) -> Self | None:
        """The other measures, if any. A visit that has none of them has no scan."""
        kept = Columns(self.names, self.values).without(names)
        if kept.names == self.names:
            return self
        available = self.available & ~np.isnan(kept.values).all(axis=1)
        return type(self)(kept.names, kept.values, available) if kept.names else None


@dataclass(frozen=True)
class Volumes:
    """Imaging as 3D scans in a `.npy` store of shape (scans, x, y, z), float16.

    `rows` gives each visit's scan, or -1. Only the path travels to workers; `digest` is a hash of
    the store's content.
    """

    path: Path = field(compare=False)
    digest: str
    rows: np.ndarray

    @property
    def available(self) -> np.ndarray:
        return self.rows >= 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.open().shape[1:]

    def open(self) -> np.ndarray:
        return np.load(self.path, mmap_mode="r")

    def take(self, visits: np.ndarray) -> Self:
        return replace(self, rows=self.rows[visits])


Stream = Measures | Volumes
