"""From the requested rows to their records, their keys and the workers' recipes."""

from dataclasses import dataclass, field, replace
from itertools import count

from bench.options import Request
from bench.run.fitting import Recipe, declared
from bench.run.rows import RowSpec
from bench.store.dependencies import changed_files
from bench.store.folder import RunFolder
from bench.store.records import RowRecord, shareable
from leaderboard.results import TUNED
from methods.contract import Context, Settings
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
    specs: list[RowSpec], request: Request, task: Task, basis: str, folder: RunFolder
) -> Plan:
    """`basis` is a fingerprint of the data, the folds and the seed."""
    plan, reader = Plan(), CodeReader()
    for spec in specs:
        method = spec.entry.method
        if faults := method.declaration_faults():
            raise InputError(f"{method.name}: {'; '.join(faults)}.")
        if reason := method.lacks(task.data.patients):
            plan.skipped[spec.name] = reason
            continue
        settings = method.preset(request.chosen_preset) | spec.overrides
        facts, reach = _prepare(spec, settings, task), reader.reach(method)
        row = RowRecord(
            method=method.name,
            group=method.group,
            description=method.describe(),
            citation=method.citation,
            ablation_of=method.ablation_of,
            preset=request.chosen_preset,
            settings=shareable(settings),
            overrides=shareable(spec.overrides),
            facts=facts,
            code=reach.fingerprint,
            user_code=reach.user_fingerprint if reach.theirs else "",
            key=fingerprint(basis, method.name, settings, facts, reach.fingerprint),
        )
        row = _current_generation(row, spec, any(map(spec.answers_to, request.refit)), folder)
        recipe = Recipe(
            name=spec.name,
            locator=spec.entry.locator,
            code=row.code,
            uses_torch=method.uses_torch,
            settings=settings,
            pinned=tuple(spec.overrides),
            declared=declared(method),
            home=spec.entry.home,
        )
        plan.add(recipe, row)
        if request.trials and set(method.space) <= set(spec.overrides):
            plan.skipped[spec.name + TUNED] = "nothing to tune in its `space`"
        elif request.trials:
            plan.add(*_tuned(recipe, row, request.trials, task.protocol.primary_metric))
    return plan


def _prepare(spec: RowSpec, settings: Settings, task: Task) -> Settings:
    try:
        return spec.entry.method(settings, Context()).prepare(task.data.patients)
    except InputError as error:
        prefix = "" if str(error).startswith(spec.name) else f"{spec.name}: "
        raise InputError(f"{prefix}{error}") from None


def _current_generation(row: RowRecord, spec: RowSpec, refit: bool, folder: RunFolder) -> RowRecord:
    """The row's latest fits, or new ones if those read files that have changed. None is deleted."""

    def generation(number: int) -> RowRecord:
        key = f"{row.key}-{number}" if number else row.key
        changes = {"key": key, "generation": number, "dependencies": key if spec.entry.home else ""}
        return row.model_copy(update=changes)

    unused = next(number for number in count() if not folder.fits(generation(number)).exists())
    latest = generation(max(unused - 1, 0))
    outdated = refit or changed_files(folder.dependencies(latest), spec.entry.home, missing=True)
    return generation(unused) if outdated else latest


def _tuned(recipe: Recipe, row: RowRecord, trials: int, metric: str) -> tuple[Recipe, RowRecord]:
    study = fingerprint(row.key, sorted(recipe.pinned), recipe.declared, metric)
    changes = {
        "trials": trials,
        "ablation_of": row.ablation_of and row.ablation_of + TUNED,
        "key": fingerprint(study, trials),
        "facts": row.facts | {"objective": metric},
    }
    tuned = replace(recipe, name=recipe.name + TUNED, trials=trials, study=study)
    return tuned, row.model_copy(update=changes)
