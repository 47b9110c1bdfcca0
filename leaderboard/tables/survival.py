"""Calibration against Kaplan-Meier, and the censored beside the rest."""

import pandas as pd

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.results import Run
from leaderboard.tables.main import Cell, Table
from leaderboard.text.provenance import label
from leaderboard.text.wording import count, estimate, number

ASSUMPTION = (
    "The weights and Kaplan-Meier estimates assume independent censoring: that patients who leave "
    "have the same risk as those who stay. If the frailest leave first, the risk is understated."
)


def risk_table(run: Run, curves: pd.DataFrame, deaths: int | None) -> Table:
    horizon = curves["month"].max()
    rows = [
        [
            Cell(f"{label(run, str(row.method))}: {row.group}"),
            Cell(f"{row.patients:,}", row.patients),
            Cell(number(row.predicted), row.predicted),
            Cell(estimate(row.risk, row.low, row.high), row.risk),
        ]
        for _, row in curves[curves["month"] == horizon].iterrows()
    ]
    header = ["Predicted risk group", "Patients", "Mean predicted", "Kaplan-Meier [95% CI]"]
    notes = [
        f"{count(run.censored, 'patient')} of {sum(run.class_counts) + run.censored:,} left before "
        f"month {horizon:g} without the event, and are censored. {ASSUMPTION}",
        _deaths(deaths),
        f"An estimate is blank if fewer than {SMALLEST_GROUP} patients are still at risk.",
    ]
    title = f"Predicted and observed risk by month {horizon:g}"
    return Table("risk_groups", title, header, rows, notes)


def censored_table(run: Run, traits: pd.DataFrame) -> Table:
    header = [
        "Mean",
        f"Censored ({run.censored:,})",
        f"Known outcome ({sum(run.class_counts):,})",
        "Expected of the censored",
    ]
    rows = [
        [Cell(trait), *(Cell(number(mean, ".2f"), mean) for mean in means)]
        for trait, *means in traits.itertuples(index=False)
    ]
    note = (
        "The last column is the mean of those still at risk when each censored patient left. The "
        "further the censored are from it, the less credible is independent censoring."
    )
    return Table("censored", "The censored and the rest", header, rows, [note])


def _deaths(deaths: int | None) -> str:
    if deaths is None:
        return "The data records no deaths, so a death counts as censoring, like any other loss."
    amount = f"Fewer than {SMALLEST_GROUP}" if 0 < deaths < SMALLEST_GROUP else f"{deaths:,}"
    return (
        f"{amount} of the censored died by then. Death is treated as censoring, not as a competing "
        "risk, so the risks are those of a patient who lives that long."
    )
