"""The base class of patient vectors."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from methods.contract import EVERYTHING
from methods.storage.arrays import Stored
from protocols.patients import Patients


class Vector(Stored, ABC):
    """One row a patient, fitted on training patients. `cache` is the folder of `Context.cache`."""

    file = "vector.safetensors"
    sources: ClassVar[Collection[str]] = EVERYTHING  # see `Method.sources`

    @classmethod
    @abstractmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self: ...

    @abstractmethod
    def __call__(
        self, patients: Patients, cache: Path | None = None, impute: bool = True
    ) -> np.ndarray:
        """Return (patients, features), standardised float32. Without `impute`, blanks are NaN."""
