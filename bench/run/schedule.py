"""Sending units of work to the workers, the quick ones first."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Self

from rich.console import Console

from bench.options import Compute
from bench.parallel.guard import Failure
from bench.parallel.pool import Pool, open_pool, outcomes
from bench.parallel.process import end_head_starts
from bench.run.duration import TOO_LONG, Estimate
from bench.run.worker import TaskData, Unit
from bench.terminal import progress_bar
from protocols.atomic import DISK_FULL

# Whether a pool uses torch, and the user's method that it is kept for, if any. Such a method gets
# fresh workers, so that every file they read is known to be its own.
PoolKey = tuple[bool, object]
# At first the last core imports MLflow, and a small run ends before a worker there could help.
START_UP_SECONDS = 4.5


@dataclass
class Scheduler:
    """Runs units in one pool after another. `failures` holds the first of each row that had one."""

    data: TaskData
    compute: Compute
    console: Console
    started: float  # when the run began, by `time.monotonic`
    failures: dict[str, Failure] = field(default_factory=dict)
    _pools: dict[PoolKey, Pool] = field(default_factory=dict)
    _open: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        self.estimate = Estimate(self.compute.allow_long)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def accept(self, units: list[Unit]) -> None:
        """Estimate the work, and refuse it if it is too long."""
        for key, phase in _by_pool(units):
            if key[0]:
                self.estimate.add(phase, self._pool(key))
        if (duration := self.estimate.duration) > timedelta(minutes=1):
            bound = "more than" if duration > TOO_LONG else "up to"
            self.console.print(
                f"Without early stopping, the networks would take {bound} {duration}. The time "
                "left below follows the fits as they finish."
            )

    def run(
        self, title: str, work: Callable[[Unit, Any], None], units: list[Unit]
    ) -> Iterator[Unit]:
        """Do the work, and yield each unit that succeeds."""
        if not units:
            return
        # Progress counts estimated seconds, so the time left corrects itself for early stopping.
        costs = {id(unit): max(self.estimate.of(unit), 1) for unit in units}
        with progress_bar(self.console, title, len(units), sum(costs.values())) as advance:
            for key, phase in _by_pool(units):
                with closing(self._pool(key)):
                    end_head_starts()
                    for unit, outcome in outcomes(self._pools.pop(key), work, self._ordered(phase)):
                        advance(costs[id(unit)])
                        if isinstance(outcome, Failure):
                            self._fail(unit, outcome)
                        else:
                            yield unit

    def _ordered(self, units: list[Unit]) -> list[Unit]:
        """Quick ones first. The slowest third runs backwards, so that no long fit ends alone."""
        units, turn = sorted(units, key=self.estimate.of), 2 * len(units) // 3
        return units[:turn] + sorted(units[turn:], key=self.estimate.of, reverse=True)

    def _pool(self, key: PoolKey) -> Pool:
        if key not in self._pools:
            left = max(self.started + START_UP_SECONDS - time.monotonic(), 0)
            pool = open_pool(
                self.compute, self.data, key[0], 0 if key[0] or self.compute.jobs else left
            )
            self._pools[key] = self._open.enter_context(pool)
        return self._pools[key]

    def _fail(self, unit: Unit, failure: Failure) -> None:
        if failure.errno in DISK_FULL:
            raise OSError(failure.errno, failure.message)  # the rest would be lost too
        if self.failures.setdefault(unit.recipe.name, failure) is failure:
            place = f"repeat {unit.fold.repeat}, fold {unit.fold.number}"
            self.console.print(
                f"{unit.recipe.name} failed in {place}: {failure.kind}: {failure.message}"
            )


def _by_pool(units: list[Unit]) -> list[tuple[PoolKey, list[Unit]]]:
    phases = defaultdict(list)
    for unit in units:
        recipe = unit.recipe
        phases[bool(recipe.uses_torch), recipe.locator if recipe.home else None].append(unit)
    return sorted(phases.items(), key=lambda phase: phase[0][0])
