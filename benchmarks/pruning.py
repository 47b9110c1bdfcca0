"""The pruned search of `bench tune` beside the same search unpruned, on simulated cohorts."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.datasets.simulation import simulate, simulated_dataset
from bench.run.fitting import Recipe, build
from bench.run.tuning import Search
from methods import registry
from methods.contract import Context
from protocols.folds import Fold, make_folds
from protocols.metrics import score
from protocols.patients import Labelled
from protocols.protocol import load_protocol
from protocols.task import make_task


class Unpruned(Search):
    def hopeless(self, curve: list[float], finished: list[list[float]]) -> bool:
        return False


def tune(kind: type[Search], name: str, trials: int, data: Labelled, fold: Fold) -> list[float]:
    """The best objective, the test AUC, the number of pruned trials, and CPU seconds."""
    method, context = registry.load(name), Context(seed=fold.number)
    recipe = Recipe(name, name, "", method.uses_torch, method.preset("quick"), trials=trials)
    train, validation, test = fold.split(data)
    started = time.process_time()
    with TemporaryDirectory() as folder:
        search = kind(method, recipe, context, "roc_auc", Path(folder))
        tried = search.run(fold.development(data), len(train))
    seconds = time.process_time() - started
    model = build(method, search.best_settings(tried), context)
    model.fit(train, validation)
    auc = score(test.labels, model.predict_proba(test.patients))["roc_auc"]
    pruned = sum(trial.state == "PRUNED" for trial in tried)
    return [max(trial.value or 0 for trial in tried), auc, pruned, seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="lgbm")
    parser.add_argument("--trials", type=int, default=20)
    options = parser.parse_args()
    cohort = simulated_dataset(simulate(patients=800)).cohort
    data = make_task(cohort, load_protocol("adni5fold")).data
    print("| Search | Best validation AUC | Test AUC | Pruned trials | CPU time |")
    print("|---" * 5 + "|")
    for label, kind in {"Pruned": Search, "Unpruned": Unpruned}.items():
        folds = [tune(kind, options.method, options.trials, data, f) for f in make_folds(data, 0)]
        (best, auc, _, _), (_, _, pruned, seconds) = np.mean(folds, 0), np.sum(folds, 0)
        print(f"| {label} | {best:.4f} | {auc:.4f} | {pruned:.0f} | {seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    main()
