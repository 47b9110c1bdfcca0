"""history_ensemble beside its rivals, on simulated cohorts that played no part in its design.

Each method trains on the share of a cohort that a fold would give it, with imaging as measures.
All are scored on the same further patients, so that small cohorts are judged precisely too.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from bench.datasets.simulation import simulate, simulated_dataset
from bench.run.fitting import learns_from
from methods.contract import Context
from methods.registry import built_in
from protocols.folds import Fold
from protocols.metrics import weighted_scores
from protocols.patients import Labelled
from protocols.protocol import load_protocol
from protocols.task import make_task

METHODS = (
    "history_ensemble",
    "history_lr",
    "history_xgb",
    "xgb",
    "at_attn",
    "cascade_net_clinical",
)
# Protocol, kind of cohort, seed and noise.
COHORTS = (("adni5fold", "staging", 101, 1.3), ("conversion5fold", "conversion", 102, 0.8))
TEST_PATIENTS = 2000


def trial(name: str, train: Labelled, validation: Labelled, test: Labelled) -> float:
    method = built_in()[name]
    model = method(method.preset("quick"), Context())
    model.fit(*learns_from(model, train, validation))
    test = test.uncensored()
    weights = np.ones(len(test)) if test.weights is None else test.weights
    proba = model.predict_proba(test.patients)
    return weighted_scores(test.labels, proba, weights[:, None])["roc_auc"].item()


def draws(data: Labelled, size: int) -> list[tuple[Labelled, ...]]:
    """Training, validation and test patients; several draws of a small cohort."""
    test, rest = np.arange(TEST_PATIENTS), np.arange(TEST_PATIENTS, len(data))
    cuts = [round(0.64 * size), round(0.8 * size)]
    orders = [np.random.default_rng(n).permutation(rest) for n in range(max(1, 900 // size))]
    return [Fold(0, 0, *np.split(order, cuts)[:2], test).split(data) for order in orders]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[150, 1500])
    sizes = parser.parse_args().sizes
    print(f"| ROC-AUC, simulated | Patients | {' | '.join(METHODS)} |")
    print("|---" * (len(METHODS) + 2) + "|")
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as neural, ProcessPoolExecutor(1, spawn) as other:
        for protocol, kind, seed, noise in COHORTS:
            # A protocol leaves out up to a third of those enrolled.
            enrolled = 3 * (max(sizes) + TEST_PATIENTS) // 2
            study = simulated_dataset(simulate(kind, enrolled, seed, noise=noise))
            data = make_task(study.cohort, load_protocol(protocol), seed).data
            data = data.take(np.random.default_rng(seed).permutation(len(data)))
            for size in sizes:
                cells = []
                for name in METHODS:
                    worker = neural if built_in()[name].uses_torch else other
                    aucs = [worker.submit(trial, name, *d).result() for d in draws(data, size)]
                    cells.append(f"{np.mean(aucs):.3f}")
                print(f"| {protocol} | {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
