"""What a user asks of `bench run` and `bench tune`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from protocols.errors import InputError

Preset = Literal["quick", "paper"]
Device = Literal["auto", "cpu", "cuda"]
Comparisons = str | Sequence[str | Sequence[str]]

_LIMITS = {"repeats": 100, "trials": 10_000, "jobs": 1024}


@dataclass(frozen=True)
class Compute:
    """Where the work runs. On a CPU, none of this changes a result."""

    jobs: int | None = None
    device: Device = "auto"
    scheduler: str | None = None
    allow_long: bool = False

    def __post_init__(self) -> None:
        _check_count("jobs", self.jobs)
        _check_choice("device", self.device, ("auto", "cpu", "cuda"))


@dataclass(frozen=True)
class Request:
    methods: Sequence[str]
    data: Path | None = None
    images: Path | None = None
    preset: Preset | None = None
    repeats: int | None = None
    seed: int = 0
    reference: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # by "METHOD.SETTING"
    trials: int | None = None
    compare: Sequence[tuple[str, str]] = ()
    margin: float | None = None
    refit: Sequence[str] = ()

    def __post_init__(self) -> None:
        _check_count("repeats", self.repeats)
        _check_count("trials", self.trials)
        _check_choice("preset", self.chosen_preset, ("quick", "paper"))

    @property
    def chosen_preset(self) -> Preset:
        return self.preset or self.default_preset

    @property
    def default_preset(self) -> Preset:
        return "quick" if self.data is None else "paper"


def as_pairs(compare: Comparisons) -> list[tuple[str, str]]:
    """Comparisons given as "A,B" or as pairs."""
    pairs = []
    for given in [compare] if isinstance(compare, str) else compare:
        names = [name.strip() for name in (given.split(",") if isinstance(given, str) else given)]
        if len(names) != 2 or names[0] == names[1]:
            raise InputError(f"--compare {','.join(names)}: name two different rows, as A,B.")
        pairs.append((names[0], names[1]))
    return pairs


def _check_count(option: str, value: int | None) -> None:
    if value is not None and not 1 <= value <= _LIMITS[option]:
        raise InputError(f"--{option} must be from 1 to {_LIMITS[option]:,}, not {value}.")


def _check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"--{option} must be one of {', '.join(choices)}, not {value!r}.")
