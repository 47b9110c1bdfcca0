"""The error rates and power of the tests, on independent made-up studies."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.false_positives import measure
from benchmarks.false_positives.studies import POPULATIONS, Population

EXTERNAL_SIZES = (40, 150)
SUMMARY = [
    *("false positives", "false positives, corrected t", "false positives, seeds"),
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
    settings = table.groupby(["design", "metric", "population"], sort=False)
    means, place = settings.mean(), ["design", "metric"]
    show(
        "Errors: the highest rate of any population",
        means[SUMMARY].groupby(place, sort=False).max(),
    )
    with_signal = means.drop([p.name for p in POPULATIONS if not p.signal], level="population")
    power = with_signal.filter(like="power").groupby(place, sort=False).mean()
    show("Power: the mean over the populations with signal", power)
    nulls = {"rate": means["false positives"], "standard error": settings["false positives"].sem()}
    show("The five highest false-positive rates", pd.DataFrame(nulls).nlargest(5, "rate"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=300)
    count = parser.parse_args().studies
    # The rule's constants were chosen on seeds below 1000.
    tables, seeds = [], range(1000, 1000 + count)
    for population in POPULATIONS:
        fits = (population.study(seed, measure.REPEATS[-1]) for seed in seeds)
        tables.append(cross_validation(population, list(map(measure.cross_validation, fits))))
    tables += [external(p, size, count) for p in POPULATIONS[1:4:2] for size in EXTERNAL_SIZES]
    report(pd.concat(tables))


if __name__ == "__main__":
    main()
