"""One unit of work: a row of the leaderboard in one fold. Everything here runs in a worker."""

import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock
from safetensors.numpy import save_file

from bench.run.fitting import Recipe, build, declared, learns_from, probabilities
from bench.run.watch import watcher
from bench.store.folder import read_unit, writing_unit
from bench.store.records import PartRecord, Trial, UnitRecord
from methods import registry
from methods.contract import Context, Method
from methods.storage.cache import own_clock
from protocols.code import process_reader
from protocols.folds import Fold
from protocols.hashing import derive_seed
from protocols.patients import Labelled

TaskData = Mapping[tuple[str, ...], Labelled]  # the data, by what is withheld from it


@dataclass(frozen=True)
class Unit:
    recipe: Recipe
    fold: Fold
    seed: int
    metric: str
    device: str
    folder: Path
    trials_folder: Path
    cache: Path
    dependencies: Path
    importance: Path | None = None

    @property
    def scratch(self) -> Path:
        return self.cache / "checkpoints" / f"{self.folder.parent.name}-{self.folder.name}"

    @property
    def context(self) -> Context:
        place = self.seed, self.fold.repeat, self.fold.number
        return Context(
            # The same for all methods, so that an ablation and its full model share their seed.
            seed=derive_seed(*place, "fit"),
            shared_seed=derive_seed(*place),
            device=self.device,
            cache=self.cache / "shared",
            checkpoint=self.scratch,
        )


def execute(unit: Unit, inputs: TaskData) -> None:
    """Tune if asked, fit, predict, and store the result with the model."""
    if not unit.cache.is_dir():
        raise FileNotFoundError(f"this worker cannot see {unit.cache}; put --out on a shared disk")
    unit.scratch.parent.mkdir(exist_ok=True)
    # A cluster's worker can outlive the command that gave it this same unit.
    with FileLock(unit.scratch.with_suffix(".lock")):
        if not read_unit(unit.folder, with_model=True):
            unit.scratch.mkdir(exist_ok=True)
            with loaded_method(unit) as method:
                _execute(unit, method, inputs[unit.recipe.withheld])
        shutil.rmtree(unit.scratch, ignore_errors=True)


def estimate(unit: Unit, inputs: TaskData) -> dict[str, float]:
    """`Method.estimate_seconds` for the whole unit, trials included."""
    train, validation, _ = unit.fold.split(inputs[unit.recipe.withheld])
    with loaded_method(unit) as method_class:
        method = build(method_class, unit.recipe.settings, replace(unit.context, checkpoint=None))
        seconds = method.estimate_seconds(*learns_from(method, train, validation))
    if unit.recipe.trials and "fit" in seconds:
        from bench.run.tuning import fits_per_trial

        seconds["fit"] *= 1 + unit.recipe.trials * fits_per_trial(train, validation)
    return seconds


def _execute(unit: Unit, method_class: type[Method], data: Labelled) -> None:
    recipe = unit.recipe
    train, validation, test = unit.fold.split(data)
    settings, space = recipe.settings, {}
    trials: list[Trial] = []
    if recipe.trials:
        from bench.run.tuning import Search

        study = Search(method_class, recipe, unit.context, unit.metric, unit.trials_folder)
        trials = study.run(unit.fold.development(data), len(train))
        settings, space = study.best_settings(trials), study.space_as_json()

    curve: list[tuple[int, str, float]] = []

    def report(step: int, metrics: Mapping[str, float]) -> None:
        curve.extend((int(step), name, float(value)) for name, value in metrics.items())

    method = build(method_class, settings, replace(unit.context, report=report))
    started = own_clock()
    method.fit(*learns_from(method, train, validation))
    fit_seconds = own_clock() - started

    def predict(part: Labelled) -> PartRecord:
        return PartRecord.of(part, probabilities(method, part.patients, len(data.classes)))

    _, validation, _ = unit.fold.split(data)  # afresh, in case the method changed what it was given
    result = UnitRecord(
        repeat=unit.fold.repeat,
        fold=unit.fold.number,
        validation=predict(validation),
        test=predict(data.take(unit.fold.test)),
        finished_ms=int(time.time() * 1000),
        fit_seconds=fit_seconds,
        device=method.context.device,
        settings=settings,
        curve=curve,
        trials=trials,
        space=space,
        choices=method.choices(),
    )
    with writing_unit(unit.folder, result) as draft:
        (draft / "model").mkdir()
        method.save(draft / "model")
        if arrays := method.explain(test.patients):
            arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
            save_file(arrays, draft / "explanation.safetensors")


@contextmanager
def loaded_method(unit: Unit) -> Iterator[type[Method]]:
    """The method as it was planned. What a user's method reads in the block is recorded."""
    recipe, home = unit.recipe, unit.recipe.home
    with watcher.watching(unit.dependencies, home, unit.cache.parent) if home else nullcontext():
        method = registry.load(recipe.locator)
        # A pickled method brings its code along.
        is_pickled = isinstance(recipe.locator, bytes)
        code = recipe.code if is_pickled else _code(registry.Entry(method, recipe.locator))
        if (code, declared(method)) != (recipe.code, recipe.declared):
            raise RuntimeError(
                "the method's code or defaults have changed since they were loaded; run again, "
                "after restarting your Python session or the cluster's workers"
            )
        watcher.add_named(recipe.settings.values())
        yield method
        watcher.add_named(recipe.settings.values())


@cache
def _code(entry: registry.Entry) -> str:
    """As when the method was first loaded, before a fit could change the search path."""
    return entry.reach(process_reader).fingerprint
