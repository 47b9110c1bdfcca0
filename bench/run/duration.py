"""How long a run's networks will take, from a few measured steps of each."""

from dataclasses import dataclass, field
from datetime import timedelta

from bench.parallel.guard import Failure
from bench.parallel.pool import Pool, outcomes
from bench.run.worker import Unit, estimate
from protocols.errors import InputError

TOO_LONG = timedelta(days=1)


@dataclass
class Estimate:
    """`seconds` holds each piece of work by its row (blank if shared), its name and its fold."""

    allow_long: bool
    seconds: dict[tuple[str, str, str], float] = field(default_factory=dict)
    workers: int = 1

    @property
    def duration(self) -> timedelta:
        costs = self.seconds.values()
        return timedelta(seconds=round(max(sum(costs) / self.workers, max(costs, default=0))))

    def of(self, unit: Unit) -> float:
        """The seconds of a unit's own fit if it never stops early; 0 for a short one."""
        return self.seconds.get((unit.recipe.name, "fit", unit.folder.name), 0)

    def add(self, units: list[Unit], pool: Pool) -> None:
        """Time each row of these units, and refuse as soon as the total passes a day."""
        self.workers = pool.size
        samples = list({unit.recipe.name: unit for unit in units}.values())
        while samples and self.duration <= TOO_LONG:
            # A few at a time, since on full-size volumes even one step takes long. Short fits
            # are not timed, so they need no second worker, which would then sit idle in memory.
            width = pool.size if self.seconds else 1
            batch, samples = samples[:width], samples[width:]
            for sample, parts in outcomes(pool, estimate, batch):
                if not isinstance(parts, Failure):  # the unit itself will report it
                    self._record(parts, [unit for unit in units if unit.recipe is sample.recipe])
        if self.duration > TOO_LONG and not self.allow_long:
            raise InputError(
                f"By a few measured steps, the networks could take over {self.duration} on "
                f"{pool.size} workers here. Choose one: --preset quick; a GPU (--device cuda) or a "
                "cluster (--scheduler); with volumes, --set all.encoder_mode=cached; fewer "
                "methods, repeats or trials; or --allow-long to go ahead."
            )

    def _record(self, parts: dict[str, float], units: list[Unit]) -> None:
        for unit in units:
            for part, cost in parts.items():
                fold = "" if part.startswith("pretrained") else unit.folder.name
                self.seconds[unit.recipe.name if part == "fit" else "", part, fold] = cost
