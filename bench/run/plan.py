"""From the requested rows to their records, their keys and the workers' recipes."""

from dataclasses import dataclass, field, replace
from itertools import count

from bench.run.fitting import Recipe, declared
from bench.run.importance import disturbances
from bench.run.inputs import InputGroups
from bench.run.rows import RowSpec
from bench.store.dependencies import changed_files
from bench.store.folder import RunFolder
from bench.store.records import RowRecord, shareable
from bench.study import Study
from leaderboard.results import TUNED
from methods.contract import Context, Settings
from protocols.code import CodeReader
from protocols.errors import InputError
from protocols.hashing import fingerprint
from protocols.patients import Labelled, Patients
from protocols.reads import Reads
from protocols.task import Task


@dataclass
class Plan:
    rows: dict[str, RowRecord] = field(default_factory=dict)
    recipes: list[Recipe] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    data: dict[tuple[str, ...], Labelled] = field(default_factory=dict)  # by what is withheld
    reader: CodeReader = field(default_factory=CodeReader)

    def add(self, recipe: Recipe, row: RowRecord) -> None:
        self.recipes.append(recipe)
        self.rows[recipe.name] = row


def make_plan(
    specs: list[RowSpec], study: Study, task: Task, basis: str, folder: RunFolder
) -> Plan:
    """`basis` is a fingerprint of the data, the folds and the seed."""
    plan = Plan()
    groups = InputGroups.of(task.data.patients, task.cohort.added, study)
    for spec in specs:
        withheld = groups.withheld(spec.given.only, spec.given.without)
        if withheld not in plan.data:
            plan.data[withheld] = task.without(withheld)
        patients = plan.data[withheld].patients
        method = spec.entry.method
        if faults := method.declaration_faults():
            raise InputError(f"{method.name}: {'; '.join(faults)}.")
        reason = method.lacks(patients)
        if method.survival is True and not task.data.follow_up:
            reason = "needs a forecast that keeps censored patients"
        if reason and withheld:
            raise InputError(
                f"With its inputs, the row {spec.name} cannot run: {method.name} {reason}."
            )
        if reason:
            plan.skipped[spec.name] = reason
            continue
        settings = method.preset(study.chosen_preset) | spec.overrides
        facts, reach = _prepare(spec, settings, patients), spec.entry.reach(plan.reader)
        if task.data.weights is not None and not (method.weighted or method.survival):
            facts = facts | {"censoring_weights": "ignored"}
        inputs = method.reads(patients, settings)
        _check_all_read(spec, groups, inputs)
        row = RowRecord(
            method=method.name,
            group=method.group,
            description=method.describe(),
            citation=method.citation,
            ablation_of=spec.given.ablation_of or (None if withheld else method.ablation_of),
            label=spec.given.label,
            inputs=inputs,
            withheld=withheld,
            preset=study.chosen_preset,
            settings=shareable(settings),
            overrides=shareable(spec.overrides),
            facts=facts,
            code=reach.fingerprint,
            user_code=reach.user_fingerprint,
            key=fingerprint(basis, method.name, settings, facts, reach.fingerprint, withheld),
        )
        if any(map(spec.answers_to, study.importance)):
            row.disturbances = disturbances(inputs, groups)
        row = _current_generation(row, spec, any(map(spec.answers_to, study.refit)), folder)
        recipe = Recipe(
            name=spec.name,
            locator=spec.entry.locator,
            code=row.code,
            uses_torch=method.uses_torch,
            settings=settings,
            pinned=tuple(spec.overrides),
            declared=declared(method),
            home=spec.entry.home,
            withheld=withheld,
            disturbances=row.disturbances,
        )
        plan.add(recipe, row)
        if study.trials and set(method.space) <= set(spec.overrides):
            plan.skipped[spec.name + TUNED] = "nothing to tune in its `space`"
        elif study.trials:
            plan.add(*_tuned(recipe, row, study.trials, task.protocol.primary_metric))
    return plan


def _check_all_read(spec: RowSpec, groups: InputGroups, reads: Reads) -> None:
    """Asking a method for an input that it ignores would answer another question."""
    asked = [name for name in spec.given.only or () if name not in spec.given.without]
    if ignored := [name for name in asked if reads.names.isdisjoint(groups.expand([name]))]:
        raise InputError(
            f"rows.{spec.name}.only names {', '.join(ignored)}, which {spec.entry.method.name} "
            "does not read. Choose a method that does, such as history_lr."
        )


def _prepare(spec: RowSpec, settings: Settings, patients: Patients) -> Settings:
    try:
        return spec.entry.method(settings, Context()).prepare(patients)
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
