"""The rows that a command asks for: each a method, its settings and its inputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bench.options import as_list
from bench.study import Study, StudyRow
from methods import registry
from methods.contract import Settings
from protocols.errors import InputError


@dataclass(frozen=True)
class RowSpec:
    """`overrides` are the settings that the user changed, and `given` is the study's entry."""

    name: str
    entry: registry.Entry
    given: StudyRow = field(default_factory=lambda: StudyRow(method=None))
    overrides: Settings = field(default_factory=dict)

    def answers_to(self, name: str) -> bool:
        return name in ("all", self.name, self.entry.method.name, self.entry.method.group)


def requested_rows(study: Study) -> list[RowSpec]:
    """The rows of `methods`, then the study's own. Without either, all methods."""
    registry.forget_files()
    chosen: Any = ([] if study.rows else "all") if study.methods is None else study.methods
    own = dict(study.rows)
    if isinstance(chosen, Mapping):
        chosen, own = [], {name: StudyRow(method=method) for name, method in chosen.items()} | own
    names = as_list(chosen)
    rows = [RowSpec(e.method.name, e) for e in (registry.select(names) if names or not own else [])]
    for name, given in own.items():
        row = _study_row(name, given)
        # A method that `all` or its group brings gives way to the study's row of that name.
        rows = [other for other in rows if other.name != name] + [row]
        if given.ablation_of not in (None, *own, *(other.name for other in rows)):
            raise InputError(f"rows.{name}.ablation_of: there is no row {given.ablation_of}.")
    _apply_settings(rows, study.set)
    for option, targets in (("refit", study.refit), ("importance", study.importance)):
        if unknown := [name for name in targets if not any(row.answers_to(name) for row in rows)]:
            raise InputError(f"--{option} {unknown[0]} is no row or group of this command.")
    return rows


def _study_row(name: str, given: StudyRow) -> RowSpec:
    method = given.method
    entry, *others = registry.select(
        [method if isinstance(method, str) else registry.Entry.of(method, name)]
    )
    if others:
        raise InputError(f"rows.{name}.method must be one method, but {method} is a group.")
    taken = name in ("all", *registry.GROUPS, *registry.built_in()) and name != entry.method.name
    if taken or not registry.is_usable_name(name):
        raise InputError(f"A row cannot be called {name!r}. Give it another name.")
    row = RowSpec(name, entry, given)
    _apply_settings([row], {f"{name}.{setting}": value for setting, value in given.set.items()})
    return row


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
            if target == row.name or setting not in row.given.set:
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
