"""Cohorts that are a built-in description over the generic reader."""

from pathlib import Path

import numpy as np

from bench.datasets.dataset import Dataset
from bench.datasets.generic.description import Description
from bench.datasets.generic.reader import read_visits, to_dataset
from bench.datasets.generic.sources import DescribedTables
from bench.datasets.notes import Notes
from bench.datasets.tables.table import TextTable

DESCRIPTIONS = {
    path.stem: Description.load(path)
    for path in sorted(Path(__file__).parent.glob("descriptions/*.toml"))
}
COLUMNS = {kind: description.columns for kind, description in DESCRIPTIONS.items()}
COLUMNS["paquid"] += ("agedem",)
COLUMNS["nacc"] += ("NACCSEX",)


def read_known(kind: str, table: TextTable, path: Path, need_diagnoses: bool) -> Dataset:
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
    tables = DescribedTables(table, [], table.other_than(COLUMNS[kind]))
    visits = read_visits(tables, description, need_diagnoses, notes)
    return to_dataset(visits, tables, description, kind, path, notes)


def _with_dementia_from_onset(table: TextTable) -> TextTable:
    """PAQUID's `dem` says whether a person was ever diagnosed. Make it 0 before `agedem`."""
    ever = table.words("dem", {"0": 0, "1": 1, "ND": 0, "DEM": 1}, float)
    if ever.notna().any():
        table.require("agedem")
    onset = table.numbers("agedem")
    table.refuse((ever == 1) & onset.isna(), "agedem", "but dem is 1. Give the age at diagnosis")
    before = (ever == 1) & (table.numbers("age") < onset)
    return table.assign(dem=np.where(before, "0", table.column("dem")))
