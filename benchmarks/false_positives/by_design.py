"""The deciding test's error rates under censoring, and under splits by site."""

import argparse
from collections.abc import Iterator

import pandas as pd

from benchmarks.false_positives import measure
from benchmarks.false_positives.__main__ import show
from benchmarks.false_positives.designs import CENSORING, SITES, Censored, Sites
from benchmarks.false_positives.studies import FOCUS
from leaderboard.predictions import Predictions
from leaderboard.statistics.influence import influences
from leaderboard.statistics.paired import PairedTest
from leaderboard.statistics.sites import by_site

METRICS = ("roc_auc", "brier", "c_index")
SHOWN = [
    *("false positives", "false positives, corrected t", "interval misses", "own interval misses"),
    *("family-wise error, max-t", "best set misses", "power"),
]


def tests(population: Censored | Sites, predictions: Predictions) -> dict[str, measure.Tested]:
    """One study, by the unit of its test."""
    found: dict[str, PairedTest] = {}
    if isinstance(population, Sites):
        found["site"] = whole = by_site(predictions, FOCUS, population.sites)
        found["patient"] = patients = whole.patients
    else:
        found["patient"] = patients = influences(predictions, FOCUS)
    folds = patients.folds
    scores = {m: folds[m].reshape(len(folds[m]), -1) for m in METRICS if m in folds}
    return {unit: measure.tested(scores, test, predictions) for unit, test in found.items()}


def rates(population: Censored | Sites, seeds: range, repeats: int) -> Iterator[dict[str, object]]:
    studies = [tests(population, population.study(seed, repeats)) for seed in seeds]
    for metric, truth in measure.long_run_means([s["patient"] for s in studies]).items():
        for study in studies:
            for unit, tested in study.items():
                place = {"population": population.name, "unit": unit, "metric": metric}
                yield place | measure.outcomes(tested, metric, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=280)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--only", default="", help="only the populations with this in their name")
    options = parser.parse_args()
    populations: list[Censored | Sites] = [*CENSORING, *SITES]
    table = pd.DataFrame(
        row
        for population in populations
        if options.only in population.name
        for row in rates(population, range(options.studies), options.repeats)
    )
    means = table.groupby(["population", "unit", "metric"], sort=False).mean()
    for name in SHOWN[:2]:
        means[name] = means.filter(like=f"{name}:").max(axis=1)
    show("False positives are the highest of the four equal pairs", means[SHOWN])


if __name__ == "__main__":
    main()
