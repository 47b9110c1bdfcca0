"""Attach the records of another table to visits, by visit code or by nearest time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.datasets.notes import Notes

WINDOW_DAYS = 90
# The key columns, under names that no input has.
TIME, CODE = "join time", "join code"


def join_records(
    visits: pd.DataFrame,
    records: pd.DataFrame,
    columns: Sequence[str],
    notes: Notes,
    window_days: float = WINDOW_DAYS,
) -> pd.DataFrame:
    """The records' `columns` for each visit, with the index of `visits`.

    Both frames have `patient`, and `TIME` (dates, or days from a shared origin) or `CODE` or both.
    `visits` also has any known `diagnosis`, and lists each patient's visits in time order.

    A record goes to the visit with its code, unless it was taken more than the window later, and
    otherwise to the nearest visit within the window. It never goes back past a diagnosis. Of a
    visit's records, the best match that has a value gives it.
    """
    records = records.dropna(subset=list(columns), how="all").reset_index(drop=True)
    left = records.reindex(columns=["patient", CODE, TIME])
    left = left.rename(columns={CODE: "code", TIME: "taken"})
    right = visits.reindex(columns=["patient", CODE, TIME, "diagnosis"])
    right = right.rename(columns={CODE: "code", TIME: "held"}).assign(visit=np.arange(len(visits)))
    pairs = left.reset_index(names="record").merge(right, on="patient", suffixes=("", "_visit"))

    late = in_days(pairs["taken"]) - in_days(pairs["held"])
    same_code = pairs["code"].astype(object) == pairs["code_visit"].astype(object)
    by_code = same_code & pairs["code"].notna() & ~(late > window_days)
    pairs = pairs.assign(by_code=by_code, gap=late.abs())[by_code | (late.abs() <= window_days)]
    # In a tie the later visit wins, which leaks nothing, and then the earlier record.
    order = {"by_code": False, "gap": True, "visit": False, "taken": True}
    pairs = pairs[~past_a_diagnosis(pairs, right.dropna(subset="diagnosis"))]
    placed = pairs.sort_values([*order], ascending=[*order.values()]).drop_duplicates("record")

    what = f"Records of {columns[0]}{' etc.' * (len(columns) > 1)}"
    strangers = (~records["patient"].isin(visits["patient"])).sum()
    notes.tally(f"{what} of people without a visit, left out", strangers)
    notes.tally(f"{what} that match no visit, left out", len(records) - strangers - len(placed))
    notes.tally(f"{what} whose visit has a better match", placed.duplicated("visit").sum())
    values = (
        records.loc[placed["record"], list(columns)].groupby(placed["visit"].to_numpy()).first()
    )
    return values.reindex(range(len(visits))).set_axis(visits.index)


def past_a_diagnosis(matches: pd.DataFrame, diagnosed: pd.DataFrame) -> np.ndarray:
    """Mask the matches that would move a record back past a diagnosis, and so leak it.

    Args:
        matches: `patient`, the time when the record was `taken`, and the time when the proposed
            visit was `held` or its `scheduled` month, or both.
        diagnosed: `patient`, `held` and optionally `scheduled`, for each visit with a diagnosis.
    """

    def by(time: str, rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.reset_index(drop=True).reindex(
            columns=["patient", "taken", "held", "scheduled"]
        )
        rows = rows.assign(held=in_days(rows["held"]), time=in_days(rows[time]))
        return rows.dropna(subset="time").sort_values("time").astype({"patient": object})

    records, diagnoses = by("taken", matches), by("held", diagnosed).fillna({"scheduled": -np.inf})
    diagnoses["scheduled"] = diagnoses.groupby("patient")["scheduled"].cummax()
    latest = pd.merge_asof(records, diagnoses, on="time", by="patient", suffixes=("", "_dx"))
    past = (latest["held_dx"] > latest["held"]) | (latest["scheduled_dx"] > latest["scheduled"])
    return np.isin(np.arange(len(matches)), records.index[past])


def in_days(times: pd.Series) -> pd.Series:
    if pd.api.types.is_datetime64_any_dtype(times):
        return (times - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return times.astype(float)
