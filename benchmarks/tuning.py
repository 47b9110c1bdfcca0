"""`bench tune` beside a plain serial Optuna loop, with the same methods, spaces, folds and trials.

The plain loop has Optuna's default sampler, no pruning and torch's default threads. Ours is timed
whole, with its start-up, untuned rows, saved models, report and MLflow.
"""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import optuna

from bench import api
from bench.datasets.read import read_dataset
from bench.datasets.simulation import simulate, write_simulation
from bench.run.tuning import distributions
from methods import registry
from methods.contract import Context
from protocols.folds import make_folds
from protocols.metrics import score
from protocols.protocol import load_protocol
from protocols.task import make_task

METHODS = ("xgb", "lgbm", "at_attn")


def plain_loop(name: str, data: Path, trials: int) -> tuple[float, list[float]]:
    """Its seconds, and each fold's test AUC."""
    method_class, aucs = registry.load(name), []
    labelled = make_task(read_dataset(data).cohort, load_protocol("adni5fold")).data
    started = time.perf_counter()
    for fold in make_folds(labelled, seed=0):
        train, validation, test = fold.split(labelled)
        sampler = optuna.samplers.TPESampler(seed=fold.number)
        study, models = optuna.create_study(direction="maximize", sampler=sampler), []
        for _ in range(trials):
            trial = study.ask(distributions(method_class))
            models.append(method_class(method_class.preset("quick") | trial.params, Context()))
            models[-1].fit(train, validation)
            proba = models[-1].predict_proba(validation.patients)
            study.tell(trial, score(validation.labels, proba)["roc_auc"])
        proba = models[study.best_trial.number].predict_proba(test.patients)
        aucs.append(score(test.labels, proba)["roc_auc"])
    return time.perf_counter() - started, aucs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    trials = parser.parse_args().trials
    with TemporaryDirectory() as scratch:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{scratch}/mlflow.db"
        data = write_simulation(simulate(), Path(scratch) / "data")
        started = time.perf_counter()
        options = {"data": data, "out": Path(scratch) / "run", "preset": "quick", "device": "cpu"}
        scores = api.run(METHODS, trials=trials, quiet=True, **options).scores
        ours = time.perf_counter() - started
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
            plain = {n: pool.submit(plain_loop, n, data, trials).result() for n in METHODS}

    print("| Method | Plain loop | Its test AUC | Ours minus that, ± SD |\n|---|---|---|---|")
    for name, (seconds, aucs) in plain.items():
        tuned = scores[scores.method == f"{name}+tuned"].roc_auc.to_numpy()
        gap = f"{np.mean(tuned - aucs):+.3f} ± {np.std(tuned - aucs, ddof=1):.3f}"
        print(f"| {name} | {seconds:.0f} s | {np.mean(aucs):.3f} | {gap} |")
    total = sum(seconds for seconds, _ in plain.values())
    print(f"\nPlain loop {total:.0f} s, bench tune {ours:.0f} s: {ours / total:.2f} of the time.")


if __name__ == "__main__":
    main()
