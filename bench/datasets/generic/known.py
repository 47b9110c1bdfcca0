"""Cohorts that are a built-in description over the generic reader."""

from pathlib import Path

import numpy as np
import pandas as pd

from bench.datasets.assemble import DAYS_PER_MONTH
from bench.datasets.dataset import Dataset
from bench.datasets.generic.description import Description
from bench.datasets.generic.missing import suspected_codes
from bench.datasets.generic.named import with_named
from bench.datasets.generic.reader import read_visits, to_dataset
from bench.datasets.generic.sources import DescribedTables
from bench.datasets.named import Named
from bench.datasets.notes import Notes
from bench.datasets.tables.sheets import key
from bench.datasets.tables.table import TextTable

DESCRIPTIONS = {
    path.stem: Description.load(path)
    for path in sorted(Path(__file__).parent.glob("descriptions/*.toml"))
}
_NACC_DATES = ("NACCYOD", "NACCMOD", "VISITYR", "VISITMO")
COLUMNS = {kind: description.columns for kind, description in DESCRIPTIONS.items()}
COLUMNS["paquid"] += ("agedem",)
COLUMNS["nacc"] += ("NACCSEX", "NACCADC", *_NACC_DATES)


def read_known(
    kind: str, table: TextTable, path: Path, need_diagnoses: bool, named: Named
) -> Dataset:
    description, notes = DESCRIPTIONS[kind], Notes()
    if kind == "paquid" and table.has("dem"):
        table = _with_dementia_from_onset(table)
    if kind == "nacc":
        if table.has("NACCSEX"):
            table = table.assign(SEX=table.column("NACCSEX"))
        # An extract holds only the requested columns, and the tests differ between form versions.
        if scales := tuple(filter(table.has, description.scales)):
            for name in description.scales:
                if name not in scales:
                    notes.say(f"The table has no {name}")
            description = description.model_copy(update={"scales": scales})
        table, description = _with_centre_and_death(table, description)
    named = named.beyond(description.inputs)
    tables = DescribedTables(table, [], table.other_than((*COLUMNS[kind], *named.names)))
    extended, tables = with_named(description, tables, named, kind)
    if kind == "nacc":
        extended = _with_nacc_codes(table, extended, named)
    visits = read_visits(tables, extended, need_diagnoses, notes)
    return to_dataset(visits, tables, description, named, kind, path, notes)


def _with_centre_and_death(
    table: TextTable, description: Description
) -> tuple[TextTable, Description]:
    keys = {"site": "NACCADC"} if table.has("NACCADC") else {}
    if all(map(table.has, _NACC_DATES)):
        year, month, visit_year, visit_month = map(table.numbers, _NACC_DATES)
        # 8888 is alive and 9999 unknown. An unknown month counts as the middle of the year.
        months = 12 * (year.where(year.between(2005, 2100)) - visit_year)
        months += month.where(month.between(1, 12), 7) - visit_month
        days = table.numbers(description.time.column) + (months * DAYS_PER_MONTH).round()
        table = table.assign(NACCYOD=days.map("{:.0f}".format).to_numpy())
        keys["death"] = "NACCYOD"
    missing = description.missing_codes | {"NACCYOD": ()}
    return table, description.model_copy(update=keys | {"missing": missing})


def _with_nacc_codes(table: TextTable, description: Description, named: Named) -> Description:
    """Each column has its own missing codes: those that are listed, else those that lie apart."""
    listed = {key(name): codes for name, codes in description.missing_codes.items()}
    missing = {}
    for name in named.names:
        numbers = pd.to_numeric(table.text(name), errors="coerce").replace([-4, -4.4], np.nan)
        missing[name] = listed.get(key(name)) or (-4, -4.4, *suspected_codes(numbers))
    return description.model_copy(update={"missing": description.missing_codes | missing})


def _with_dementia_from_onset(table: TextTable) -> TextTable:
    """PAQUID's `dem` says whether a person was ever diagnosed. Make it 0 before `agedem`."""
    ever = table.words("dem", {"0": 0, "1": 1, "ND": 0, "DEM": 1}, float)
    if ever.notna().any():
        table.require("agedem")
    onset = table.numbers("agedem")
    table.refuse((ever == 1) & onset.isna(), "agedem", "but dem is 1. Give the age at diagnosis")
    before = (ever == 1) & (table.numbers("age") < onset)
    return table.assign(dem=np.where(before, "0", table.column("dem")))
