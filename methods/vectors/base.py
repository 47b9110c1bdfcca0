"""The base class of patient vectors."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from methods.contract import EVERYTHING
from methods.storage.arrays import Fitted, reading
from protocols.patients import Patients

FILE = "vector.safetensors"


class Vector(Fitted, ABC):
    """One row a patient, fitted on training patients. `cache` is the folder of `Context.cache`."""

    sources: ClassVar[Collection[str]] = EVERYTHING  # see `Method.sources`

    @classmethod
    @abstractmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self: ...

    @abstractmethod
    def __call__(
        self, patients: Patients, cache: Path | None = None, impute: bool = True
    ) -> np.ndarray:
        """Return (patients, features), standardised float32. Without `impute`, blanks are NaN."""

    def save(self, folder: Path) -> None:
        save_file(self.state(), folder / FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading(folder / FILE):
            return cls.from_state(load_file(folder / FILE))
