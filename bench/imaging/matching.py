"""Which scan belongs to which visit."""

from collections import Counter

import numpy as np
import pandas as pd

from bench.datasets.adni.codes import month_of
from bench.datasets.adni.ids import entry_phase, rid_of
from bench.datasets.dataset import Dataset
from protocols.cohort import UNDIAGNOSED

WINDOW_DAYS = 90
# A screening scan can precede baseline by months. A late scan gets no such allowance, because it
# would show a model the future.
EARLY_DAYS = 180

STRANGER = "of people outside the cohort"
NO_VISIT = f"that match no visit by code, or by date within {WINDOW_DAYS} days"
SPARE = "whose visit has a better match"


def match_scans(study: Dataset, scans: pd.DataFrame) -> tuple[np.ndarray, Counter[str]]:
    """Each visit's position in `scans` (of one modality) or -1, and why the others are left out.

    A scan goes to the visit that its code names, unless their dates contradict it, and otherwise
    to the nearest visit in the window. A visit keeps a scan matched by code before one matched by
    date, then the nearest in time, then the earlier. No scan goes back past a diagnosis.
    """
    patients = study.cohort.patients
    rids = [_rid(str(name), study.cohort.source.kind) for name in scans["patient"]]
    scans = pd.DataFrame(
        {
            "scan": np.arange(len(scans)),
            "owner": _owners(patients.ids, scans["patient"], rids),
            "month": [*map(scheduled_month, scans["visit_code"], rids)],
            "taken": scans["date"].to_numpy("datetime64[s]"),
        }
    )
    visits = pd.DataFrame(
        {
            "visit": np.arange(len(patients.owner)),
            "owner": patients.owner,
            "scheduled": study.cohort.scheduled,
            "held": study.visits["date"].to_numpy("datetime64[s]"),
            "diagnosed": study.cohort.diagnoses != UNDIAGNOSED,
        }
    )
    pairs = scans.merge(visits, on="owner")
    late = (pairs["taken"] - pairs["held"]).dt.days
    # Such a scan could show a forecast the dementia that it is to predict.
    diagnosed = pairs["held"].where(pairs["diagnosed"] & (late >= 0))
    overtaken = pairs["held"] < diagnosed.groupby(pairs["scan"]).transform("max")
    same_code = pairs["month"] == pairs["scheduled"]
    contradicted = same_code & ((late > WINDOW_DAYS) | (late < -EARLY_DAYS) | overtaken)
    by_code = same_code & ~contradicted
    # A month 3 scan is no baseline scan, even where the table has no month 3.
    distrusted = pairs["scan"].isin(pairs["scan"][contradicted])
    other_code = (pairs["month"] > pairs["scheduled"]) & ~distrusted
    by_date = (late.abs() <= WINDOW_DAYS) & ~other_code & ~overtaken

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


def scheduled_month(code: object, rid: int | None) -> float:
    """The month that a code names, or NaN. Most of ADNI's depend on when the patient entered."""
    return float(month_of(str(code).lower(), entry_phase(rid) if rid else ""))


def is_three_tesla(tesla: float) -> bool:
    """Some 3 T scanners report their true field of 2.89 T."""
    return 2.8 <= tesla <= 3.2


def _rid(name: str, kind: str) -> int | None:
    if kind == "adni" and name.isdecimal():
        return int(name)
    return rid_of(name) if kind in ("adni", "table") else None


def _owners(ids: np.ndarray, names: pd.Series, rids: list[int | None]) -> list[int]:
    """Positions among the cohort's patients, or -1."""
    position = {str(name): i for i, name in enumerate(ids)}
    spellings = [
        (name, name.removeprefix("sub-"), str(rid or ""))
        for name, rid in zip(map(str, names.fillna("")), rids, strict=True)
    ]
    return [next((position[s] for s in each if s in position), -1) for each in spellings]
