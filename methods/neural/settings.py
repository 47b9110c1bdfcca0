"""The settings that all neural methods share, and the values that they may take."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from methods.contract import Settings
from methods.med3d.weights import PRETRAINED, RANDOM
from protocols.errors import InputError

TRAINING: Settings = {
    "max_epochs": 100,
    "batch_size": 8,
    "learning_rate": 1e-3,
    "weight_decay": 0.01,
    "schedule": "cosine",
    "warmup_epochs": 5,
    "patience": 20,
    "stop_on": "macro_f1",
}
QUICK_TRAINING: Settings = {
    "max_epochs": 15,
    "batch_size": 64,
    "learning_rate": 3e-3,
    "warmup_epochs": 2,
    "patience": 6,
    "stop_on": "loss",
}

SCANS: Settings = {
    "encoder": "med3d",
    "encoder_mode": "end-to-end",
    "encoder_learning_rate": 1e-4,
    "weights": PRETRAINED,
    "geometry": "dilated",
    "precision": "auto",
}
QUICK_SCANS: Settings = {
    "encoder": "small",
    "encoder_mode": "cached",
    "encoder_learning_rate": 1e-3,
}


@dataclass(frozen=True)
class Allowed:
    """Numbers from `low` to `high`; only whole ones if `low` is."""

    low: float
    high: float = math.inf

    def __contains__(self, value: Any) -> bool:
        kinds = (int,) if isinstance(self.low, int) else (int, float)
        return type(value) in kinds and math.isfinite(value) and self.low <= value <= self.high

    def __str__(self) -> str:
        kind = "a whole number" if isinstance(self.low, int) else "a number"
        top = f"to {self.high:g}" if math.isfinite(self.high) else "up"
        return f"{kind} from {self.low:g} {top}"


Limits = Mapping[str, Allowed | tuple[Any, ...]]

SWITCH = (True, False)

LIMITS: Limits = {
    "max_epochs": Allowed(1, 100_000),
    "batch_size": Allowed(1),
    "learning_rate": Allowed(1e-9),
    "weight_decay": Allowed(0.0),
    "schedule": ("cosine", "constant"),
    "warmup_epochs": Allowed(0),
    "patience": Allowed(1),
    "stop_on": ("macro_f1", "loss"),
    "encoder": ("med3d", "small"),
    "encoder_mode": ("end-to-end", "cached"),
    "encoder_learning_rate": Allowed(0.0),
    "geometry": ("dilated", "strided"),
    "precision": ("auto", "float32"),
}


def check(method: str, settings: Settings, limits: Limits) -> None:
    for name, allowed in limits.items():
        if name in settings and settings[name] not in allowed:
            wanted = allowed if isinstance(allowed, Allowed) else " or ".join(map(repr, allowed))
            raise InputError(f"{method}.{name} is {settings[name]!r}. Set it to {wanted}.")


def check_heads(method: str, settings: Settings) -> None:
    width, heads = settings["width"], settings["heads"]
    if width % heads:
        raise InputError(f"{method}.width is {width}. Set it to a multiple of heads, {heads}.")


def is_pretrained(settings: Settings) -> bool:
    return settings["encoder"] == "med3d" and settings["weights"] != RANDOM
