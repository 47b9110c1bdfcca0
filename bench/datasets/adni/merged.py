"""ADNIMERGE, in the spellings of its CSV releases, its R package and TADPOLE."""

from pathlib import Path

import pandas as pd

from bench.datasets.adni.codes import read_codes
from bench.datasets.adni.columns import MRI, SCALES, STATIC, read_measure, read_stage
from bench.datasets.adni.deaths import with_deaths
from bench.datasets.adni.download import Download
from bench.datasets.adni.ids import read_patients, read_site
from bench.datasets.adni.named import FurtherColumns
from bench.datasets.adni.timeline import one_table_timeline
from bench.datasets.assemble import MARKER, SITE, assemble, source_of
from bench.datasets.dataset import Dataset
from bench.datasets.named import Named
from bench.datasets.notes import Notes
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError

_INPUTS = (*SCALES, *STATIC, *MRI, "FDG")
# DX_bl is the group at entry and is never read.
COLUMNS = ("RID", "VISCODE", "EXAMDATE", "DX", "PTID", "SITE", "Years_bl", *_INPUTS, MARKER)


def read_merged(table: TextTable, path: Path, need_diagnoses: bool, named: Named) -> Dataset:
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
    folder = path.parent if path.is_file() else None
    further = FurtherColumns.of(named, folder)
    rows = rows.assign(**inputs, **{SITE: read_site(table)}).join(further.read(table, notes))
    visits = with_deaths(one_table_timeline(rows, notes), Download(folder), notes)
    visits, layout = further.add(visits, table.header, notes)
    source = source_of("ADNIMERGE", "adni", table)
    return assemble(visits, layout, source, path, notes, table.other_than((*COLUMNS, *named.names)))
