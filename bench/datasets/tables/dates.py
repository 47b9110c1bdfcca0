"""Dates in any one format."""

import re

import pandas as pd

# Formats with a space for every separator.
_DAYS = ("%d %m", "%m %d", "%d %b", "%d %B", "%b %d", "%B %d")
_FORMATS = ["%Y %m %d", "%Y %b %d", *(f"{day} {year}" for year in ("%Y", "%y") for day in _DAYS)]
_TIME = re.compile(r"[T ,:]+\d{1,2}:\d\d.*")


class DateError(ValueError):
    def __init__(self, rows: pd.Series, problem: str) -> None:
        super().__init__(problem)
        self.rows = rows


def parse_dates(cells: pd.Series, spelling: str | None = None) -> pd.Series:
    """Parse a column in the one format that fits all of it. The time of day is dropped.

    Mixed formats are refused: they are what a spreadsheet leaves when it has swapped day and
    month wherever it could.
    """
    # -4 and -1 are missing codes in ADNI's and AIBL's tables.
    distinct = [cell for cell in cells.dropna().unique() if cell not in ("-4", "-1")]
    texts = pd.Series([cell if spelling else _spaced(cell) for cell in distinct], distinct, object)
    # A two-digit year comes first only between hyphens.
    formats = _FORMATS + ["%y %m %d"] * any("-" in cell for cell in distinct)
    readings = []
    for candidate in [spelling] if spelling else formats:
        readings.append(pd.to_datetime(texts, format=candidate, errors="coerce", utc=True))
        if candidate == "%Y %m %d" and readings[0].notna().all():
            break
    readings.sort(key=lambda reading: reading.isna().sum())
    best, *others = readings
    advice = "Write all dates as 2012-03-31"
    if best.isna().all() and texts.str.fullmatch(r"\d{5}(?: \d+)?").any():
        problem = "a serial number from a spreadsheet. Format the column as dates, and save again"
        raise DateError(cells.isin(best.index), problem)
    if best.isna().any():
        problem = f"which is not a date in the format {spelling or 'of the others'}. {advice}"
        raise DateError(cells.isin(best.index[best.isna()]), problem)
    for other in others:
        if other.notna().all() and (other != best).any():
            problem = f"and no date in the column shows the order of day and month. {advice}"
            rows = cells.isin(best.index[other != best])
            raise DateError(rows, f"{problem} or, in a cohort.toml, set time.format")
    days = best.dt.tz_localize(None).dt.normalize().astype("datetime64[s]")
    return days.reindex(cells).set_axis(cells.index)


def _spaced(cell: str) -> str:
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", _TIME.sub("", cell))
    return " ".join(re.findall(r"\d+|[^\W\d_]+", day))
