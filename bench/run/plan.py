"""From the methods that a user named to the rows of the leaderboard."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bench.options import Request
from bench.run.fitting import Recipe
from bench.store.records import RowRecord, shareable
from leaderboard.results import TUNED
from methods.contract import Context, Settings
from methods.registry import Entry
from protocols.code import CodeReader
from protocols.errors import InputError
from protocols.hashing import fingerprint
from protocols.task import Task


@dataclass
class Plan:
    rows: dict[str, RowRecord] = field(default_factory=dict)
    recipes: list[Recipe] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    def add(self, recipe: Recipe, row: RowRecord) -> None:
        self.recipes.append(recipe)
        self.rows[recipe.name] = row


def make_plan(
    entries: list[Entry], overrides: dict[str, Settings], request: Request, task: Task, basis: str
) -> Plan:
    """`basis` is a fingerprint of the data, the folds and the seed."""
    plan, reader = Plan(), CodeReader()
    for entry in entries:
        method, changed = entry.method, overrides[entry.method.name]
        if faults := method.declaration_faults():
            raise InputError(f"{method.name}: {'; '.join(faults)}.")
        if reason := method.lacks(task.data.patients):
            plan.skipped[method.name] = reason
            continue
        settings = method.preset(request.chosen_preset) | changed
        try:
            facts = method(settings, Context()).prepare(task.data.patients)
        except InputError as error:
            prefix = "" if str(error).startswith(method.name) else f"{method.name}: "
            raise InputError(f"{prefix}{error}") from None
        reach = reader.reach(method)
        code = reach.fingerprint
        row = RowRecord(
            method=method.name,
            group=method.group,
            description=method.describe(),
            citation=method.citation,
            preset=request.chosen_preset,
            settings=shareable(settings),
            overrides=shareable(changed),
            facts=facts,
            code=code,
            user_code=reach.user_fingerprint if reach.theirs else "",
            key=fingerprint(basis, method.name, settings, facts, code),
        )
        recipe = Recipe(method.name, entry.locator, code, method.uses_torch, settings, (*changed,))
        plan.add(recipe, row)
        if not request.trials:
            continue
        name = method.name + TUNED
        if set(method.space) <= set(changed):
            plan.skipped[name] = "nothing to tune in its `space`"
            continue
        study = fingerprint(row.key, sorted(changed), task.protocol.primary_metric)
        budget: Settings = {"trials": request.trials, "key": fingerprint(study, request.trials)}
        budget["facts"] = facts | {"objective": task.protocol.primary_metric}
        tuned = replace(recipe, name=name, trials=request.trials, study=study)
        plan.add(tuned, row.model_copy(update=budget))
    return plan


def resolve_overrides(entries: list[Entry], wanted: Mapping[str, Any]) -> dict[str, Settings]:
    """Each method's changed settings. A name beats its group, and a group beats `all`."""
    methods = [entry.method for entry in entries]
    overrides: dict[str, Settings] = {method.name: {} for method in methods}

    def precision(key: str) -> tuple[bool, bool]:
        target = key.rpartition(".")[0]
        return target in overrides, target != "all"

    for key in sorted(wanted, key=precision):
        target, _, setting = key.rpartition(".")
        named = [m for m in methods if target in ("all", m.name, m.group)]
        if not named:
            raise InputError(
                f"--set {key}: write METHOD.SETTING=VALUE, for a method or group in --methods."
            )
        having = [method for method in named if setting in method.defaults]
        if not having:
            known = sorted({name for method in named for name in method.defaults})
            raise InputError(
                f"--set {key}: {target} has no setting {setting!r}. "
                f"It has: {', '.join(known) or 'none'}."
            )
        for method in having:
            overrides[method.name][setting] = _like(method.defaults[setting], wanted[key], key)
    return overrides


def _like(default: Any, value: Any, key: str) -> Any:
    """The value, if it has the default's type."""
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"--set {key}: {value} is not a finite number.")
    if type(default) is float and type(value) is int:
        return float(value)
    if default is None or type(value) is type(default):
        return value
    raise InputError(f"--set {key}: expected a value like {default!r}, not {value!r}.")
