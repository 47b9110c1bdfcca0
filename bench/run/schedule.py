"""Sending units of work to the workers, with progress and an estimate of the time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from datetime import timedelta
from typing import Any, TypeVar

from rich import progress
from rich.console import Console

from bench.options import Compute
from bench.parallel.guard import Failure
from bench.parallel.pool import Pool, open_pool
from bench.run.worker import TaskData, Unit, estimate, execute
from protocols.atomic import DISK_FULL
from protocols.errors import InputError

Job = TypeVar("Job")
Key = tuple[bool, object]  # whether a pool uses torch, and what else sets it apart

TOO_LONG = timedelta(days=1)


def run_units(
    units: list[Unit],
    data: TaskData,
    compute: Compute,
    console: Console,
    begin: Callable[[], None],
    finished: Callable[[Unit], None],
) -> dict[str, Failure]:
    """The first failure of each row that had one. `begin` is called once the work is accepted."""
    phases = by_pool(units, _pool_of)
    failures: dict[str, Failure] = {}
    if not units:
        begin()
        return failures
    with progress_bar(console) as bar:
        task = bar.add_task("Training", total=len(units))
        for number, ((uses_torch, _), phase) in enumerate(phases):
            with open_pool(compute, data, uses_torch) as pool:
                if uses_torch:
                    _check_duration(phase, pool, compute, console)
                if number == 0:
                    begin()
                for unit, outcome in outcomes(pool, execute, phase):
                    name = unit.recipe.name
                    if isinstance(outcome, Failure) and outcome.errno in DISK_FULL:
                        raise OSError(outcome.errno, outcome.message)  # the rest would be lost too
                    if isinstance(outcome, Failure) and name not in failures:
                        failures[name] = outcome
                        place = f"repeat {unit.fold.repeat}, fold {unit.fold.number}"
                        console.print(
                            f"{name} failed in {place}: {outcome.kind}: {outcome.message}"
                        )
                    if outcome is None:
                        finished(unit)
                    bar.advance(task)
    return failures


def by_pool(jobs: list[Job], pool_of: Callable[[Job], Key]) -> list[tuple[Key, list[Job]]]:
    """The jobs in groups that may share worker processes, those that use torch first."""
    phases = defaultdict(list)
    for job in jobs:
        phases[pool_of(job)].append(job)
    return sorted(phases.items(), key=lambda phase: not phase[0][0])


def _pool_of(unit: Unit) -> Key:
    """A user's method gets fresh workers, so that all they read is known to be its own."""
    return bool(unit.recipe.uses_torch), unit.recipe.locator if unit.recipe.home else None


def progress_bar(console: Console) -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("left:"),
        progress.TimeRemainingColumn(),
        console=console,
        refresh_per_second=2,
        speed_estimate_period=float("inf"),  # units take from a second to hours
    )


def outcomes(
    pool: Pool, work: Callable[[Job, Any], Any], jobs: Sequence[Job]
) -> Iterator[tuple[Job, Any]]:
    """Each job with its result or `Failure`, as they finish."""
    futures = {pool.submit(work, job): job for job in jobs}
    for future in as_completed(futures):
        try:
            outcome = future.result()
        except Exception as error:  # the cluster gave up on it
            outcome = Failure(type(error).__name__, str(error))
        yield futures[future], outcome


def _check_duration(units: list[Unit], pool: Pool, compute: Compute, console: Console) -> None:
    """Time a few steps of each row, and stop as soon as the total passes a day."""
    samples = {unit.recipe.name: unit for unit in units}
    seconds: dict[tuple[str, ...], float] = {}
    duration = timedelta()
    for name, sample in samples.items():
        parts = pool.submit(estimate, sample).result()
        if isinstance(parts, Failure):
            continue  # the unit itself will report it
        for unit in (unit for unit in units if unit.recipe.name == name):
            for part, cost in parts.items():
                fold = "" if part.startswith("pretrained") else unit.folder.name
                seconds[name if part == "fit" else "", part, fold] = cost
        busiest = max(sum(seconds.values()) / pool.size, max(seconds.values(), default=0))
        duration = timedelta(seconds=round(busiest))
        if duration > TOO_LONG:
            break
    if duration > TOO_LONG and not compute.allow_long:
        raise InputError(
            f"By a few measured steps, {name} and the methods before it could take {duration} on "
            f"{pool.size} workers here. Choose one: --preset quick; a GPU (--device cuda) or a "
            "cluster (--scheduler); with volumes, --set all.encoder_mode=cached; fewer methods, "
            "repeats or trials; or --allow-long to go ahead."
        )
    if duration > timedelta(minutes=1):
        bound = "more than" if duration > TOO_LONG else "about"
        console.print(f"The networks take {bound} {duration}, or less if they stop early.")
