"""A folder of ADNI's raw tables, as CSV or as the .rda files of ADNIMERGE2."""

from pathlib import Path

import pandas as pd

from bench.datasets.adni import clinical, imaging, people
from bench.datasets.adni.codes import found_in, name_visits, read_codes
from bench.datasets.adni.columns import MRI, SCALES
from bench.datasets.adni.deaths import with_deaths
from bench.datasets.adni.download import FDG, FREESURFER, Download, choose_tables
from bench.datasets.adni.ids import read_patients, read_site
from bench.datasets.adni.named import FurtherColumns
from bench.datasets.adni.records import without_earlier_edits
from bench.datasets.adni.timeline import make_timeline
from bench.datasets.assemble import MARKER, SITE, assemble, merge_repeats, source_of
from bench.datasets.dataset import Dataset
from bench.datasets.named import Named
from bench.datasets.notes import Notes
from bench.datasets.tables.load import load_table
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError

_COLUMNS = (
    *("RID", "PTID", "VISCODE", "VISCODE2", "EXAMDATE", "VISDATE", "update_stamp", MARKER),
    *clinical.COLUMNS,
    *people.COLUMNS,
    *imaging.COLUMNS,
)
_KEYS = ["table", "patient", "visit", "rank"]


def read_raw(
    folder: Path, files: dict[str, list[Path]], need_diagnoses: bool, named: Named
) -> Dataset:
    notes, further = Notes(), FurtherColumns.of(named, folder)
    chosen = choose_tables(folder, files, need_diagnoses, notes)
    tables = {name: load_table(path, _COLUMNS) for name, path in chosen.items()}
    for table in tables.values():
        if not len(table):
            raise InputError(f"{table.name} has a header but no rows. Download it again.")
    names = [name for name in (*clinical.READERS, *FREESURFER, *FDG) if name in tables]
    frames = [_rows(tables[name], name, notes).assign(table=i) for i, name in enumerate(names)]
    rows = name_visits(
        _without_empty_duplicates(pd.concat(frames, ignore_index=True), notes), notes
    )
    rows = rows.reindex(columns=rows.columns.union(["diagnosis", *MRI, *imaging.FDG_REGIONS]))

    seen = _clinical_rows(rows[~rows["scan"]], notes)
    scans = imaging.match_by_date(rows[rows["scan"]], seen, notes)
    rows = pd.concat([seen, imaging.best_mri(scans, notes), imaging.best_fdg(scans, notes)])
    visits = make_timeline(rows.reset_index(drop=True), notes)
    visits = people.with_static(visits, tables["PTDEMOG"], tables["APOERES"], notes)
    for name in ("ADAS13", "RAVLT_immediate"):
        untested = visits.groupby("patient")[name].count() == 0
        notes.tally(f"Patients with no {name} at any visit", untested.sum())
    visits, layout = further.add(with_deaths(visits, Download(folder), notes), (), notes)
    read = (*_COLUMNS, *named.names)
    source = source_of("ADNI raw tables", "adni", *tables.values())
    ignored = [name for table in tables.values() for name in table.other_than(read)]
    return assemble(visits, layout, source, folder, notes, ignored)


def _rows(table: TextTable, name: str, notes: Notes) -> pd.DataFrame:
    """The rows that hold a value. The others are placeholders for planned visits."""
    date = table.first_of("EXAMDATE", "VISDATE")
    table.require(table.first_of("VISCODE2", "VISCODE"), date)
    if name in FREESURFER:
        values = imaging.read_freesurfer(table, name, notes)
    else:
        values = clinical.READERS.get(name, imaging.read_fdg)(table, notes)
    rows = pd.concat([read_patients(table), read_codes(table, date, notes), values], axis=1)
    rows = rows.assign(edited=table.text("update_stamp"), scan=name not in clinical.READERS)
    rows[SITE] = read_site(table)
    return rows[values.notna().any(axis=1)]


def _without_empty_duplicates(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Drop a registry visit without results if another visit in its month has results."""
    if "conducted" not in rows:
        return rows
    listed = rows[rows["conducted"].notna()].dropna(subset=["code", "translated"])
    results = rows[rows["conducted"].isna() & ~rows["scan"]]
    examined = found_in(listed, results, ["patient", "code"])
    rivals = ~examined & found_in(listed, listed[examined], ["patient", "translated"])
    notes.tally("Registry rows without results in the month of a visit, left out", rivals.sum())
    return rows.drop(index=listed.index[rivals])


def _clinical_rows(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """One row for each table and visit. Of several, the latest edit counts."""
    rows = without_earlier_edits(rows, _KEYS, notes).sort_values("date")
    rows = rows[[*_KEYS, "scheduled", "date", "source_row", "diagnosis", SITE, *SCALES]]
    rules = {"date": "first", SITE: "first"}
    return merge_repeats(rows, _KEYS, notes, rules).sort_values("table", kind="stable")
