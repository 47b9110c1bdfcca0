"""The static columns, from PTDEMOG and APOERES."""

import re

import numpy as np
import pandas as pd

from bench.datasets.adni.codes import SCREENING_CODES, read_codes
from bench.datasets.adni.columns import CATEGORIES, MISSING_CODES, read_measure
from bench.datasets.adni.ids import read_patients
from bench.datasets.assemble import merge_repeats
from bench.datasets.notes import Notes
from bench.datasets.tables.table import TextTable, plain

COLUMNS = ("PTDOB", "PTDOBMM", "PTDOBYY", "PTEDUCAT", *CATEGORIES, "GENOTYPE", "APGEN1", "APGEN2")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def with_static(
    visits: pd.DataFrame, ptdemog: TextTable, apoeres: TextTable, notes: Notes
) -> pd.DataFrame:
    persons, apoe = _demographics(ptdemog, notes), _apoe(apoeres, notes)
    for name, known in (("PTDEMOG", persons), ("APOERES", apoe)):
        absent = ~visits["patient"].drop_duplicates().isin(known.index)
        notes.tally(f"Patients who are not in {name}", absent.sum())
    visits = visits.join(persons, on="patient").join(apoe, on="patient")
    baseline = visits.groupby("patient")["date"].transform("min")
    # Age is that at screening, as in ADNIMERGE.
    screened = visits["asked"].where(visits["asked"] <= baseline, baseline)
    age = ((screened - visits["born"]).dt.days / 365.25).round(1)
    # Marital status can change, so an answer given after baseline would leak the future.
    later = (visits["asked"] - baseline).dt.days > 90
    return visits.assign(AGE=age.where(age.between(18, 120)), PTMARRY=visits["PTMARRY"].mask(later))


def _demographics(table: TextTable, notes: Notes) -> pd.DataFrame:
    """Each person's screening row, else their earliest."""
    table.require(table.first_of("PTDOB", "PTDOBYY"), "PTEDUCAT", *CATEGORIES)
    values = {name: read_measure(table, name, notes) for name in ("PTEDUCAT", *CATEGORIES)}
    values = {"born": _births(table)} | values
    codes = read_codes(table, table.first_of("VISDATE", "EXAMDATE"), notes)
    later = ~(codes["code"].isin(SCREENING_CODES) | codes["translated"].isin(SCREENING_CODES))
    rows = read_patients(table).assign(asked=codes["date"], later=later, **values)
    rows = rows.dropna(subset=list(values), how="all").sort_values(["later", "asked", *values])
    first = ~rows.duplicated("patient")
    since = rows["asked"] - rows["patient"].map(rows[first].set_index("patient")["asked"])
    # Answers given at baseline fill the blanks of those given at screening.
    return rows[first | since.dt.days.between(0, 90)].groupby("patient")[["asked", *values]].first()


def _apoe(table: TextTable, notes: Notes) -> pd.Series:
    """Each person's number of e4 alleles."""
    table.require(*(["APGEN1", "APGEN2"] if table.has("APGEN1") else ["GENOTYPE"]))
    allele = {"2": 0, "3": 0, "4": 1} | MISSING_CODES
    older = table.words("APGEN1", allele, float) + table.words("APGEN2", allele, float)
    rows = read_patients(table)[["patient", "source_row"]]
    rows = rows.assign(APOE4=table.convert("GENOTYPE", _e4_alleles, float).fillna(older))
    return merge_repeats(rows, ["patient"], notes).set_index("patient")["APOE4"]


def _numbers_in(cell: str) -> list[int]:
    """Spreadsheets take `3/4` and `03/1945` for dates, and save them as `4-Mar` and `Mar-45`."""
    words = re.findall(r"\d+|[a-z]{3}", re.sub(r"[ t]\d\d?:.*", "", plain(cell)))
    if not all(word.isdigit() or word in _MONTHS for word in words):
        return []
    return [int(word) if word.isdigit() else _MONTHS.index(word) + 1 for word in words]


def _e4_alleles(cell: str) -> float:
    if plain(cell) in MISSING_CODES:
        return np.nan
    alleles = [number for number in _numbers_in(cell) if number < 1900]
    if len(alleles) != 2 or not {*alleles} <= {2, 3, 4}:
        raise ValueError("which is not an APOE genotype. Write it as 3/4")
    return alleles.count(4)


def _births(table: TextTable) -> pd.Series:
    """The first day of the birth month, or of July where only the year is known."""

    def month_and_year(cell: str) -> float:
        match _numbers_in(cell):
            case _ if plain(cell) in MISSING_CODES:
                return np.nan
            case [year, month, 1] | [year, month] if year >= 1900 and 1 <= month <= 12:
                return 12 * year + month - 1
            case [month, year] | [month, 1, year] | [1, month, year] if 1 <= month <= 12:
                if year >= 1900 or 12 < year < 100:
                    return 12 * (year if year >= 1900 else 1900 + year) + month - 1
        raise ValueError("which is not a month of birth. Write it as 03/1945")

    def year_alone(cell: str) -> float:
        years = [number for number in _numbers_in(cell) if 1900 <= number < 2100]
        if len(years) != 1 and plain(cell) not in MISSING_CODES:
            raise ValueError("which is not a year of birth. Write it as 1945")
        return years[0] if years else np.nan

    months = table.convert("PTDOB", month_and_year, float)
    if months.isna().any():
        month = table.numbers("PTDOBMM")
        month = month.where(month.between(1, 12), 7)
        months = months.fillna(12 * table.convert("PTDOBYY", year_alone, float) + month - 1)
    parts = pd.DataFrame({"year": months // 12, "month": months % 12 + 1, "day": 1})
    return pd.to_datetime(parts, errors="coerce")
