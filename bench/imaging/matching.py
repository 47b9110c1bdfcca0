"""Which scan belongs to which visit."""

from collections import Counter

import numpy as np
import pandas as pd

from bench.datasets.study import Study
from bench.imaging.identity import PTID, scheduled_month

WINDOW_DAYS = 90
# A screening scan can precede baseline by months. A late scan gets no such allowance, because it
# would show a model the future.
EARLY_DAYS = 180

STRANGER = "are of people outside the cohort"
NO_VISIT = f"match no visit by code, or by date within {WINDOW_DAYS} days"
SPARE = "lost their visit to a scan that matches it better"


def match_scans(study: Study, scans: pd.DataFrame) -> tuple[np.ndarray, Counter[str]]:
    """Each visit's position in `scans` (of one modality) or -1, and why the others are left out.

    A scan goes to the visit that its code names, unless their dates contradict it, and otherwise
    to the nearest visit in the window. A visit keeps a scan matched by code before one matched by
    date, then the nearest in time, then the earlier.
    """
    patients = study.cohort.patients
    scans = pd.DataFrame(
        {
            "scan": np.arange(len(scans)),
            "owner": _owners(study, scans["patient"]),
            "month": [scheduled_month(code) for code in scans["visit_code"]],
            "taken": scans["date"].to_numpy("datetime64[s]"),
        }
    )
    visits = pd.DataFrame(
        {
            "visit": np.arange(len(patients.owner)),
            "owner": patients.owner,
            "scheduled": study.cohort.scheduled,
            "held": study.visits["date"].to_numpy("datetime64[s]"),
        }
    )
    pairs = scans.merge(visits, on="owner")
    late = (pairs["taken"] - pairs["held"]).dt.days
    same_code = pairs["month"] == pairs["scheduled"]
    contradicted = same_code & ((late > WINDOW_DAYS) | (late < -EARLY_DAYS))
    by_code = same_code & ~contradicted
    # A month 3 scan is no baseline scan, even where the table has no month 3.
    distrusted = pairs["scan"].isin(pairs["scan"][contradicted])
    other_code = (pairs["month"] > pairs["scheduled"]) & ~distrusted
    by_date = (late.abs() <= WINDOW_DAYS) & ~other_code

    ranked = pairs.assign(by_date=~by_code, gap=late.abs(), late=late)[by_code | by_date]
    placed = ranked.sort_values(["by_date", "gap", "late", "scan"]).drop_duplicates("scan")
    kept = placed.drop_duplicates("visit")
    rows = np.full(len(visits), -1)
    rows[kept["visit"]] = kept["scan"]

    known = int((scans["owner"] >= 0).sum())
    left_out = {
        STRANGER: len(scans) - known,
        NO_VISIT: known - len(placed),
        SPARE: len(placed) - len(kept),
    }
    return rows, +Counter(left_out)


def _owners(study: Study, names: pd.Series) -> list[int]:
    """Positions among the cohort's patients, or -1. A PTID also stands for its RID."""
    position = {str(name): i for i, name in enumerate(study.cohort.patients.ids)}

    def find(name: str) -> int:
        spellings = [name, name.removeprefix("sub-")]
        if (ptid := PTID.search(name)) and study.cohort.source.kind in ("adni", "table"):
            spellings.append(str(int(ptid[2])))
        return next((position[s] for s in spellings if s in position), -1)

    return [find(str(name)) for name in names]
