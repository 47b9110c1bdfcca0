"""ADNI's tables as Clinica writes them into a BIDS folder."""

import re
from pathlib import Path

import pandas as pd

from bench.datasets.adni.codes import read_codes
from bench.datasets.adni.columns import RAVLT_ITEMS, ravlt_scores, read_measure, read_stage
from bench.datasets.adni.deaths import with_deaths
from bench.datasets.adni.download import Download
from bench.datasets.adni.ids import read_patients, read_site
from bench.datasets.adni.named import FurtherColumns
from bench.datasets.adni.timeline import one_table_timeline
from bench.datasets.assemble import MARKER, SITE, assemble, merge_repeats, source_of
from bench.datasets.dataset import Dataset
from bench.datasets.named import Named
from bench.datasets.notes import Notes
from bench.datasets.tables.bids import load_sessions
from bench.datasets.tables.load import load_table
from bench.datasets.tables.table import TextTable, plain
from protocols.errors import InputError

PERSON = {
    "AGE": "age_bl",
    "PTEDUCAT": "education_level",
    "PTGENDER": "sex",
    "PTETHCAT": "ethnic_cat",
    "PTRACCAT": "race",
    "PTMARRY": "marital_status",
    "APOE4": "apoe4",
}
SESSION = {
    "ADAS11": "adas11",
    "ADAS13": "adas13",
    "RAVLT_immediate": "ravlt_immediate",
    **{item: f"neurobat_{item.lower()}" for item in RAVLT_ITEMS},
    "Ventricles": "adni_ventricles_vol",
    "Hippocampus": "adni_hippocampus_vol",
    "WholeBrain": "adni_brain_vol",
    "Entorhinal": "adni_entorhinal_vol",
    "Fusiform": "adni_fusiform_vol",
    "MidTemp": "adni_midtemp_vol",
    "ICV": "adni_icv",
    "FDG": "adni_fdg",
}
# Clinica's names for further columns.
FURTHER = {
    "CDRSB": "cdr_sb",
    "CDGLOBAL": "cdr_global",
    "LDELTOTAL": "logmem_delay",
    "LIMMTOTAL": "logmem_imm",
    **{name: f"adni_{name.lower()}" for name in ("ABETA", "TAU", "PTAU", "AV45", "PIB")},
}
_SESSION_COLUMNS = ("session_id", "examination_date", "diagnosis", *SESSION.values())


def find_bids(folder: Path) -> Path | None:
    """The folder itself, the BIDS folder in it or, if it is a CAPS folder, the one beside it."""
    if (folder / "participants.tsv").is_file():
        return folder
    is_caps = any(folder.glob("subjects/sub-*"))
    around = folder.resolve().parent if is_caps else folder
    found = [path.parent for path in sorted(around.glob("[!.]*/participants.tsv"))]
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} are both BIDS folders. Name one of them.")
    if is_caps and not found:
        raise InputError(f"{folder} is a CAPS folder, with no diagnoses. Name its BIDS folder.")
    return next(iter(found), None)


def read_clinica(bids: Path, need_diagnoses: bool, named: Named) -> Dataset:
    notes = Notes()
    further = FurtherColumns.of(named, bids / "sourcedata", PERSON | SESSION | FURTHER)
    names = ("participant_id", *PERSON.values(), MARKER, *further.columns)
    columns = (*_SESSION_COLUMNS, *further.columns)
    participants = load_table(bids / "participants.tsv", names)
    persons = _persons(participants, further, notes)
    required = ["session_id", "examination_date", *(["diagnosis"] if need_diagnoses else [])]
    sessions = load_sessions(bids, columns, required)
    rows = _sessions(sessions, notes).join(further.read(sessions, notes))
    notes.tally(
        "Participants without sessions, left out", sum(~persons.index.isin(rows["patient"]))
    )
    unlisted = ~rows["patient"].drop_duplicates().isin(persons.index)
    notes.tally("Patients who are not in participants.tsv", unlisted.sum())
    visits = one_table_timeline(rows, notes).join(
        persons.drop(columns=rows.columns, errors="ignore"), on="patient"
    )
    visits = with_deaths(visits, Download(further.folder), notes)
    visits, layout = further.add(visits, [*participants.header, *sessions.header], notes)
    # Even t1-linear leaves the skull on, so no file here is fit for a model as it is.
    notes.say("Scans in BIDS and CAPS count only through bench preprocess and --images")
    ignored = [*participants.other_than(names), *sessions.other_than(columns)]
    source = source_of("ADNI in BIDS", "adni", participants)
    return assemble(visits, layout, source, bids, notes, ignored)


def _persons(table: TextTable, further: FurtherColumns, notes: Notes) -> pd.DataFrame:
    table.require("participant_id")
    foreign = table.convert("participant_id", lambda cell: plain(cell)[:8]) != "sub-adni"
    problem = 'so this is not Clinica\'s ADNI. Name its columns in a cohort.toml with table = "."'
    table.refuse(foreign, "participant_id", problem)
    table.require(*(column for column in PERSON.values() if column != "race"))
    values = {name: read_measure(table, name, notes, c) for name, c in PERSON.items()}
    values |= dict(further.read(table, notes).items())
    rows = read_patients(table, ptid="participant_id").assign(**values)
    return merge_repeats(rows, ["patient"], notes).set_index("patient")[list(values)]


def _sessions(table: TextTable, notes: Notes) -> pd.DataFrame:
    table.require("adas11", "adas13", "ravlt_immediate")
    table.refuse(table.text("session_id").isna(), "session_id", "but every row needs one")

    values = pd.DataFrame({n: read_measure(table, n, notes, c) for n, c in SESSION.items()})
    scores = ravlt_scores(values)
    scores["RAVLT_immediate"] = values.pop("RAVLT_immediate").fillna(scores["RAVLT_immediate"])
    rows = read_patients(table, ptid="participant_id").join(
        read_codes(table, "examination_date", notes)
    )
    rows = pd.concat([rows, values.drop(columns=list(RAVLT_ITEMS)), scores], axis=1)
    code, diagnosis = table.convert("session_id", _visit_code), read_stage(table, "diagnosis")
    return rows.assign(code=code, diagnosis=diagnosis, **{SITE: read_site(table, "participant_id")})


def _visit_code(session: str) -> str:
    """`ses-M006`, and `ses-M06` before Clinica 0.7.4, are m6."""
    label = plain(session).removeprefix("ses-")
    if not re.fullmatch(r"[a-z0-9]+", label):
        raise ValueError("which is not a session label. Write it as ses-M006")
    if month := re.fullmatch(r"m(\d+)", label):
        return f"m{int(month[1])}" if int(month[1]) else "bl"
    return label
