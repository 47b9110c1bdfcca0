"""What a method is. This module and every declaration import no torch, scikit-learn or booster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from protocols.patients import Labelled, Patients

Settings = dict[str, Any]
NEEDS = ("scales", "mri", "pet", "imaging")


@dataclass(frozen=True)
class Range:
    """A setting to tune between two bounds; whole numbers if both bounds are."""

    low: float
    high: float
    log: bool = False


Space = dict[str, Range | tuple[Any, ...]]


def _ignore(step: int, metrics: Mapping[str, float]) -> None:
    pass


@dataclass(frozen=True)
class Context:
    """What the harness lends to one fit.

    `report` takes a point of the learning curve, with `validation_loss` (log loss) among its
    metrics. It may raise to prune a trial, so a method must let its exceptions pass.

    `cache` is a folder shared by all methods and folds, for work worth doing once; such work is
    seeded by `shared_seed`, which is the same for all methods in a fold. `checkpoint` is a folder
    of this fit's own that survives an interruption.
    """

    seed: int = 0
    shared_seed: int = 0
    device: str = "cpu"
    report: Callable[[int, Mapping[str, float]], None] = _ignore
    cache: Path | None = None
    checkpoint: Path | None = None


class Method(ABC):
    """One row of the leaderboard. The first line of the docstring describes it to users.

    `defaults` are the settings of the `paper` preset and `quick` what that preset changes; all are
    JSON scalars. `space` lists what `bench tune` varies: a `Range` or a tuple of choices. `needs`
    holds any of `NEEDS`, where imaging is either stream.
    """

    name: ClassVar[str]
    group: ClassVar[str] = "custom"
    citation: ClassVar[str] = ""
    needs: ClassVar[tuple[str, ...]] = ()
    uses_torch: ClassVar[bool] = False
    defaults: ClassVar[Settings] = {}
    quick: ClassVar[Settings] = {}
    space: ClassVar[Space] = {}

    def __init__(self, settings: Settings, context: Context) -> None:
        self.settings = settings
        self.context = context

    @classmethod
    def describe(cls) -> str:
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @classmethod
    def preset(cls, name: str) -> Settings:
        return cls.defaults | (cls.quick if name == "quick" else {})

    @classmethod
    def declaration_faults(cls) -> list[str]:
        """Mistakes that would otherwise be ignored in silence, such as tuning a misspelt name."""
        faults = [f"`needs` holds {n!r}, not one of {NEEDS}" for n in cls.needs if n not in NEEDS]
        for name in sorted({*cls.quick, *cls.space} - set(cls.defaults)):
            faults.append(f"{name!r} is in `quick` or `space` but not in `defaults`")
        for name, value in [*cls.defaults.items(), *cls.quick.items()]:
            if not isinstance(value, str | int | float | None):
                faults.append(f"{name} is not a JSON scalar")
        return faults

    @classmethod
    def lacks(cls, patients: Patients) -> str | None:
        """Why the method cannot run on this cohort, if it cannot."""
        has = {name for name, stream in patients.streams.items() if stream.available.any()}
        has |= {"imaging"} if has else set()
        has |= {"scales"} if patients.scales.names else set()
        words = {"mri": "MRI", "pet": "PET", "imaging": "MRI or PET"}
        missing = [words.get(need, need) for need in cls.needs if need not in has]
        return f"needs {' and '.join(missing)}, which the cohort lacks" if missing else None

    def prepare(self, patients: Patients) -> Settings:
        """Check the settings and fetch weights, once, before any training starts.

        Raises `InputError`. Returns facts that identify the result beyond its settings, such as
        the hash of pretrained weights. Runs in the main process, so it imports no torch or booster.
        """
        return {}

    @abstractmethod
    def fit(self, train: Labelled, validation: Labelled) -> None: ...

    @abstractmethod
    def predict_proba(self, patients: Patients) -> np.ndarray:
        """Class probabilities, (patients, classes)."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the fitted state into an existing folder, in formats that hold no code."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Restore what `save` wrote, into a new method with the same settings."""

    def explain(self, patients: Patients) -> dict[str, np.ndarray]:
        """Arrays for the report's attention figures; `leaderboard.results` lists their names."""
        return {}

    def estimate_seconds(self, train: Labelled, validation: Labelled) -> dict[str, float]:
        """How long `fit` may take, from a few measured steps; empty if it is never long.

        `fit` is this method's own time. Any other key names work that methods share through the
        cache, to be counted once a fold, or once a run if it starts with `pretrained`.
        """
        return {}
