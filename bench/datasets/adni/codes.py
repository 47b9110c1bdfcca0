"""Which visit a row belongs to."""

import re

import numpy as np
import pandas as pd

from bench.datasets.adni.columns import MISSING_CODES
from bench.datasets.adni.ids import entry_phase
from bench.datasets.notes import Notes
from bench.datasets.tables.table import TextTable, plain

# Precedence among a visit's rows. Each value, and the date, comes from the first row that has it.
OWN, MONTH_ZERO, SCREENING, SCAN = range(4)
SCREENING_CODES = ("sc", "scmri", "v01", "v02", "4_sc")
# Codes that restart in each phase, and so give a month only for those who entered in it.
PHASE_CODE = r"v\d\d|(?:4_)?init|y\d+|4_(?:sc|bl|m\d+)"
_ROLLOVER_CODES = ("v06", "init", "4_init")
_ENTRANTS = {
    "ADNI2": {"v01": 0, "v02": 0, "v03": 0, "v04": 3, "v05": 6}
    | {f"v{year}1": 12 * year for year in range(1, 6)},
    "ADNI3": {f"y{year}": 12 * year for year in range(1, 10)},
    "ADNI4": {"4_sc": 0, "4_bl": 0} | {f"4_m{month:02}": month for month in range(6, 121, 6)},
}


def read_codes(table: TextTable, date_column: str, notes: Notes) -> pd.DataFrame:
    """Each row's `date`, its phase's `code`, and that code as `translated` across phases."""
    dates = table.dates(date_column)
    possible = dates.dt.year.between(2004, 2060)
    notes.tally("Dates outside ADNI's lifetime, read as blank", (dates.notna() & ~possible).sum())
    code, translated = (table.convert(name, _code) for name in ("VISCODE", "VISCODE2"))
    return pd.DataFrame({"date": dates.where(possible), "code": code, "translated": translated})


def _code(cell: str) -> str | None:
    code = re.sub(r"^(?:m|month) (?=\d)", "m", plain(cell)).replace("baseline", "bl")
    if code in MISSING_CODES:
        return None
    if not re.fullmatch(r"(?:4_)?[a-z][a-z0-9_]{0,9}", code):
        raise ValueError("which is not an ADNI visit code. Use bl, m06, m12 ...")
    return code


def name_visits(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Give rows of any `table` a `visit` that is the same in all, its `scheduled` month and `rank`.

    Rows of failed screenings and withdrawn participants are left out. `scan` marks the rows of
    imaging tables, which can list a visit under several codes.
    """
    withdrawn = rows["patient"].isin(rows["patient"][rows["withdrawn"]])
    notes.tally("Participants whom ADNI withdrew, left out", rows["patient"][withdrawn].nunique())
    failed = ~withdrawn & ((rows["code"] == "f") | (rows["translated"] == "f"))
    notes.tally("Rows of failed screenings, left out", failed.sum())
    rows = rows[~withdrawn & ~failed].drop(columns="withdrawn")

    translated = rows["translated"].fillna("").astype(str)
    code = rows["code"].fillna(translated).astype(str)
    rows = rows.assign(code=code, translated=translated)
    by_phase = code.str.fullmatch(PHASE_CODE)
    month = _months(rows["translated"], rows["patient"])
    # A phase's first visit can be years after baseline, and must not overwrite it.
    month = month.mask(code.isin(_ROLLOVER_CODES) & (month == 0))
    elsewhere = month.groupby([rows["patient"], code]).transform("first")
    month = month.fillna(elsewhere.where(by_phase)).fillna(_months(code, rows["patient"]))
    month = month.mask(_shares_a_month(rows.assign(month=month)))

    # Off the schedule, a code such as `uns1` can recur, so the date names the visit.
    visit = month.map("m{:.0f}".format, na_action="ignore").astype(object)
    visit = visit.mask(month.isna(), code.where(by_phase, rows["date"].dt.strftime("%Y-%m-%d")))
    notes.tally("Rows with neither a scheduled visit nor a date, left out", visit.isna().sum())
    screening = code.isin(SCREENING_CODES) | rows["translated"].isin(SCREENING_CODES)
    zero = code.str.fullmatch("m0+") | rows["translated"].str.fullmatch("m0+")
    rank = np.select([screening, zero], [SCREENING, MONTH_ZERO], OWN)
    rows = rows.assign(visit=visit, scheduled=month, rank=rank)
    return rows.drop(columns=["code", "translated"]).dropna(subset="visit")


def month_of(code: str, entered: str) -> float:
    """The month that a lower-case code names for someone who `entered` in that phase, or NaN."""
    if named := re.fullmatch(r"m(\d{1,3})", code):
        return int(named[1])
    return 0 if code in ("bl", "sc", "scmri") else _ENTRANTS.get(entered, {}).get(code, np.nan)


def _months(codes: pd.Series, patients: pd.Series) -> pd.Series:
    phases = patients.map({rid: entry_phase(rid) for rid in patients.unique()})
    pairs = list(zip(codes.tolist(), phases.tolist(), strict=True))
    months = {pair: month_of(*pair) for pair in set(pairs)}
    return pd.Series([months[pair] for pair in pairs], codes.index, float)


def _shares_a_month(rows: pd.DataFrame) -> pd.Series:
    """Mask the second of two visits in one month, such as a phase's last and the next one's first.

    The visit whose own code names the month keeps it; failing that, the earlier one does.
    """
    keys = ["table", "patient", "month"]
    later = rows[(rows["month"] > 0) & ~rows["scan"]]
    later = later.assign(by_phase=later["code"].str.fullmatch(PHASE_CODE))
    later = later[later.duplicated(keys, keep=False)]
    later = later.assign(date=later.groupby(["patient", "code"])["date"].transform("min"))
    later = later.sort_values(["by_phase", "date", "code"])
    keeper = later.groupby(keys)["code"].transform("first")
    others = later[later["by_phase"] & (later["code"] != keeper)]
    return found_in(rows, others, ["patient", "code"])


def found_in(rows: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Whether each row's keys are those of some row of `others`."""
    return pd.Series(rows.set_index(keys).index.isin(others.set_index(keys).index), rows.index)
