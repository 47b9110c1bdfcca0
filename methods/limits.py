"""The values that a method's settings may take."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Allowed:
    """Numbers from `low` to `high`; only integers if `low` is an `int`. None too if `optional`."""

    low: float
    high: float = math.inf
    optional: bool = False

    def __contains__(self, value: Any) -> bool:
        if value is None:
            return self.optional
        kinds = (int,) if isinstance(self.low, int) else (int, float)
        return type(value) in kinds and math.isfinite(value) and self.low <= value <= self.high

    def __str__(self) -> str:
        kind = "a whole number" if isinstance(self.low, int) else "a number"
        top = f"to {self.high:g}" if math.isfinite(self.high) else "up"
        return f"{kind} from {self.low:g} {top}"


Limits = dict[str, Allowed | tuple[Any, ...]]

SWITCH = (True, False)
