"""The visit grid: every visit's scales side by side."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from methods.vectors.base import Vector
from methods.vectors.scaling import Scaler, StaticEncoder
from protocols.patients import Patients


@dataclass(frozen=True)
class GridVector(Vector):
    """The AT-Attn paper's vector: per slot the scales, time and presence, then static columns.

    A slot without a visit is all zero. Visits in slots that no training patient had are left out.
    """

    sources = ("scales", "static", "schedule")

    slots: np.ndarray
    scaler: Scaler
    static: StaticEncoder

    @classmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self:
        scaler = Scaler.fit(_visits(patients))
        return cls(np.unique(patients.slots), scaler, StaticEncoder.fit(patients.static))

    def __call__(
        self, patients: Patients, cache: Path | None = None, impute: bool = True
    ) -> np.ndarray:
        known = np.isin(patients.slots, self.slots)
        cells = patients.owner[known], np.searchsorted(self.slots, patients.slots[known])
        grid = np.zeros((len(patients), len(self.slots), self.scaler.width + 1), np.float32)
        if not impute:
            grid[..., :-1] = np.where(self.scaler.gain, np.nan, 0)
        grid[*cells, :-1] = self.scaler(_visits(patients, impute)[known], impute)
        grid[*cells, -1] = 1
        return np.hstack([grid.reshape(len(patients), -1), self.static(patients.static, impute)])


def _visits(patients: Patients, impute: bool = True) -> np.ndarray:
    values = patients.scales.values
    return np.column_stack([patients.carry_forward(values) if impute else values, patients.months])
