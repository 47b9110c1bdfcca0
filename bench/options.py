"""The options that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from protocols.errors import InputError

Preset = Literal["quick", "paper"]
Device = Literal["auto", "cpu", "cuda"]
Comparisons = str | Sequence[str | Sequence[str]]
INPUT_GROUPS = ("scales", "static", "mri", "pet")

_LIMITS = {"repeats": 100, "trials": 10_000, "jobs": 1024}


@dataclass(frozen=True)
class Compute:
    """Where the work runs. On a CPU, none of this changes a result."""

    jobs: int | None = None
    device: Device = "auto"
    scheduler: str | None = None
    allow_long: bool = False

    def __post_init__(self) -> None:
        check_count("jobs", self.jobs)
        _check_choice("device", self.device, ("auto", "cpu", "cuda"))


def as_list(given: Any) -> list[Any]:
    """Names that are separated by commas, a sequence, or one object, as a list."""
    items = given.split(",") if isinstance(given, str) else given
    items = items if isinstance(items, list | tuple | set) else [items]
    return [
        i.strip() if isinstance(i, str) else i for i in items if not isinstance(i, str) or i.strip()
    ]


def as_pairs(compare: Comparisons) -> list[tuple[str, str]]:
    """Comparisons given as "A,B" or as pairs."""
    pairs = []
    for given in [compare] if isinstance(compare, str) else compare:
        names = [name.strip() for name in (given.split(",") if isinstance(given, str) else given)]
        if len(names) != 2 or names[0] == names[1]:
            raise InputError(f"--compare {','.join(names)}: name two different rows, as A,B.")
        pairs.append((names[0], names[1]))
    return pairs


def check_count(option: str, value: int | None) -> None:
    if value is not None and not 1 <= value <= _LIMITS[option]:
        raise InputError(f"--{option} must be from 1 to {_LIMITS[option]:,}, not {value}.")


def _check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"--{option} must be one of {', '.join(choices)}, not {value!r}.")
