from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

import numpy as np

from methods.features import Fitted
from protocols.patients import Patients


class Vector(Fitted, ABC):
    """One row a patient, fitted on training patients. `cache` is the folder of `Context.cache`."""

    @classmethod
    @abstractmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self: ...

    @abstractmethod
    def __call__(self, patients: Patients, cache: Path | None = None) -> np.ndarray:
        """(patients, features): float32, standardised, with nothing missing."""
