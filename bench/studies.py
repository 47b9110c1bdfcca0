"""optuna.db: a run's studies, for optuna-dashboard. Like MLflow, it is a view of the store."""

from pathlib import Path

import optuna

from bench.stored import Stored
from bench.tuning import frozen


def write_studies(stored: Stored, path: Path) -> None:
    storage = optuna.storages.RDBStorage(f"sqlite:///{path}")
    for name, units in stored.units.items():
        for unit in filter(lambda unit: unit.trials, units):
            space = {k: optuna.distributions.json_to_distribution(d) for k, d in unit.space.items()}
            study = optuna.create_study(
                storage=storage,
                study_name=f"{name} repeat {unit.repeat} fold {unit.fold}",
                direction="maximize",
            )
            study.set_user_attr("objective", stored.run.rows[name].facts["objective"])
            study.set_user_attr("data", stored.run.source.name)
            study.set_user_attr("simulated", stored.run.simulated)
            study.add_trials(frozen(trial, space) for trial in unit.trials)
    storage.engine.dispose()
