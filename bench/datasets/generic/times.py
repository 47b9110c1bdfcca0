"""When a visit took place, and when it was planned."""

import re

import numpy as np
import pandas as pd

from bench.datasets.assemble import DAYS_PER_MONTH
from bench.datasets.generic.description import Description, Schedule, Time
from bench.datasets.generic.missing import TIME_CODES, refuse_unlisted, suspected_codes
from bench.datasets.join import TIME
from bench.datasets.tables.sheets import key
from bench.datasets.tables.table import TextTable, plain
from protocols.errors import InputError

_MONTHS_IN = {"days": 1 / DAYS_PER_MONTH, "weeks": 7 / DAYS_PER_MONTH, "months": 1, "years": 12}
_PLANNED = re.compile(
    r"(?:m|month|(?P<year>y|year))?(?P<count>\d+(?:\.\d+)?)"
    r"(?:m|mo|months?|(?P<years>y|yrs?|years?))?(?:visit|followup|fu)?"
)


def read_times(table: TextTable, time: Time, description: Description) -> pd.DataFrame:
    """Each row's `months` from any origin, its `date` if known, and its `TIME` as joins need it."""
    if time.unit == "date":
        dates = table.dates(time.column, time.format)
        months = (dates - dates.min()).dt.days / DAYS_PER_MONTH
        return pd.DataFrame({"months": months, "date": dates, TIME: dates})
    named = {key(word): value for word, value in time.codes.items()}

    def value(cell: str) -> float:
        if key(cell) in named:
            return named[key(cell)]
        try:
            return table.style.parse(cell)
        except ValueError as error:
            if time.unit == "months" and (month := month_named(cell)) is not None:
                return month
            raise ValueError(f"{error}. If it names a visit, give its time in time.codes") from None

    values = table.convert(time.column, value, float)
    codes = suspected_codes(values, TIME_CODES - {*named.values()}, factor=2)
    refuse_unlisted(table, time.column, values, description.unconfirmed(time.column, codes))
    months = values * _MONTHS_IN[time.unit]
    days = (months * DAYS_PER_MONTH).round(6)
    return pd.DataFrame({"months": months, "date": pd.NaT, TIME: days}).astype({"date": "M8[s]"})


def month_named(code: str) -> float | None:
    """The month in `bl`, `m06`, `ses-M12`, `year 2` or REDCap's `12_month_arm_1`, or None."""
    word = re.sub(r"^ses-|[_ ]\(?arm[_ ]\d.*|[_ ]|(?<=[a-z\d])-(?=[a-z])", "", plain(code))
    if word.removesuffix("visit") in ("bl", "baseline"):
        return 0
    if parts := _PLANNED.fullmatch(word):
        return float(parts["count"]) * (12 if parts["year"] or parts["years"] else 1)
    return None


def read_schedule(table: TextTable, schedule: Schedule) -> pd.Series:
    """Each row's planned month, or NaN if it is off the schedule."""
    named = {
        plain(word): np.nan if month == "" else month for word, month in schedule.codes.items()
    }

    def planned(cell: str) -> float:
        if (month := named.get(plain(cell), month_named(cell))) is None:
            raise ValueError(
                "which names no month. Use bl, m06, m12 ..., a number or a blank cell, or map it "
                f'with scheduled = {{ column = "{schedule.column}", codes = {{ ... }} }}'
            )
        return month

    return table.convert(schedule.column, planned, float)


def check_schedule(visits: pd.DataFrame, description: Description, column: str) -> None:
    """Refuse planned months that contradict the times. `visits` is in time order."""
    coded = visits.dropna(subset="scheduled")
    steps = coded.groupby("patient")[["months", "scheduled"]].diff()
    if (backwards := steps["scheduled"] <= 0).any():
        raise InputError(
            f"{coded['source_row'][backwards].iloc[0]}: {column} is no later than "
            f"at the patient's previous visit by {description.time.column}. Correct one of them."
        )
    # Visit numbers or weeks would silently move a protocol's landmark and horizon.
    pace = (steps["months"] / steps["scheduled"]).dropna()
    if len(pace) and not 1 / 3 < pace.median() < 3:
        raise InputError(
            f"{description.table}: a step of 1 in {column} takes about {pace.median():.2g} months "
            f"by {description.time.column}. Give scheduled planned months, through its codes if "
            "need be, or remove it, and check time.unit."
        )
