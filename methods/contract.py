"""The contract of every method. Declaring a method imports no torch, scikit-learn or booster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from methods.limits import Allowed, Limits
from protocols.errors import InputError
from protocols.patients import Labelled, Patients
from protocols.reads import Reads

Settings = dict[str, Any]
STREAMS = ("mri", "pet")
MEASURED = {"scales": "scales", "static": "static columns", "mri": "MRI", "pet": "PET"}
NEEDS = (*MEASURED, "imaging")
EVERYTHING = frozenset({*MEASURED, "schedule"})


@dataclass(frozen=True)
class Range:
    """The interval in which `bench tune` searches a setting.

    Attributes:
        low, high: The bounds, both included. If both are integers, so are the values tried.
        log: Whether to sample on a logarithmic scale.
    """

    low: float
    high: float
    log: bool = False


Space = dict[str, Range | tuple[Any, ...]]


@dataclass(frozen=True)
class Context:
    """The seeds, device and folders of one fit.

    Attributes:
        seed: The seed of everything random in this fit.
        shared_seed: The same for all methods in a fold. It seeds the work that they share.
        device: The torch device.
        report: Records a point of the learning curve: a step, and metrics that include
            `validation_loss` (log loss). It raises to prune a trial, so let its exceptions pass.
        cache: A folder for work that all methods and folds share.
        checkpoint: A folder for this fit alone, which survives an interruption.
    """

    seed: int = 0
    shared_seed: int = 0
    device: str = "cpu"
    report: Callable[[int, Mapping[str, float]], None] = lambda step, metrics: None
    cache: Path | None = None
    checkpoint: Path | None = None


class Method(ABC):
    """A model that learns from labelled patients and predicts class probabilities.

    The first line of a subclass's docstring describes it in the report. A subclass's `defaults`,
    `quick` and `limits` add to those that it inherits, unless it declares a new `estimator`
    together with its `defaults`.

    Args:
        settings: A value for each key of `defaults`.
        context: The seeds, device and folders of this fit.

    Attributes:
        name: The name of its row. A user's class is named after itself unless it sets this.
        group: The group that selects it in `--methods`.
        citation: Shown in the report.
        ablation_of: The name of the full model that it ablates. Subclasses do not inherit it.
        needs: Any of `NEEDS`, where "imaging" is either stream. A cohort without them skips it.
        uses_torch: Whether it imports torch, and so must not share a process with a booster.
        weighted: Whether `fit` uses the patients' censoring `weights`. The report names a
            classifier that does not, since its risks are those of the complete cases.
        survival: Whether it learns from `follow_up`, and so is also given the censored patients.
            True skips it where there is no follow-up; "optional" runs it there too.
        defaults: The settings of the `paper` preset, as JSON scalars.
        quick: The settings that the `quick` preset changes.
        limits: The valid values of settings, each an `Allowed` or a tuple of choices.
        space: The settings that `bench tune` varies, each a `Range` or a tuple of choices.

    Example:
        >>> from methods.planted import planted, split
        >>> class Shares(Method):
        ...     weighted = True
        ...
        ...     def fit(self, train, validation):
        ...         totals = np.bincount(train.labels, train.weights)
        ...         self.shares = totals / totals.sum()
        ...
        ...     def predict_proba(self, patients):
        ...         return np.tile(self.shares, (len(patients), 1))
        ...
        ...     def save(self, folder):
        ...         np.save(folder / "shares.npy", self.shares)
        ...
        ...     def load(self, folder):
        ...         self.shares = np.load(folder / "shares.npy")
        >>> train, validation, test = split(planted())
        >>> method = Shares({}, Context(seed=0))
        >>> method.fit(train, validation)
        >>> method.predict_proba(test.patients)[0]
        array([0.5, 0.5])
    """

    name: ClassVar[str]
    group: ClassVar[str] = "custom"
    citation: ClassVar[str] = ""
    ablation_of: ClassVar[str | None] = None
    needs: ClassVar[tuple[str, ...]] = ()
    uses_torch: ClassVar[bool] = False
    weighted: ClassVar[bool] = False
    survival: ClassVar[bool | Literal["optional"]] = False
    defaults: ClassVar[Settings] = {}
    quick: ClassVar[Settings] = {}
    limits: ClassVar[Limits] = {}
    space: ClassVar[Space] = {}

    def __init_subclass__(cls) -> None:
        own = vars(cls)
        cls.ablation_of = own.get("ablation_of")
        # Settings often go straight to an estimator, which would reject its predecessor's.
        bases = () if {"estimator", "defaults"} <= own.keys() else cls.__bases__[::-1]
        for name in ("defaults", "quick", "limits"):
            inherited = {k: v for base in bases for k, v in getattr(base, name, {}).items()}
            setattr(cls, name, {**inherited, **own.get(name, {} if bases else getattr(cls, name))})

    def __init__(self, settings: Settings, context: Context) -> None:
        self.settings, self.context = settings, context

    @classmethod
    def describe(cls) -> str:
        """Return the first line of the class's docstring."""
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @classmethod
    def preset(cls, name: str) -> Settings:
        """Return the settings of the preset `name`, "paper" or "quick"."""
        return cls.defaults | (cls.quick if name == "quick" else {})

    @classmethod
    def declaration_faults(cls) -> list[str]:
        """List the mistakes in the class's attributes, such as a misspelt name in `space`."""
        faults = [f"`needs` holds {n!r}, not one of {NEEDS}" for n in cls.needs if n not in NEEDS]
        for name in sorted({*cls.quick, *cls.space} - set(cls.defaults)):
            faults.append(f"{name!r} is in `quick` or `space` but not in `defaults`")
        for name, value in [*cls.defaults.items(), *cls.quick.items()]:
            if not isinstance(value, str | int | float | None):
                faults.append(f"{name} is not a JSON scalar")
        if cls.survival not in (True, False, "optional"):
            faults.append('`survival` must be True, False or "optional"')
        if not isinstance(cls.ablation_of, str | None):
            faults.append("`ablation_of` must be the full model's name, as text")
        for kind in sorted({*cls.sources(cls.defaults)} - EVERYTHING - {"scan_times", "blanks"}):
            faults.append(f"`sources` returns the unknown kind {kind!r}")
        return faults

    @classmethod
    def sources(cls, settings: Settings) -> Collection[str]:
        """Return the kinds of input that the method reads with these settings; by default, all.

        The kinds are "scales", "static", "mri", "pet" and "schedule" (the times of visits). Two
        more read no value: "scan_times" (which visits have a scan) and "blanks" (what is missing).
        """
        return EVERYTHING

    @classmethod
    def reads(cls, patients: Patients, settings: Settings) -> Reads:
        """Return the inputs of these patients that the method reads with these settings."""
        return Reads.of(patients, cls.sources(settings))

    @classmethod
    def lacks(cls, patients: Patients) -> str | None:
        """Return the reason why the method cannot run on these patients, or None if it can.

        It needs all of its `needs`, and at least one of the measured inputs that it reads.
        """
        has = {name for name, stream in patients.streams.items() if stream.available.any()}
        has |= {"imaging"} if has else set()
        has |= {kind for kind in ("scales", "static") if getattr(patients, kind).names}
        read = [kind for kind in MEASURED if kind in cls.sources(cls.defaults)]
        missing = " and ".join(MEASURED.get(n, "MRI or PET") for n in cls.needs if n not in has)
        if not missing and has.isdisjoint(read):
            missing = " or ".join(MEASURED[kind] for kind in read)
        return f"needs {missing}, which the cohort lacks" if missing else None

    def prepare(self, patients: Patients) -> Settings:
        """Check the settings and fetch weights, once, before any training starts.

        It runs in the main process, so it must import no torch or booster.

        Args:
            patients: The whole cohort. Fit nothing on it.

        Returns:
            What identifies the result beside its settings, such as the hash of pretrained weights.

        Raises:
            InputError: If a setting is outside `limits`.
        """
        for name, allowed in self.limits.items():
            if name in self.settings and (value := self.settings[name]) not in allowed:
                valid = allowed if isinstance(allowed, Allowed) else " or ".join(map(repr, allowed))
                raise InputError(f"{self.name}.{name} is {value!r}. Set it to {valid}.")
        return {}

    @abstractmethod
    def fit(self, train: Labelled, validation: Labelled) -> None:
        """Fit the model, and every imputer or scaler that it uses.

        Args:
            train: The patients to learn from.
            validation: The patients for early stopping and model selection.
        """

    @abstractmethod
    def predict_proba(self, patients: Patients) -> np.ndarray:
        """Return class probabilities (patients, classes). A row depends on its patient alone."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the fitted state into the existing `folder`, in formats that hold no code."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Restore what `save` wrote in `folder`, into a new method with the same settings."""

    def choices(self) -> dict[str, str]:
        """Return what the fit selected, in words for the report, such as {"input": "age"}."""
        return {}

    def explain(self, patients: Patients) -> dict[str, np.ndarray]:
        """Return arrays for the attention figures; `leaderboard.results` lists their names."""
        return {}

    def estimate_seconds(self, train: Labelled, validation: Labelled) -> dict[str, float]:
        """Estimate how long `fit` takes on these patients, from a few timed steps.

        Returns:
            Seconds by task, or nothing for a short fit. "fit" is this method's own time. Any other
            key is shared work, counted once a fold, or once a run if it starts with "pretrained".
        """
        return {}
