"""Cohorts that are a built-in description over the generic reader."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from bench.datasets.dataset import Dataset
from bench.datasets.generic.description import Description
from bench.datasets.generic.reader import read_described, read_diagnoses
from bench.datasets.tables.table import TextTable

DESCRIPTIONS = {
    path.stem: Description.load(path)
    for path in sorted(Path(__file__).parent.glob("descriptions/*.toml"))
}
COLUMNS = {kind: description.columns for kind, description in DESCRIPTIONS.items()}
COLUMNS["paquid"] += ("agedem",)
COLUMNS["nacc"] += ("NACCSEX",)


def read_known(kind: str, table: TextTable, path: Path, need_diagnoses: bool) -> Dataset:
    description = DESCRIPTIONS[kind]
    diagnoses = read_diagnoses(table, description, need_diagnoses)
    if kind == "paquid":
        diagnoses = _from_onset(table, ever=diagnoses)
    if kind != "nacc":
        return read_described(table, description, diagnoses, kind, path)

    if table.has("NACCSEX"):
        table = replace(table, cells=table.cells.assign(SEX=table.column("NACCSEX")))
    # A NACC extract holds only the requested columns, and the tests differ between form versions.
    absent = [name for name in description.scales if not table.has(name)]
    scales = tuple(name for name in description.scales if name not in absent)
    description = description.model_copy(update={"scales": scales or description.scales})
    dataset = read_described(table, description, diagnoses, kind, path)
    notes = (f"The table has no {name}" for name in absent)
    return replace(dataset, cohort=dataset.cohort.with_notes(*notes))


def _from_onset(table: TextTable, ever: pd.Series) -> pd.Series:
    if ever.notna().any():
        table.require("agedem")
    onset = table.numbers("agedem")
    table.refuse((ever == 1) & onset.isna(), "agedem", "but dem is 1. Give the age at diagnosis")
    return ever * (table.numbers("age") >= onset)
