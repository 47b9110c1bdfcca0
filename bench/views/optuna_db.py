"""optuna.db: a run's studies, for optuna-dashboard. It can be rebuilt from the run folder."""

import sqlite3
from pathlib import Path

import optuna

from bench.run.tuning import frozen
from bench.store.load import LoadedRun


def write_studies(loaded: LoadedRun, path: Path) -> None:
    # The path goes past the URL, in which `?` and `%` would have a meaning.
    storage = optuna.storages.RDBStorage(
        "sqlite:///optuna.db", engine_kwargs={"creator": lambda: sqlite3.connect(path)}
    )
    for name, units in loaded.units.items():
        for unit in filter(lambda unit: unit.trials, units):
            space = {k: optuna.distributions.json_to_distribution(d) for k, d in unit.space.items()}
            study = optuna.create_study(
                storage=storage,
                study_name=f"{name} repeat {unit.repeat} fold {unit.fold}",
                direction="maximize",
            )
            study.set_user_attr("objective", loaded.run.rows[name].facts["objective"])
            study.set_user_attr("data", loaded.run.source.name)
            study.set_user_attr("simulated", loaded.run.simulated)
            study.add_trials(frozen(trial, space) for trial in unit.trials)
    storage.engine.dispose()
