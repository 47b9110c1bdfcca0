"""The error rates and power of the tests, on independent made-up studies."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.false_positives import measure
from benchmarks.false_positives.studies import POPULATIONS, Population

SUMMARY = [
    *("false positives", "false positives, corrected t"),
    *("interval misses", "own interval misses", "false equivalence", "misses, rare bad fits"),
    *("family-wise error, max-t", "best set misses", "best set misses, all tied"),
]


def rates(
    design: str, population: Population, studies: list[measure.Tested], truth: dict[str, np.ndarray]
) -> Iterator[dict[str, object]]:
    """A row for each study and metric."""
    for metric in measure.METRICS:
        place = {"design": design, "metric": metric, "population": population.name}
        for study in studies:
            yield place | measure.outcomes(study, metric, truth[metric])


def cross_validation(
    population: Population, studies: list[dict[int, measure.Tested]]
) -> pd.DataFrame:
    truth = measure.long_run_means([study[measure.REPEATS[-1]] for study in studies])
    return pd.DataFrame(
        row
        for repeats in measure.REPEATS
        for row in rates(f"{repeats} x 5 folds", population, [s[repeats] for s in studies], truth)
    )


def external(population: Population, size: int, count: int) -> pd.DataFrame:
    cohorts = enumerate(population.external_studies(size, count))
    studies = [measure.external(predictions, seed) for seed, predictions in cohorts]
    # Fitted models differ even where their learners are equal, so no pair is a true null.
    truth = measure.long_run_means(studies, twins=[])
    return pd.DataFrame(rates(f"external, {size} patients", population, studies, truth))


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n### {title}\n")
    cells = table.map("{:.1%}".format, na_action="ignore").fillna("").reset_index()
    for row in [cells.columns, ["---"] * cells.shape[1], *cells.to_numpy()]:
        print(f"| {' | '.join(row)} |")


def report(table: pd.DataFrame) -> None:
    place = ["design", "metric"]
    means = table.groupby([*place, "population"], sort=False).mean()
    nulls = means.filter(like="false positives:")
    for name in SUMMARY[:2]:
        means[name] = means.filter(like=f"{name}:").max(axis=1)
    errors = means[SUMMARY].groupby(place, sort=False).max()
    show("Errors: the highest rate of any population", errors)
    names = means.index.get_level_values("population")
    power = means[~names.str.contains("no signal")].filter(like="power").groupby(place, sort=False)
    show("Power: the mean over the populations with signal", power.mean())
    highest = nulls.rename_axis(columns="pair").stack().dropna().nlargest(5)
    show("The five highest false-positive rates", highest.to_frame("rate"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=280)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="only the populations with this in their name")
    options = parser.parse_args()
    tables = []
    for population in (p for p in POPULATIONS if options.only in p.name):
        # A large cohort costs twice as much, so it gets every other seed.
        seeds = range(0, options.studies, 1 + (population.patients > 500))
        fits = (population.study(options.first_seed + n, measure.REPEATS[-1]) for n in seeds)
        tables.append(cross_validation(population, list(map(measure.cross_validation, fits))))
        tables += [external(population, size, options.studies) for size in population.external]
    report(pd.concat(tables))


if __name__ == "__main__":
    main()
