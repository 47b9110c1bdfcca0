"""Dates in any one spelling."""

import re

import pandas as pd

# Written with a space for every separator.
_SPELLINGS = [
    *("%Y %m %d", "%Y %b %d", "%y %m %d"),
    *(
        f"{start} {year}"
        for year in ("%Y", "%y")
        for start in ("%d %m", "%m %d", "%d %b", "%d %B", "%b %d", "%B %d")
    ),
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_TIME = re.compile(r"[T ,:]+\d{1,2}:\d\d.*")


class DateError(ValueError):
    def __init__(self, rows: pd.Series, problem: str) -> None:
        super().__init__(problem)
        self.rows = rows


def parse_dates(cells: pd.Series, spelling: str | None = None) -> pd.Series:
    """Read a column in the one spelling that fits all of it. The time of day is dropped.

    Mixed spellings are refused: they are what a spreadsheet leaves when it has swapped day and
    month wherever it could.
    """
    # -4 and -1 are missing codes in ADNI's and AIBL's tables.
    distinct = [cell for cell in cells.dropna().unique() if cell not in ("-4", "-1")]
    texts = pd.Series([cell if spelling else _spaced(cell) for cell in distinct], distinct, object)
    spellings = [spelling] if spelling else _SPELLINGS
    # Two-digit years stand first only between hyphens.
    if not spelling and not texts.index.astype(str).str.contains("-").any():
        spellings = [s for s in spellings if s != "%y %m %d"]
    readings = []
    for candidate in spellings:
        readings.append(pd.to_datetime(texts, format=candidate, errors="coerce", utc=True))
        if candidate == "%Y %m %d" and readings[0].notna().all():
            break
    readings.sort(key=lambda reading: reading.isna().sum())
    best = readings[0]
    if best.isna().any():
        raise DateError(
            cells.isin(best.index[best.isna()]),
            f"which is not a date spelt {spelling or 'like the others'}. "
            "Write all dates as 2012-03-31",
        )
    for other in readings[1:]:
        if other.notna().all() and (other != best).any():
            raise DateError(
                cells.isin(best.index[other != best]),
                "and no date in the column shows the order of day, month and year. "
                "Write all dates as 2012-03-31 or, in a cohort.toml, set time.format",
            )
    days = best.dt.tz_localize(None).dt.normalize().astype("datetime64[s]")
    return days.reindex(cells).set_axis(cells.index)


def _spaced(cell: str) -> str:
    if _ISO.fullmatch(cell):
        return cell.replace("-", " ")
    day = _TIME.sub("", cell)
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", day):
        return " ".join(compact.groups())
    return " ".join(re.findall(r"\d+|[^\W\d_]+", day))
