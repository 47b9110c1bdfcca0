"""Put named visits in time order, with screening folded into baseline."""

import numpy as np
import pandas as pd

from bench.datasets.adni.codes import PHASE_CODE, SCREENING, name_visits
from bench.datasets.adni.ids import entry_phase
from bench.datasets.assemble import DAYS_PER_MONTH, PHASE, SITE, merge_repeats
from bench.datasets.notes import Notes

_MISTYPED_MONTHS = 24
_LATE_MONTHS = 6


def one_table_timeline(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """`make_timeline` for the rows of a single clinical table, whose visits are not named yet."""
    rows = name_visits(rows.assign(table=0, scan=False), notes)
    return make_timeline(
        merge_repeats(rows, ["patient", "visit", "rank"], notes, {SITE: "first"}), notes
    )


def make_timeline(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """One row a visit, with its `months`. Each column takes the visit's first value, by rank.

    A column `months` in `rows` stands in for missing dates.
    """
    planned = rows["scheduled"].notna() | rows["visit"].str.fullmatch(PHASE_CODE)
    enrolled = rows["patient"].isin(rows["patient"][planned & (rows["rank"] < SCREENING)])
    notes.tally(
        "People with no scheduled visit after screening, left out",
        rows["patient"][~enrolled].nunique(),
    )
    rows = rows[enrolled].sort_values("rank", kind="stable")
    visits = rows.groupby(["patient", "visit"], as_index=False).first()

    origin = visits["date"] - pd.to_timedelta((visits["scheduled"] * DAYS_PER_MONTH).round(), "D")
    origin = origin[visits["scheduled"].sort_values().index].groupby(visits["patient"])
    months = (visits["date"] - origin.transform("first")).dt.days / DAYS_PER_MONTH
    visits["months"] = months.fillna(visits.get("months", np.nan))

    coded = _trust_codes_over_dates(visits[visits["scheduled"].notna()], notes)
    visits = pd.concat([coded, visits[visits["scheduled"].isna()]])
    start = visits["patient"].map(coded.groupby("patient")["months"].min())
    misplaced = visits["scheduled"].isna() & (
        ~(visits["months"] > start) | visits.duplicated(["patient", "months"])
    )
    notes.tally(
        "Visits with no month in their code and no date of their own after baseline, left out",
        misplaced.sum(),
    )
    visits = _schedule_by_date(visits[~misplaced].sort_values(["patient", "months"]), notes)
    notes.tally("Visits outside the schedule, placed by date", visits["scheduled"].isna().sum())
    first_months = visits.groupby("patient")["scheduled"].first()
    notes.tally(
        "Patients without a baseline, timed from their first visit", (first_months > 0).sum()
    )
    return visits.assign(**{PHASE: visits["patient"].map(entry_phase)})


def _trust_codes_over_dates(visits: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    visits = visits.sort_values(["patient", "scheduled"])
    scheduled, months = visits["scheduled"].to_numpy(), visits["months"].to_numpy(copy=True)
    same_patient = np.diff(visits["patient"].to_numpy()) == 0
    undated = np.isnan(months)
    wrong = np.abs(months - scheduled) > _MISTYPED_MONTHS
    while True:
        months[undated | wrong] = scheduled[undated | wrong]
        drift = np.abs(months - scheduled)
        backwards = np.flatnonzero(same_patient & (np.diff(months) <= 0))
        if not len(backwards):
            break
        wrong[backwards + (drift[backwards + 1] > drift[backwards])] = True
    notes.tally("Visits without a date, timed by their code", undated.sum())
    notes.tally("Visits whose date contradicts their code, timed by their code", wrong.sum())
    late = (drift > _LATE_MONTHS).sum()
    notes.tally(
        f"Visits dated over {_LATE_MONTHS} months from their code's month, kept at their date", late
    )
    return visits.assign(months=months, date=visits["date"].mask(wrong))


def _schedule_by_date(visits: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Give a rollover's untranslated visit the nearest half year, if no other visit has it."""
    known = visits.groupby("patient")["scheduled"]
    nearest = (visits["months"] / 6).round() * 6
    free = (nearest > known.ffill()) & (nearest < known.bfill().fillna(np.inf))
    chosen = visits.assign(nearest=nearest)[free & visits["visit"].str.fullmatch(PHASE_CODE)]
    chosen = chosen.drop_duplicates(["patient", "nearest"])
    notes.tally("Rollover visits without VISCODE2, given a month by their date", len(chosen))
    return visits.assign(scheduled=visits["scheduled"].fillna(chosen["nearest"]))
