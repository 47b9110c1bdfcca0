"""Which scan belongs to which visit."""

import numpy as np
import pandas as pd

from bench.datasets.adni.codes import month_of
from bench.datasets.adni.ids import entry_phase, rid_of
from bench.datasets.dataset import Dataset
from bench.datasets.join import WINDOW_DAYS, past_a_diagnosis
from bench.datasets.notes import Notes
from protocols.cohort import UNDIAGNOSED

# A screening scan can precede baseline by months. A late scan gets no such allowance, because it
# would leak later information.
EARLY_DAYS = 180


def match_scans(study: Dataset, scans: pd.DataFrame) -> tuple[np.ndarray, Notes]:
    """Each visit's position in `scans` (of one modality) or -1, and notes on the scans left out.

    A scan goes to the visit that its code names, unless their dates contradict it, and otherwise
    to the nearest visit in the window. A visit keeps a scan matched by code before one matched by
    date, then the nearest in time, then the earlier. A scan is never matched to a visit before
    the last diagnosis made by the day of the scan.
    """
    patients = study.cohort.patients
    rids = [_rid(str(name), study.cohort.source.kind) for name in scans["patient"]]
    scans = scans[["date"]].assign(
        scan=np.arange(len(scans)),
        owner=_owners(patients.ids, scans["patient"], rids),
        month=[*map(scheduled_month, scans["visit_code"], rids)],
    )
    visits = study.visits[["date"]].assign(
        visit=np.arange(len(patients.owner)),
        owner=patients.owner,
        scheduled=study.cohort.scheduled,
        diagnosed=study.cohort.diagnoses != UNDIAGNOSED,
    )
    pairs = scans.merge(visits, on="owner")
    taken, held = (pairs[column].astype("datetime64[s]") for column in ("date_x", "date_y"))
    late = (taken - held).dt.days
    # A scan taken after a later visit's diagnosis would leak the outcome into a forecast.
    overtaken = past_a_diagnosis(
        pd.DataFrame({"patient": pairs["owner"], "taken": taken, "held": held}),
        pd.DataFrame({"patient": visits["owner"], "held": visits["date"]})[visits["diagnosed"]],
    )
    same_code = pairs["month"] == pairs["scheduled"]
    contradicted = same_code & ((late > WINDOW_DAYS) | (late < -EARLY_DAYS) | overtaken)
    by_code = same_code & ~contradicted
    # A scan coded month 3 is not matched to baseline by date, even if the table has no month 3.
    distrusted = pairs["scan"].isin(pairs["scan"][contradicted])
    other_code = (pairs["month"] > pairs["scheduled"]) & ~distrusted
    by_date = (late.abs() <= WINDOW_DAYS) & ~other_code & ~overtaken

    ranked = pairs.assign(by_date=~by_code, gap=late.abs(), late=late)[by_code | by_date]
    placed = ranked.sort_values(["by_date", "gap", "late", "scan"]).drop_duplicates("scan")
    kept = placed.drop_duplicates("visit")
    rows = np.full(len(visits), -1)
    rows[kept["visit"]] = kept["scan"]

    known, notes = int((scans["owner"] >= 0).sum()), Notes()
    unmatched = f"match no visit by code, or by date within {WINDOW_DAYS} days"
    notes.tally("scans of people outside the cohort, left out", len(scans) - known)
    notes.tally(f"scans that {unmatched}, left out", known - len(placed))
    notes.tally("scans whose visit has a better match, left out", len(placed) - len(kept))
    return rows, notes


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
    return [
        position.get(
            name, position.get(name.removeprefix("sub-"), position.get(str(rid or ""), -1))
        )
        for name, rid in zip(map(str, names.fillna("")), rids, strict=True)
    ]
