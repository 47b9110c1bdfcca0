"""Dates of death, from the tables of adverse events."""

import pandas as pd

from bench.datasets.adni.download import Download
from bench.datasets.adni.ids import read_patients
from bench.datasets.assemble import DAYS_PER_MONTH, DEATH
from bench.datasets.notes import Notes
from bench.datasets.tables.dates import DateError, parse_dates
from bench.datasets.tables.load import load_table
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError

_TABLES = ("ADVERSE", "RECADV")
_COLUMN = "AEHDTHDT"
_WHOLE_DATE = r"\d\W(?:\d+|[A-Za-z]{3})\W\d|\d{5}"  # or a spreadsheet's serial number


def with_deaths(visits: pd.DataFrame, download: Download, notes: Notes) -> pd.DataFrame:
    found = []
    for title in (title for kind in _TABLES for title in download.called(kind)):
        try:
            table = load_table(download.file(title, notes), ("RID", "PTID", _COLUMN))
            table.require(_COLUMN)
            found.append(_dates(table).set_axis(read_patients(table)["patient"]))
        except (InputError, DateError):  # Deaths are no input, so the cohort is whole without them.
            notes.say(f"Deaths are not counted, since {title} or its dates could not be read")
            return visits
    if not found:
        return visits
    notes.say("Deaths are those with a date in ADVERSE or RECADV")
    died = pd.concat(found).groupby(level=0).min().reindex(visits["patient"]).set_axis(visits.index)
    months = (died - visits["date"]).dt.days / DAYS_PER_MONTH
    return visits.assign(**{DEATH: visits["months"] + months})


def _dates(table: TextTable) -> pd.Series:
    """ADNI withholds the day and month of many, which then count as the middle of the year."""
    cells = table.text(_COLUMN).fillna("").astype(str)
    whole = parse_dates(cells.where(cells.str.contains(_WHOLE_DATE)))
    years = pd.to_datetime(cells.str.extract(r"(20\d\d)")[0], format="%Y")
    return whole.fillna(years + pd.DateOffset(months=6))
