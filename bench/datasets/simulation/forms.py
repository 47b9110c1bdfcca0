"""One simulation as ADNIMERGE, as raw tables and as BIDS: the text of each file, by name."""

from functools import partial

import numpy as np
import pandas as pd

from bench.datasets.adni import clinica
from bench.datasets.adni.columns import CATEGORIES, RAVLT_ITEMS
from bench.datasets.adni.imaging import REGIONS
from bench.datasets.assemble import MARKER
from bench.datasets.simulation.cohort import Simulation

_STAMP = "05Mar2026"
# Each phase's codes for screening, baseline, a rollover's first visit and the visit of year n.
_CODES = {
    "ADNI2": ("v01", "v03", "v06", lambda year: f"v{year}1"),
    "ADNI3": ("sc", "bl", "init", lambda year: f"y{year}"),
    "ADNI4": ("4_sc", "4_bl", "4_init", lambda year: f"4_m{12 * year}"),
}


_text = partial(pd.DataFrame.to_csv, index=False, float_format="%.10g", lineterminator="\n")
_tsv = partial(_text, sep="\t", na_rep="n/a")


def as_adnimerge(simulation: Simulation) -> dict[str, str]:
    return {"": _text(simulation.table)}


def as_bids(simulation: Simulation) -> dict[str, str]:
    records = simulation.records
    subjects = "sub-ADNI" + records["PTID"].str.replace("_", "")
    person = {name: column for name, column in clinica.PERSON.items() if name != "PTRACCAT"}
    participants = records[[*person, MARKER]].rename(columns=person)
    participants = participants.assign(sex=records["PTGENDER"].str[0])
    participants.insert(0, "participant_id", subjects)
    sessions = records[[*clinica.SESSION, *simulation.biomarkers]]
    sessions = sessions.rename(columns=clinica.SESSION | clinica.FURTHER)
    sessions.insert(0, "diagnosis", records["DX"].replace("Dementia", "AD"))
    sessions.insert(0, "examination_date", records["EXAMDATE"])
    sessions.insert(0, "session_id", records["M"].map("ses-M{:03}".format))
    header, *lines = _tsv(sessions).splitlines(keepends=True)
    files = {
        "participants.tsv": _tsv(participants[records["M"] == 0]),
        "dataset_description.json": '{"Name": "Simulated ADNI", "BIDSVersion": "1.7.0"}\n',
    }
    for subject, line in zip(subjects, lines, strict=True):
        name = f"{subject}/{subject}_sessions.tsv"
        files[name] = files.get(name, header) + line
    return files


def as_raw_tables(simulation: Simulation) -> dict[str, str]:
    visits = simulation.records.assign(PHASE=simulation.records["COLPROT"])
    visits = visits.assign(VISCODE2=visits["VISCODE"], VISCODE=_phase_codes(visits))
    screening = visits[visits["M"] == 0]
    screening = screening.assign(
        VISCODE2="sc",
        VISCODE=[_CODES.get(phase, ["sc"])[0] for phase in screening["PHASE"]],
        EXAMDATE=screening["screened"],
    )
    everything = pd.concat([screening, visits], ignore_index=True)
    clinic, genotyped = visits[visits["clinic"]], screening.dropna(subset="APOE4")
    diagnosed = everything.dropna(subset="DX")
    scanned = everything[everything["mri"] & (everything["VISCODE2"] != "bl")]
    pet = visits[visits["pet"]]
    codes = {
        name: screening[name].map({label: words[0] for label, words in categories.items()})
        for name, categories in CATEGORIES.items()
    }
    tables = {
        "REGISTRY": _table(everything, "EXAMDATE"),
        "DXSUM": _table(
            diagnosed, "EXAMDATE", DIAGNOSIS=diagnosed["DX"].map({"CN": 1, "MCI": 2, "Dementia": 3})
        ),
        "ADAS": _table(clinic, TOTSCORE=clinic["ADAS11"], TOTAL13=clinic["ADAS13"].fillna(-4)),
        "NEUROBAT": _table(clinic, **{item: clinic[item].fillna(-1) for item in RAVLT_ITEMS}),
        "PTDEMOG": _table(
            screening,
            PTDOB=screening["born"].dt.strftime("%m/%Y"),
            PTEDUCAT=screening["PTEDUCAT"],
            **codes,
        ),
        "APOERES": _table(
            genotyped, GENOTYPE=genotyped["APOE4"].map({0: "3/3", 1: "3/4", 2: "4/4"})
        ).drop(columns=["VISDATE", "VISCODE2"]),
        "UCSFFSX7": _table(scanned, "EXAMDATE", **_freesurfer_parts(scanned)),
        "UCBERKELEYFDG_8mm": pd.concat(
            _table(pet, "EXAMDATE", ROINAME=region, MEAN=mean).drop(columns=["PTID", "VISCODE"])
            for region, mean in (("MetaROI", 1.25 * pet["FDG"]), ("Top50PonsVermis", 1.25))
        ),
    }
    if names := simulation.biomarkers:
        drawn = visits.dropna(subset=names)
        tables["UPENNBIOMK_ROCHE_ELECSYS"] = _table(drawn, "EXAMDATE", **drawn[names]).drop(
            columns="VISCODE"
        )
    return {f"{name}_{_STAMP}.csv": _text(table) for name, table in tables.items()}


def _table(rows: pd.DataFrame, date: str = "VISDATE", **values: object) -> pd.DataFrame:
    table = rows[["PHASE", "PTID", "RID", "VISCODE", "VISCODE2"]]
    table = table.assign(**{date: rows["EXAMDATE"], **values, MARKER: rows[MARKER]})
    return table.sort_values(["RID", date])


def _phase_codes(visits: pd.DataFrame) -> list[str]:
    """Codes that restart in each phase. Visits between the yearly ones keep their month's code."""

    def code(phase: str, month: int, since: int, plain: str) -> str:
        if phase not in _CODES or since % 12:
            return plain
        _, baseline, rollover, yearly = _CODES[phase]
        return yearly(since // 12) if since else rollover if month else baseline

    since = visits["M"] - visits.groupby(["RID", "PHASE"])["M"].transform("min")
    return list(map(code, visits["PHASE"], visits["M"], since, visits["VISCODE"]))


def _freesurfer_parts(scans: pd.DataFrame) -> dict[str, object]:
    """Whole numbers that add up to each region. The whole brain includes the hippocampi."""
    parts: dict[str, pd.Series] = {}
    for region, names in REGIONS.items():
        rest = scans[region].fillna(1000) - sum(parts[name] for name in names if name in parts)
        new = [name for name in names if name not in parts]
        parts |= {name: (rest + i) // len(new) for i, name in enumerate(new)}
    passed = scans["Entorhinal"].notna()
    return {
        "IMAGEUID": np.arange(len(scans)) + 100_000,
        "OVERALLQC": np.where(passed, "Pass", "Partial"),
        "TEMPQC": np.where(passed, "Pass", "Fail"),
        "HIPPOQC": "Pass",
        **parts,
    }
