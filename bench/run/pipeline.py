"""`bench run` and `bench tune`, from the request to a folder with every unit tried."""

import platform
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import loky
from rich.console import Console

from bench.options import Compute, Request
from bench.parallel.guard import Failure
from bench.run.cohort import describe_cohort, load_cohort, make_roster
from bench.run.hypotheses import declare, mark_changed
from bench.run.merge import check_same_study, merge, merge_environments, set_reference
from bench.run.plan import Plan, make_plan
from bench.run.rows import requested_rows
from bench.run.schedule import run_units
from bench.run.worker import Unit
from bench.store.fingerprints import fold_fingerprint
from bench.store.folder import RunFolder, read_unit, slug
from bench.store.records import RunRecord
from protocols.atomic import write_text
from protocols.cohort import Cohort
from protocols.duplicates import refuse_duplicates
from protocols.folds import Fold, make_folds
from protocols.giveaways import refuse_giveaways
from protocols.hashing import fingerprint
from protocols.protocol import Protocol
from protocols.task import Task, make_task

_LIBRARIES = (
    "dementia-bench numpy scipy pandas scikit-learn torch torchdiffeq xgboost xgboost-cpu "
    "lightgbm tabm rtdl_revisiting_models optuna"
)


def default_folder(request: Request, protocol: Protocol) -> Path:
    """runs/PROTOCOL-DATA, with a suffix for images, another preset or another seed."""
    data = request.data and request.data.resolve()
    if data and data.name.lower() == "cohort.toml":
        data = data.parent
    parts = [protocol.name, data.stem if data else "simulated"]
    parts += ["images"] if request.images else []
    parts += [request.chosen_preset] if request.chosen_preset != request.default_preset else []
    parts += [f"seed{request.seed}"] if request.seed else []
    return Path("runs") / "-".join(map(slug, parts))


def train(
    request: Request,
    protocol: Protocol,
    compute: Compute,
    folder: RunFolder,
    console: Console,
    on_finished: Callable[[RunRecord, list[tuple[str, Path]]], None],
) -> dict[str, Failure]:
    """Add the requested rows to a locked folder. Bad input is refused before it changes.

    `on_finished` is told the row and the folder of each unit as it is stored.
    """
    specs = requested_rows(request)
    earlier = folder.read_run() if folder.has_run() else None
    cohort = load_cohort(request, protocol, folder.cache)
    task = make_task(cohort, protocol, request.seed)
    refuse_duplicates(task.data.patients)
    task.funnel.notes += refuse_giveaways(task.data, protocol.allow_leakage)
    repeats = request.repeats or (earlier.repeats if earlier else 1)
    folds = make_folds(task.data, request.seed, repeats, protocol.folds, protocol.validation_share)

    run = _describe(request, cohort, task, folds)
    if earlier:
        check_same_study(earlier, run, task, folder)
    basis = fingerprint(run.data_fingerprint, fold_fingerprint(folds[: protocol.folds]), run.seed)
    plan = make_plan(specs, request, task, basis, folder)
    merge(run, earlier, plan)
    set_reference(run, request.reference)
    _declare_hypotheses(run, earlier, request, plan, folder)

    root = RunFolder(folder.root.resolve())  # a cluster's workers have other working directories
    units = [
        Unit(
            recipe=recipe,
            fold=fold,
            seed=request.seed,
            metric=protocol.primary_metric,
            device=compute.device,
            folder=root.unit(run.rows[recipe.name], fold.repeat, fold.number),
            trials_folder=root.trials(
                run.rows[recipe.name], recipe.study, fold.repeat, fold.number
            ),
            cache=root.cache,
            dependencies=root.dependencies(run.rows[recipe.name]),
        )
        for recipe in plan.recipes
        for fold in folds
    ]
    pending = [unit for unit in units if not read_unit(unit.folder, with_model=True)]
    console.print(
        f"{'SIMULATED. ' if run.simulated else ''}{protocol.name} on {cohort.source.name}: "
        + ", ".join(f"{n} {name}" for name, n in zip(run.classes, run.class_counts, strict=True))
        + f". {len(pending)} fits to do, {len(units) - len(pending)} reused, in {folder.root}."
    )

    def begin() -> None:
        folder.write_roster(make_roster(task, cohort, folds))
        for row in plan.rows.values():
            folder.fits(row).mkdir(exist_ok=True)
        folder.write_run(run)

    folder.cache.mkdir(exist_ok=True)
    if earlier:
        merge_environments(run, earlier, fits_more=bool(pending))

    def finished(unit: Unit) -> None:
        on_finished(run, [(unit.recipe.name, unit.folder)])

    failures = run_units(pending, task.data, compute, console, begin, finished)
    for name in plan.rows:
        folder.error_log(name).unlink(missing_ok=True)
    for name, failure in failures.items():
        # The message may quote a patient, so it stays out of the files that get shared.
        write_text(folder.error_log(name), failure.trace or failure.message)
        run.failed[name] = f"{failure.kind}; see errors/{folder.error_log(name).name}"
        del run.rows[name]
    folder.write_run(run)
    return failures


def _declare_hypotheses(
    run: RunRecord, earlier: RunRecord | None, request: Request, plan: Plan, folder: RunFolder
) -> None:
    def with_results(record: RunRecord) -> dict[str, str]:
        return {n: row.key for n, row in record.rows.items() if any(folder.fits(row).glob("r*"))}

    before = with_results(earlier) if earlier else {}
    mark_changed(run, [n for n, row in plan.rows.items() if before.get(n, row.key) != row.key])
    declare(run, request.compare, request.margin, before | with_results(run), plan.rows)


def _describe(request: Request, cohort: Cohort, task: Task, folds: list[Fold]) -> RunRecord:
    return RunRecord(
        **describe_cohort(cohort, task),
        protocol=task.protocol,
        fold_fingerprint=fold_fingerprint(folds),
        preset=request.chosen_preset,
        seed=request.seed,
        repeats=len(folds) // task.protocol.folds,
        reference="",
        versions={"python": platform.python_version()}
        | {d.name: d.version for n in _LIBRARIES.split() for d in metadata.distributions(name=n)},
        hardware=f"{platform.system()} {platform.machine()}, {loky.cpu_count()} cores",
    )
