"""The rows that a command asks for: each a method with its settings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bench.options import Request
from methods import registry
from methods.contract import Settings
from protocols.errors import InputError


@dataclass(frozen=True)
class RowSpec:
    """`overrides` are the settings that the user changed."""

    name: str
    entry: registry.Entry
    overrides: Settings = field(default_factory=dict)

    def answers_to(self, name: str) -> bool:
        return name in ("all", self.name, self.entry.method.name, self.entry.method.group)


def requested_rows(request: Request) -> list[RowSpec]:
    rows = [RowSpec(entry.method.name, entry) for entry in registry.select(list(request.methods))]
    _apply_settings(rows, request.settings)
    for name in request.refit:
        if not any(row.answers_to(name) for row in rows):
            raise InputError(f"--refit {name} is no row or group of this command's --methods.")
    return rows


def _apply_settings(rows: list[RowSpec], wanted: Mapping[str, Any]) -> None:
    """A row's name takes precedence over its method, that over its group, and that over `all`."""

    def precedence(key: str) -> list[bool]:
        target = key.rpartition(".")[0]
        by_method = any(target == row.entry.method.name for row in rows)
        return [any(target == row.name for row in rows), by_method, target != "all"]

    for key in sorted(wanted, key=precedence):
        target, _, setting = key.rpartition(".")
        named = [row for row in rows if row.answers_to(target)]
        if not named:
            raise InputError(
                f"--set {key}: write METHOD.SETTING=VALUE, for a method or group in --methods."
            )
        having = [row for row in named if setting in row.entry.method.defaults]
        if not having:
            known = sorted({name for row in named for name in row.entry.method.defaults})
            raise InputError(
                f"--set {key}: {target} has no setting {setting!r}. "
                f"It has: {', '.join(known) or 'none'}."
            )
        for row in having:
            row.overrides[setting] = _like(row.entry.method.defaults[setting], wanted[key], key)


def _like(default: Any, value: Any, key: str) -> Any:
    """The value, if it has the default's type."""
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"--set {key}: {value} is not a finite number.")
    if type(default) is float and type(value) is int:
        return float(value)
    if default is None or type(value) is type(default):
        return value
    raise InputError(f"--set {key}: expected a value like {default!r}, not {value!r}.")
