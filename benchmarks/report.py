"""The report's time and memory, and its bootstrap beside a loop over scikit-learn's metrics."""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import metrics

from leaderboard.board import build_board
from leaderboard.predictions import Predictions
from leaderboard.results import Results
from leaderboard.statistics.bootstrap import DRAWS, bootstrap, resamples
from leaderboard.statistics.influence import influences
from leaderboard.threads import one_thread
from tests.leaderboard.made_up import THREE, explained, made_up


def scikit_learn_loop(predictions: Predictions, seed: int, draws: int) -> dict[str, np.ndarray]:
    """The same draws, one by one, for the metrics that scikit-learn has: (methods, draws) each."""

    def score(labels: np.ndarray, proba: np.ndarray) -> dict[str, float]:
        called, truth = proba.argmax(axis=1), np.eye(proba.shape[1])[labels]
        ranked = (labels, proba[:, 1]) if proba.shape[1] == 2 else (truth, proba)
        return {
            "accuracy": metrics.accuracy_score(labels, called),
            "macro_f1": metrics.f1_score(labels, called, average="macro"),
            "roc_auc": metrics.roc_auc_score(*ranked),
            "pr_auc": metrics.average_precision_score(*ranked),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, called),
            "log_loss": metrics.log_loss(labels, proba),
            "brier": metrics.brier_score_loss(labels, proba),
        }

    shape = (len(predictions.methods), draws)
    means: dict[str, np.ndarray] = {}
    for draw, weights in enumerate(np.hstack(list(resamples(predictions.labels, seed, draws))).T):
        for fold in predictions.folds:
            drawn = np.repeat(np.arange(len(fold.patients)), weights[fold.patients].astype(int))
            for method, proba in enumerate(fold.test.proba):
                for name, value in score(fold.test.labels[drawn], proba[drawn]).items():
                    mean = means.setdefault(name, np.zeros(shape))
                    mean[method, draw] += value / len(predictions.folds)
    return means


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    with one_thread():
        work()
    return time.process_time() - start


def report(results: Results) -> None:
    # Imported here, so that the first row pays for matplotlib as a real run does.
    from leaderboard.render.write import write_report

    with tempfile.TemporaryDirectory() as folder:
        write_report(results, build_board(results), Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=1520)
    parser.add_argument("--methods", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    skills = THREE | {"at_attn_clinical_only": 1.4, "cascade_net": 1.2}
    skills |= {f"method_{n}": 1 + n / 100 for n in range(len(skills), options.methods)}
    results = explained(made_up(skills, options.patients, repeats=options.repeats))
    size = f"{len(skills)} methods, {options.patients:,} patients, {options.repeats} x 5 folds"

    print("| Work (made-up predictions) | Core-seconds |\n|---|--:|")
    print(f"| Report for 3 methods, 300 patients | {seconds(partial(report, made_up())):.1f} |")
    print(f"| Report for {size} | {seconds(partial(report, results)):.1f} |")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    predictions = build_board(results).predictions
    ours = seconds(partial(bootstrap, predictions, 1, 0))
    loop = seconds(partial(scikit_learn_loop, predictions, 0, 2)) * DRAWS / 2
    print(f"| Its deciding test | {seconds(partial(influences, predictions, 1)):.1f} |")
    print(f"| Its bootstrap: {DRAWS:,} draws, all 10 metrics | {ours:.1f} |")
    print(f"| A loop over 7 of them in scikit-learn, scaled up from 2 draws | {loop:,.0f} |")
    print(f"\nThe bootstrap is {loop / ours:,.0f}x the loop. Peak memory on Linux: {peak:.2f} GB.")


if __name__ == "__main__":
    main()
