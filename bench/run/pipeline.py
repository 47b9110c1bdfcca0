"""`bench run` and `bench tune`, from the request to a folder with every unit tried."""

import platform
import time
import typing
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import timedelta
from importlib import metadata
from itertools import product
from pathlib import Path

import loky
from rich.console import Console

from bench.options import as_pairs
from bench.parallel.guard import Failure
from bench.parallel.pool import LIBRARIES
from bench.parallel.process import head_start
from bench.run.cohort import describe_cohort, load_task, make_roster
from bench.run.hypotheses import declare, mark_changed
from bench.run.importance import disturb
from bench.run.merge import check_same_study, merge, merge_environments, set_reference
from bench.run.plan import Plan, make_plan
from bench.run.rows import RowSpec, requested_rows
from bench.run.schedule import Scheduler
from bench.run.worker import Unit, execute
from bench.store.fingerprints import fold_fingerprint
from bench.store.folder import RunFolder, read_importance, read_unit, slug
from bench.store.records import RunRecord
from bench.study import Study
from protocols.atomic import write_text
from protocols.folds import Fold
from protocols.hashing import fingerprint
from protocols.protocol import Protocol
from protocols.task import Task

_LIBRARIES = (
    "dementia-bench numpy scipy pandas scikit-learn torch xgboost xgboost-cpu lightgbm "
    "statsmodels tabm rtdl_revisiting_models optuna"
)


def default_folder(study: Study, protocol: Protocol) -> Path:
    """runs/PROTOCOL-DATA, with a suffix for images, another preset or another seed."""
    data = Path(study.data).resolve() if isinstance(study.data, str | Path) else None
    if data and data.name.lower() == "cohort.toml":
        data = data.parent
    parts = [
        protocol.name,
        data.stem if data else "simulated" if study.data is None else "dataframe",
    ]
    parts += ["images"] if study.images else []
    parts += [study.chosen_preset] if study.chosen_preset != study.default_preset else []
    parts += [f"seed{study.seed}"] if study.seed else []
    return Path("runs") / "-".join(map(slug, parts))


class Observer(typing.Protocol):
    def __call__(self, run: RunRecord, unit: Unit, pending: set[str], estimate: timedelta) -> None:
        """Told of each unit once it is stored, with the rows still to finish and the run's time."""


def train(
    study: Study, protocol: Protocol, folder: RunFolder, console: Console, observer: Observer
) -> dict[str, Failure]:
    """Add the requested rows to a locked folder. Bad input is refused before it changes."""
    specs = requested_rows(study)
    uses_torch = any(spec.entry.method.uses_torch for spec in specs)
    will_fit = uses_torch and not (folder.has_run() or study.scheduler)
    with head_start(LIBRARIES[True]) if will_fit else nullcontext():  # while the data loads
        return _train(specs, study, protocol, folder, console, observer)


def _train(
    specs: list[RowSpec],
    study: Study,
    protocol: Protocol,
    folder: RunFolder,
    console: Console,
    observer: Observer,
) -> dict[str, Failure]:
    started = time.monotonic()
    earlier = folder.read_run() if folder.has_run() else None
    task = load_task(study, protocol, folder.cache)
    repeats = study.repeats or (earlier.repeats if earlier else 1)
    folds = task.folds(study.seed, repeats)

    run = _describe(study, task, folds)
    if earlier:
        check_same_study(earlier, run, task, folder)
    basis = fingerprint(run.data_fingerprint, fold_fingerprint(folds[: protocol.folds]), run.seed)
    plan = make_plan(specs, study, task, basis, folder)
    merge(run, earlier, plan)
    _declare_hypotheses(run, earlier, study, plan, folder)
    set_reference(run, study.reference)

    units = list(_units(plan, folds, study, protocol.primary_metric, folder))
    pending = [unit for unit in units if not read_unit(unit.folder, with_model=True)]
    sizes = [*zip(run.classes, run.class_counts, strict=True), ("censored", run.censored)]
    console.print(
        f"{'SIMULATED. ' if run.simulated else ''}{protocol.name} on {run.source.name}: "
        + ", ".join(f"{name} (n = {n:,})" for name, n in sizes if n)
        + f". {len(pending)} fits to do, {len(units) - len(pending)} reused, in {folder.root}."
    )
    folder.cache.mkdir(exist_ok=True)
    if earlier:
        merge_environments(run, earlier, fits_more=bool(pending))

    with Scheduler(plan.data, study.compute, console, started) as schedule:
        schedule.accept(pending)
        folder.write_roster(make_roster(task, folds))
        for row in plan.rows.values():
            folder.fits(row).mkdir(exist_ok=True)
        folder.write_run(run)
        left = Counter(unit.recipe.name for unit in pending)
        for unit in schedule.run("Training", execute, pending):
            left[unit.recipe.name] -= 1
            observer(run, unit, set(+left) - set(schedule.failures), schedule.estimate.duration)
        failures = dict(schedule.failures)
        asked = [u for u in units if u.recipe.name not in failures]
        asked = [u for u in asked if u.importance and read_importance(u.importance) is None]
        list(schedule.run("Permuting inputs", disturb, asked))
    for name in plan.rows:
        folder.error_log(name).unlink(missing_ok=True)
    for name, failure in failures.items():
        # The message may quote a patient, so it stays out of the files that get shared.
        write_text(folder.error_log(name), failure.trace or failure.message)
        run.failed[name] = f"{failure.kind}; see errors/{folder.error_log(name).name}"
        del run.rows[name]
    folder.write_run(run)
    return schedule.failures


def _units(
    plan: Plan, folds: list[Fold], study: Study, metric: str, folder: RunFolder
) -> Iterator[Unit]:
    root = RunFolder(folder.root.resolve())  # a cluster's workers have other working directories
    for recipe, fold in product(plan.recipes, folds):
        row, place = plan.rows[recipe.name], (fold.repeat, fold.number)
        yield Unit(
            recipe=recipe,
            fold=fold,
            seed=study.seed,
            metric=metric,
            device=study.device,
            folder=root.unit(row, *place),
            trials_folder=root.trials(row, recipe.study, *place),
            cache=root.cache,
            dependencies=root.dependencies(row),
            importance=root.importance(row, *place) if recipe.disturbances else None,
        )


def _declare_hypotheses(
    run: RunRecord, earlier: RunRecord | None, study: Study, plan: Plan, folder: RunFolder
) -> None:
    def with_results(record: RunRecord) -> dict[str, str]:
        return {n: row.key for n, row in record.rows.items() if any(folder.fits(row).glob("r*"))}

    before = with_results(earlier) if earlier else {}
    mark_changed(run, [n for n, row in plan.rows.items() if before.get(n, row.key) != row.key])
    declare(run, as_pairs(study.compare), study.margin, before | with_results(run), plan.rows)


def _describe(study: Study, task: Task, folds: list[Fold]) -> RunRecord:
    return RunRecord(
        **describe_cohort(task),
        protocol=task.protocol,
        fold_fingerprint=fold_fingerprint(folds),
        preset=study.chosen_preset,
        seed=study.seed,
        repeats=len(folds) // task.protocol.folds,
        reference="",
        versions={"python": platform.python_version()}
        | {d.name: d.version for n in _LIBRARIES.split() for d in metadata.distributions(name=n)},
        hardware=f"{platform.system()} {platform.machine()}, {loky.cpu_count()} cores",
    )
