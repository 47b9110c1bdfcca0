"""A simulated study: its ADNIMERGE table and the scans that it took."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.datasets.adni.columns import MRI, SCALES, STATIC, ravlt_scores
from bench.datasets.adni.ids import PHASES, entry_phase
from bench.datasets.assemble import MARKER
from bench.datasets.limits import MAX_SIMULATED_PATIENTS
from bench.datasets.simulation import course, measures
from bench.datasets.simulation.schedule import Design, plan_visits
from bench.datasets.simulation.sites import MAX_SITES, site_effects
from protocols.errors import InputError

KINDS = {
    "staging": Design(
        patients=1600,
        stages=(0.37, 0.46, 0.17),
        follow_up={12: 0.1, 24: 0.28, 36: 0.14, 48: 0.18, 72: 0.15, 96: 0.15},
        dropout=0.122,
        missed=0.1,
        mri=(0.75, 0.42),
        pet=(0.6, 0.22),
        never_scanned=0.05,
    ),
    "conversion": Design(
        patients=650,
        stages=(0, 1, 0),
        follow_up={36: 0.4, 48: 0.35, 72: 0.25},
        dropout=0.05,
        missed=0.02,
        mri=(0.97, 0.7),
        pet=(1, 0.98),
        never_scanned=0,
    ),
}
SIGNALS = ("all", "none", "mri", "pet")
PHASE_STARTS = pd.Series(["2005-09", "2009-10", "2011-03", "2016-09", "2023-01"], PHASES, "M8[s]")
_MERGED = (
    *("RID", "COLPROT", "ORIGPROT", "PTID", "SITE", "VISCODE", "EXAMDATE", "DX_bl", *STATIC),
    *("FDG", *SCALES, *MRI, "DX", "EXAMDATE_bl", "Years_bl", "Month_bl", "M", MARKER),
)
# Scans change before symptoms do, and metabolism before structure.
_YEARS_AHEAD = {"mri": 1.5, "pet": 2.0}


@dataclass(frozen=True)
class Simulation:
    """`records` has one row a visit: ADNIMERGE's columns, and those that only raw tables hold.

    `scans` has one row a scan: patient, visit_code, scheduled, date, modality, age and severity.
    """

    records: pd.DataFrame
    scans: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        return self.records[[*_MERGED, *self.biomarkers]]

    @property
    def biomarkers(self) -> list[str]:
        return [name for name in measures.BIOMARKERS if name in self.records]


def simulate(
    kind: str = "staging",
    patients: int | None = None,
    seed: int = 0,
    signal: str = "all",
    noise: float = 1.0,
    biomarkers: bool = False,
    sites: int = 1,
) -> Simulation:
    """`patients` counts the people in the table, before a protocol leaves some out.

    `signal` names the inputs that predict the diagnoses, and `noise` scales measurement noise.
    `biomarkers` adds `measures.BIOMARKERS`, and changes nothing else. Several `sites` differ
    in their patients, raters and scanners.
    """
    _check(kind, patients, seed, signal, noise, sites)
    design, rng = KINDS[kind], np.random.default_rng(seed)
    people = course.enrol(patients or design.patients, design.stages, rng)
    visits = plan_visits(people.join(_identities(people, rng)), design, signal == "all", rng)

    shown = {name: course.impairment(visits, ahead) for name, ahead in _YEARS_AHEAD.items()}
    if signal == "all":
        stage = course.diagnose(visits, rng)
    else:
        staging = kind == "staging"
        final = rng.choice(3, len(people), p=(0.35, 0.35, 0.3) if staging else (0, 0.65, 0.35))
        converts = rng.random(len(people)) < (0.5 if staging else 1)
        stage = course.unrelated_diagnoses(visits, final, converts)
        if signal in shown:
            shown[signal] = final[visits["person"]] + 0.5 + 0.1 * visits["years"].to_numpy()

    # The options have generators of their own, so that the draws above and below stay the same.
    tested = course.impairment(visits)
    if sites > 1:
        site, offsets = site_effects(visits, stage, sites, np.random.default_rng([seed, 1]))
        visits = visits.assign(SITE=site, PTID=site.astype(str) + visits["PTID"].str[3:])
        tested = tested + offsets["tests"]
        shown = {name: level + offsets[name] for name, level in shown.items()}

    error = measures.MeasurementNoise(visits, noise, rng)
    tests = measures.cognitive_tests(visits, tested, error)
    severities = {name: measures.severity(visits, level, error) for name, level in shown.items()}
    volumes = measures.freesurfer(visits, severities["mri"], error)
    records = pd.concat(
        [_adnimerge_columns(visits, stage), tests, ravlt_scores(tests), volumes], axis=1
    )
    records["FDG"] = measures.fdg(visits, severities["pet"], error)
    if biomarkers:
        error = measures.MeasurementNoise(visits, noise, np.random.default_rng([seed, 2]))
        records = records.join(measures.csf(visits, course.impairment(visits, 3), error))
    return Simulation(records, _scans(records, severities))


def _check(
    kind: str, patients: int | None, seed: int, signal: str, noise: float, sites: int
) -> None:
    for option, value, choices in (("kind", kind, KINDS), ("signal", signal, SIGNALS)):
        if value not in choices:
            raise InputError(f"Unknown --{option} {value!r}. Choose one of {', '.join(choices)}.")
    if patients is not None and not 1 <= patients <= MAX_SIMULATED_PATIENTS:
        raise InputError(f"--patients must be from 1 to {MAX_SIMULATED_PATIENTS:,}.")
    if not 0 <= noise <= 5:
        raise InputError("--noise must be from 0 to 5; 1 is realistic.")
    if not 1 <= sites <= MAX_SITES:
        raise InputError(f"--sites must be from 1 to {MAX_SITES}.")
    if seed < 0:
        raise InputError("--seed must be 0 or more.")


def _identities(people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    count = len(people)
    rid = pd.Series(np.sort(rng.choice(max(9999, count), count, replace=False)) + 1)
    phase = rid.map(entry_phase)
    baseline = phase.map(PHASE_STARTS) + pd.to_timedelta(rng.integers(60, 480, count), "D")
    screened = baseline - pd.to_timedelta(rng.integers(7, 29, count), "D")
    born = (screened - pd.to_timedelta(people["age"] * 365.25, "D")).dt.to_period("M").dt.start_time
    columns = {
        "RID": rid,
        # ADNI has no site 999.
        "PTID": rid.map("999_S_{:04}".format),
        "SITE": 999,
        "ORIGPROT": phase,
        "EXAMDATE_bl": baseline,
        "screened": screened,
        "born": born,
        "AGE": ((screened - born).dt.days / 365.25).round(1),
        "genotyped": rng.random(count) >= 0.04,
    }
    return pd.DataFrame(columns)


def _adnimerge_columns(visits: pd.DataFrame, stage: pd.Series) -> pd.DataFrame:
    month = visits["scheduled"]
    date = visits["EXAMDATE_bl"] + pd.to_timedelta(visits["days"], "D")
    group = stage.groupby(visits["person"]).transform("first")
    return visits.assign(
        COLPROT=PHASE_STARTS.index[PHASE_STARTS.searchsorted(date, "right") - 1],
        VISCODE=month.map("m{:02}".format).mask(month == 0, "bl"),
        EXAMDATE=date,
        DX=stage.map(dict(enumerate(("CN", "MCI", "Dementia")))).where(visits["diagnosed"]),
        DX_bl=group.map(dict(enumerate(("CN", "LMCI", "AD")))),
        APOE4=visits["APOE4"].where(visits["genotyped"]),
        Years_bl=visits["years"].round(6),
        Month_bl=(visits["days"] / 30.5).round(5),
        M=month,
        **{MARKER: "yes"},
    )


def _scans(records: pd.DataFrame, severities: dict[str, np.ndarray]) -> pd.DataFrame:
    frames = []
    for modality, severity in severities.items():
        # The first MRI is part of screening.
        at_screening = (records["M"] == 0) & (modality == "mri")
        date = records["EXAMDATE"].mask(at_screening, records["screened"])
        columns = {
            "patient": records["RID"].astype(str),
            "visit_code": records["VISCODE"],
            "scheduled": records["M"],
            "date": date,
            "modality": modality,
            "age": (date - records["born"]).dt.days / 365.25,
            "severity": severity,
        }
        frames.append(pd.DataFrame(columns)[records[modality]])
    return pd.concat(frames, ignore_index=True)
