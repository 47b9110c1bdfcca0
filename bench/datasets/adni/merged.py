"""ADNIMERGE, in the spellings of its CSV releases, its R package and TADPOLE."""

from pathlib import Path

import pandas as pd

from bench.datasets.adni.codes import read_codes
from bench.datasets.adni.columns import LAYOUT, MRI, SCALES, STATIC, read_measure, read_stage
from bench.datasets.adni.ids import read_patients
from bench.datasets.adni.timeline import one_table_timeline
from bench.datasets.assemble import MARKER, assemble, source_of
from bench.datasets.dataset import Dataset
from bench.datasets.notes import Notes
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError

_INPUTS = (*SCALES, *STATIC, *MRI, "FDG")
# DX_bl is the group at entry and is never read.
COLUMNS = ("RID", "VISCODE", "EXAMDATE", "DX", "PTID", "SITE", "Years_bl", *_INPUTS, MARKER)


def read_merged(table: TextTable, path: Path, need_diagnoses: bool) -> Dataset:
    if not any(map(table.has, ("DX", *SCALES))):
        raise InputError(
            f"{path} looks like one of ADNI's raw tables: it has no DX, ADAS13 or RAVLT_immediate. "
            "Name the folder that holds DXSUM, ADAS, NEUROBAT, PTDEMOG and APOERES."
        )
    diagnosis = ["DX"] if need_diagnoses else []
    table.require("VISCODE", table.first_of("EXAMDATE", "Years_bl"), *diagnosis, *SCALES, *STATIC)
    uncoded = table.text("VISCODE").isna()
    table.refuse(uncoded & uncoded.all(), "VISCODE", "like every other row. Give the visits' codes")
    notes = Notes()
    if absent := [name for name in (*MRI, "FDG") if not table.has(name)]:
        notes.say(f"The table has no {', '.join(absent)}")
    inputs = {name: read_measure(table, name, notes) for name in _INPUTS}
    rows = pd.concat([read_patients(table), read_codes(table, "EXAMDATE", notes)], axis=1)
    rows = rows.assign(diagnosis=read_stage(table, "DX"), months=12 * table.numbers("Years_bl"))
    visits = one_table_timeline(rows.assign(**inputs), notes)
    source = source_of("ADNIMERGE", "adni", table)
    return assemble(visits, LAYOUT, source, path, notes, table.other_than(COLUMNS))
