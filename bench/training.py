"""`bench run` and `bench tune`, from the request to a store with every unit tried."""

import platform
from importlib import metadata
from pathlib import Path

import loky
from rich.console import Console

from bench import plan as planning
from bench.atomic import write_text
from bench.cohorts import describe_imaging, load_cohort, make_roster
from bench.merging import check_same_study, merge, merge_environments, set_reference
from bench.options import Compute, Request
from bench.pool import Failure
from bench.runner import run_units
from bench.store import Store, slug
from bench.unit import Unit
from leaderboard.results import Run
from methods import registry
from protocols.cohort import Cohort
from protocols.folds import Fold, make_folds
from protocols.hashing import fingerprint
from protocols.protocol import Protocol
from protocols.task import Task, make_task

_LIBRARIES = (
    "dementia-bench numpy scipy pandas scikit-learn torch torchdiffeq xgboost xgboost-cpu "
    "lightgbm tabm rtdl_revisiting_models optuna"
)


def default_folder(request: Request, protocol: Protocol) -> Path:
    """runs/PROTOCOL-DATA, with whatever else would make it another run."""
    data = request.data and request.data.resolve()
    if data and data.name.lower() == "cohort.toml":
        data = data.parent
    parts = [protocol.name, data.stem if data else "simulated"]
    parts += ["images"] if request.images else []
    parts += [request.chosen_preset] if request.chosen_preset != request.default_preset else []
    parts += [f"seed{request.seed}"] if request.seed else []
    return Path("runs") / "-".join(map(slug, parts))


def train(
    request: Request, protocol: Protocol, compute: Compute, store: Store, console: Console
) -> dict[str, Failure]:
    """Add the requested rows to a locked store. Bad input is refused before it changes."""
    entries = registry.select(list(request.methods))
    overrides = planning.resolve_overrides(entries, request.settings)
    earlier = store.read_run() if store.has_run() else None
    cohort = load_cohort(request, protocol, store.cache)
    task = make_task(cohort, protocol, request.seed)
    repeats = request.repeats or (earlier.repeats if earlier else 1)
    folds = make_folds(task.data, request.seed, repeats, protocol.folds, protocol.validation_share)

    run = _describe(request, cohort, task, folds)
    if earlier:
        check_same_study(earlier, run, task, store)
    basis = fingerprint(run.data_fingerprint, folds[: protocol.folds], request.seed)
    plan = planning.make_plan(entries, overrides, request, task, basis)
    merge(run, earlier, plan)
    set_reference(run, request.reference)

    root = Store(store.root.resolve())  # a cluster's workers have other working directories
    units = [
        Unit(
            recipe=recipe,
            fold=fold,
            seed=request.seed,
            metric=protocol.primary_metric,
            device=compute.device,
            folder=root.unit(run.rows[recipe.name], fold.repeat, fold.number),
            trials_folder=root.study(run.rows[recipe.name], recipe.study, fold.repeat, fold.number),
            cache=root.cache,
        )
        for recipe in plan.recipes
        for fold in folds
    ]
    pending = [unit for unit in units if not unit.folder.exists()]
    console.print(
        f"{'SIMULATED. ' if run.simulated else ''}{protocol.name} on {cohort.source.name}: "
        + ", ".join(f"{n} {name}" for name, n in zip(run.classes, run.class_counts, strict=True))
        + f". {len(pending)} fits to do, {len(units) - len(pending)} reused, in {store.root}."
    )

    def begin() -> None:
        store.write_roster(make_roster(task, cohort, folds))
        store.write_run(run)

    store.cache.mkdir(exist_ok=True)
    if earlier:
        merge_environments(run, earlier, fits_more=bool(pending))
    failures = run_units(pending, task.data, compute, console, begin)
    for name in plan.rows:
        store.error_log(name).unlink(missing_ok=True)
    for name, failure in failures.items():
        # The message may quote a patient, so it stays out of the files that get shared.
        write_text(store.error_log(name), failure.trace or failure.message)
        run.failed[name] = f"{failure.kind}; see errors/{store.error_log(name).name}"
        del run.rows[name]
    store.write_run(run)
    return failures


def _describe(request: Request, cohort: Cohort, task: Task, folds: list[Fold]) -> Run:
    data = task.data
    return Run(
        protocol=task.protocol,
        source=cohort.source,
        simulated=cohort.source.simulated,
        imaging=describe_imaging(data.patients),
        classes=data.classes,
        class_counts=tuple(int((data.labels == c).sum()) for c in range(len(data.classes))),
        focus=data.classes[task.focus],
        funnel=task.funnel,
        data_fingerprint=fingerprint(data),
        fold_fingerprint=fingerprint(folds),
        preset=request.chosen_preset,
        seed=request.seed,
        repeats=len(folds) // task.protocol.folds,
        reference="",
        versions={"python": platform.python_version()}
        | {d.name: d.version for n in _LIBRARIES.split() for d in metadata.distributions(name=n)},
        hardware=f"{platform.system()} {platform.machine()}, {loky.cpu_count()} cores",
    )
