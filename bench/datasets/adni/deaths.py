"""Dates of death, from the tables of adverse events."""

import re

import pandas as pd

from bench.datasets.adni.download import Download
from bench.datasets.adni.ids import read_patients
from bench.datasets.assemble import DAYS_PER_MONTH, DEATH
from bench.datasets.notes import Notes
from bench.datasets.tables.load import load_table
from protocols.errors import InputError

_TABLES = ("ADVERSE", "RECADV")
_COLUMN = "AEHDTHDT"


def with_deaths(visits: pd.DataFrame, download: Download, notes: Notes) -> pd.DataFrame:
    found = []
    for title in (title for kind in _TABLES for title in download.called(kind)):
        try:
            table = load_table(download.file(title, notes), ("RID", "PTID", _COLUMN))
            table.require(_COLUMN)
            dates = pd.to_datetime(table.convert(_COLUMN, _date))
            found.append(dates.set_axis(read_patients(table)["patient"]))
        except InputError:  # Deaths are no input, so the cohort is whole without them.
            notes.say(f"Deaths are not counted, since {title} could not be read")
            return visits
    if not found:
        return visits
    notes.say("Deaths are those with a date in ADVERSE or RECADV")
    died = pd.concat(found).groupby(level=0).min().reindex(visits["patient"]).set_axis(visits.index)
    months = (died - visits["date"]).dt.days / DAYS_PER_MONTH
    return visits.assign(**{DEATH: visits["months"] + months})


def _date(cell: str) -> pd.Timestamp | None:
    """ADNI withholds the day and month of many, which then count as the middle of the year."""
    if not (year := re.search(r"20\d\d", cell)):
        return None
    whole = re.match(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}", cell)
    return pd.Timestamp(whole[0] if whole else f"{year[0]}-07-01")
