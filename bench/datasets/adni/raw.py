"""A folder of ADNI's raw tables, as CSV or as the .rda files of ADNIMERGE2."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from bench.datasets.adni import columns, imaging, people
from bench.datasets.adni.codes import name_visits, read_codes
from bench.datasets.adni.columns import LAYOUT, MRI, RAVLT_ITEMS, SCALES, read_measure
from bench.datasets.adni.download import FREESURFER, newest
from bench.datasets.adni.ids import read_patients
from bench.datasets.adni.timeline import make_timeline
from bench.datasets.assemble import MARKER, assemble, merge_repeats, source_of
from bench.datasets.notes import Notes
from bench.datasets.study import Study
from bench.datasets.tables.load import load_table
from bench.datasets.tables.table import Table, plain
from protocols.errors import InputError

_PHASE = ("PHASE", "COLPROT", "ProtocolID")
_COLUMNS = (
    *("RID", "PTID", "VISCODE", "VISCODE2", "EXAMDATE", "VISDATE", "update_stamp", *_PHASE, MARKER),
    *("DIAGNOSIS", "DXCHANGE", "DXCURREN", "TOTSCORE", "TOTAL13", "TOTAL11", "TOTALMOD"),
    *("RGCONDCT", "VISTYPE", *RAVLT_ITEMS, *people.COLUMNS, *imaging.COLUMNS),
)
_VALUES = ["diagnosis", "conducted", *SCALES]


def read_raw(folder: Path, files: dict[str, list[Path]], need_diagnoses: bool) -> Study:
    notes = Notes()
    tables = {
        name: load_table(newest(name, files[name], notes), _COLUMNS)
        for name in _choose_tables(folder, files, need_diagnoses, notes)
    }
    visits = make_timeline(_visit_rows(tables, notes), notes)
    visits = visits.reindex(columns=visits.columns.union(["diagnosis", *MRI, "FDG"], sort=False))

    persons = people.read_demographics(tables["PTDEMOG"], notes)
    apoe = people.read_apoe(tables["APOERES"], notes)
    for name, known in (("PTDEMOG", persons), ("APOERES", apoe)):
        absent = ~visits["patient"].drop_duplicates().isin(known.index)
        notes.tally(f"Patients who are not in {name}", absent.sum())
    visits = visits.join(persons, on="patient").join(apoe, on="patient")
    age = ((visits["entered"] - visits["born"]).dt.days / 365.25).round(1)
    visits["AGE"] = age.where(age.between(18, 120))
    source = source_of("ADNI raw tables", "adni", *tables.values())
    return assemble(visits, LAYOUT, source, folder, notes)


def _choose_tables(
    folder: Path, files: dict[str, list[Path]], need_diagnoses: bool, notes: Notes
) -> list[str]:
    adas = (
        ["ADAS"] if "ADAS" in files else [n for n in ("ADAS_ADNIGO23", "ADASSCORES") if n in files]
    )
    required = [*(["DXSUM"] if need_diagnoses else []), *(adas or ["ADAS"])]
    required += ["NEUROBAT", "PTDEMOG", "APOERES"]
    if missing := [name for name in required if name not in files]:
        merged = f", or name {files['ADNIMERGE'][0]}" if "ADNIMERGE" in files else ""
        raise InputError(
            f"{folder} has no table {', '.join(missing)}. Download it from ADNI into the folder, "
            f"under a name such as {missing[0]}_05Mar2026.csv{merged}."
        )
    # Volumes differ between FreeSurfer's versions, so version 7 is never mixed with the others.
    volumes = ["UCSFFSX7"] if "UCSFFSX7" in files else FREESURFER
    optional = ["REGISTRY", "DXSUM", *volumes, "UCBERKELEYFDG"]
    chosen = [name for name in dict.fromkeys(optional[:2] + required + optional) if name in files]
    notes.append(f"Tables read: {', '.join(chosen)}")
    if unread := sorted(files.keys() - {*chosen}):
        notes.append(f"Tables not needed: {', '.join(unread)}")
    return chosen


def _visit_rows(tables: dict[str, Table], notes: Notes) -> pd.DataFrame:
    """The rows of all tables. Those of the table with the best visit dates come first."""
    names = [name for name in tables if name not in ("PTDEMOG", "APOERES")]
    frames = [_rows(tables[name], name, notes).assign(table=i) for i, name in enumerate(names)]
    rows = name_visits(pd.concat(frames, ignore_index=True), notes)
    values = rows.columns.intersection(_VALUES)
    clinical = _latest_edits(rows.dropna(subset=values, how="all"), notes)
    keys = ["table", "patient", "visit", "rank"]
    clinical = clinical[[*keys, "scheduled", "date", "source_row", *values]].sort_values("date")
    clinical = merge_repeats(clinical, keys, notes, ["date"]).sort_values("table", kind="stable")

    parts = [clinical]
    streams = ((MRI, imaging.best_mri), (("meta", "pons"), imaging.best_fdg))
    for measures, best in streams:
        if measures[0] in rows:
            scans = rows.dropna(subset=measures, how="all")
            stranger = ~scans["patient"].isin(clinical["patient"])
            notes.tally(
                "Rows of imaging tables without a clinical record, left out", stranger.sum()
            )
            scans = best(imaging.match_by_date(scans[~stranger], clinical, notes), notes)
            parts.append(scans)
    # Age is that at screening, as in ADNIMERGE.
    baseline = clinical[clinical["scheduled"] == 0].sort_values(
        ["rank", "table"], ascending=[False, True]
    )
    entered = baseline.groupby("patient")["date"].first().rename("entered")
    return pd.concat(parts, ignore_index=True).join(entered, on="patient")


def _rows(table: Table, name: str, notes: Notes) -> pd.DataFrame:
    date = table.first_of("EXAMDATE", "VISDATE")
    table.require(table.first_of("VISCODE2", "VISCODE"), date)
    if name in FREESURFER:
        values = imaging.read_freesurfer(table, name, notes)
    else:
        values = _READERS[name](table, notes)
    rows = pd.concat([read_patients(table), read_codes(table, date, notes), values], axis=1)
    if name == "REGISTRY":
        rows["conducted"] = rows["conducted"].where(rows["date"].notna())
        notes.tally(
            "Registry rows of visits that did not take place", rows["conducted"].isna().sum()
        )
    return rows.assign(edited=table.text("update_stamp"))


def _latest_edits(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Drop a row if its table has a later edit of the same visit."""
    keys = ["table", "patient", "visit", "rank"]
    repeated = rows[rows.duplicated(keys, keep=False)]
    edited = pd.to_datetime(repeated["edited"], format="ISO8601", errors="coerce", utc=True)
    stale = edited < edited.groupby([repeated[key] for key in keys]).transform("max")
    notes.tally("Repeated rows with an earlier update_stamp, left out", stale.sum())
    return rows.drop(index=stale.index[stale])


def _registry(table: Table, notes: Notes) -> pd.DataFrame:
    kind = table.convert("VISTYPE", plain)
    phase = table.convert(table.first_of(*_PHASE), plain)
    missed = (
        table.convert("RGCONDCT", plain).isin(("0", "no"))
        | kind.isin(("4", "not done"))
        | ((kind == "3") & phase.isin(("adnigo", "adni2")))
    )
    return pd.DataFrame({"conducted": (~missed).astype(float).where(~missed)})


def _diagnoses(table: Table, notes: Notes) -> pd.DataFrame:
    # Older downloads have one column for each phase.
    table.require(table.first_of("DIAGNOSIS", "DXCHANGE", "DXCURREN"))
    stage = columns.read_stage(table, "DIAGNOSIS", columns.DIAGNOSIS)
    stage = stage.fillna(columns.read_stage(table, "DXCHANGE", columns.DXCHANGE))
    stage = stage.fillna(columns.read_stage(table, "DXCURREN", columns.DIAGNOSIS))
    notes.tally("Rows of DXSUM without a diagnosis", stage.isna().sum())
    return pd.DataFrame({"diagnosis": stage})


def _adas(table: Table, notes: Notes) -> pd.DataFrame:
    names = {
        "ADAS11": table.first_of("TOTSCORE", "TOTAL11"),
        "ADAS13": table.first_of("TOTAL13", "TOTALMOD"),
    }
    table.require(*names.values())
    return pd.DataFrame({n: read_measure(table, n, notes, column) for n, column in names.items()})


def _ravlt(table: Table, notes: Notes) -> pd.DataFrame:
    table.require(*RAVLT_ITEMS)
    items = pd.DataFrame({name: read_measure(table, name, notes) for name in RAVLT_ITEMS})
    return columns.ravlt_scores(items)


_READERS: dict[str, Callable[[Table, Notes], pd.DataFrame]] = {
    "REGISTRY": _registry,
    "DXSUM": _diagnoses,
    **dict.fromkeys(("ADAS", "ADAS_ADNIGO23", "ADASSCORES"), _adas),
    "NEUROBAT": _ravlt,
    "UCBERKELEYFDG": imaging.read_fdg,
}
