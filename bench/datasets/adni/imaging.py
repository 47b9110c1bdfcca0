"""ADNIMERGE's imaging measures, from the FreeSurfer and FDG tables."""

import numpy as np
import pandas as pd

from bench.datasets.adni.codes import SCAN, found_in
from bench.datasets.adni.columns import MRI, read_measure
from bench.datasets.join import WINDOW_DAYS, past_a_diagnosis
from bench.datasets.notes import Notes
from bench.datasets.tables.table import TextTable, plain

_SUBCORTICAL = (11, 12, 16, 17, 18, 29, 42, 53, 61, 65, 70, 71, 75, 76, 77, 88, 101, 112, 120, 124)
REGIONS = {
    "Ventricles": ("ST30SV", "ST37SV", "ST89SV", "ST96SV"),
    "Hippocampus": ("ST29SV", "ST88SV"),
    "WholeBrain": tuple(f"ST{n}SV" for n in (*_SUBCORTICAL, 128, 147, 148, 150, 151)),
    "Entorhinal": ("ST24CV", "ST83CV"),
    "Fusiform": ("ST26CV", "ST85CV"),
    "MidTemp": ("ST40CV", "ST99CV"),
    "ICV": ("ST10CV",),
}
_WHOLE_BRAIN_IN_VERSION_4 = tuple(f"ST{n}SV" for n in (*_SUBCORTICAL, 128, 19, 78, 20, 79))
_CHECKS = ("OVERALLQC", "TEMPQC", "VENTQC", "LHIPQC", "RHIPQC", "HIPPOQC")
COLUMNS = (
    *(part for parts in REGIONS.values() for part in parts),
    *_WHOLE_BRAIN_IN_VERSION_4,
    *_CHECKS,
    *("IMAGEUID", "IMAGETYPE", "ROINAME", "MEAN"),
)
FDG_REGIONS = ("MetaROI", "Top50PonsVermis")
_VISIT = ("patient", "visit", "scheduled", "rank", "date", "source_row")


def read_freesurfer(table: TextTable, name: str, notes: Notes) -> pd.DataFrame:
    """Left plus right volumes, blank where quality control failed."""
    regions = REGIONS | ({"WholeBrain": _WHOLE_BRAIN_IN_VERSION_4} if name == "UCSFFSX" else {})
    table.require(*regions["Hippocampus"], *regions["ICV"])
    volumes = pd.DataFrame()
    for region, parts in regions.items():
        if not all(map(table.has, parts)):
            notes.say(f"{name} lacks columns that {region} is summed from")
        values = [read_measure(table, region, notes, part) for part in parts]
        volumes[region] = pd.concat(values, axis=1).sum(axis=1, skipna=False)

    verdicts = pd.DataFrame({check: table.convert(check, plain) for check in _CHECKS})
    # A region without a verdict of its own takes that of the enclosing region.
    overall, own = verdicts["OVERALLQC"], verdicts[["LHIPQC", "RHIPQC", "HIPPOQC"]]
    temporal = verdicts["TEMPQC"].mask(pd.isna, overall)
    by_region = dict.fromkeys(("Entorhinal", "Fusiform", "MidTemp"), temporal)
    by_region |= {"Ventricles": verdicts["VENTQC"].mask(pd.isna, overall), "WholeBrain": overall}
    failed = pd.DataFrame(by_region).eq("fail").apply(lambda c: c | (overall == "hippocampus only"))
    hippocampus = own.eq("fail").any(axis=1) | (own.isna().all(axis=1) & (temporal == "fail"))
    failed = failed.assign(Hippocampus=hippocampus, ICV=False)
    notes.tally("MRI scans with regions that failed QC, read as blank", failed.any(axis=1).sum())
    return volumes.mask(failed).assign(
        accelerated=(table.convert("IMAGETYPE", plain) == "accelerated t1").astype(float),
        image=table.convert("IMAGEUID", lambda cell: table.style.parse(cell.lstrip("Ii")), float),
    )


def read_fdg(table: TextTable, notes: Notes) -> pd.DataFrame:
    table.require("ROINAME", "MEAN")
    older = table.convert("ROINAME", plain).isin(("angular", "cingulumpost", "temporal"))
    problem = "as in the older table of five regions. Download UCBERKELEYFDG_8mm in its place"
    table.refuse(older, "ROINAME", problem)
    region = table.words("ROINAME", {name: name for name in FDG_REGIONS})
    mean = read_measure(table, "MEAN", notes)
    return pd.DataFrame({name: mean.where(region == name) for name in FDG_REGIONS})


def match_by_date(scans: pd.DataFrame, seen: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Move each scan whose code gives no visit, or too early a one, to the nearest visit."""
    stranger = ~scans["patient"].isin(seen["patient"])
    notes.tally("Rows of imaging tables without a clinical record, left out", stranger.sum())
    scans, keys = scans[~stranger], ["patient", "visit"]
    known = found_in(scans, seen, keys)
    loose = (scans["scheduled"].isna() & ~known) | _overtaken(scans, seen)
    moved = pd.merge_asof(
        scans[loose].drop(columns=["visit", "scheduled"]).dropna(subset="date").sort_values("date"),
        seen[[*keys, "scheduled", "date"]].dropna(subset="date").sort_values(["date", "visit"]),
        on="date",
        by="patient",
        direction="nearest",
        tolerance=pd.Timedelta(days=WINDOW_DAYS),
    ).dropna(subset="visit")
    notes.tally("Rows of imaging tables matched to a visit by date", len(moved))
    notes.tally(
        f"Rows of imaging tables with no visit within {WINDOW_DAYS} days, left out",
        loose.sum() - len(moved),
    )
    # A scan's date must not become that of the clinical visit.
    return pd.concat([scans[~loose], moved], ignore_index=True).assign(rank=SCAN)


def _overtaken(scans: pd.DataFrame, seen: pd.DataFrame) -> np.ndarray:
    """Mask scans taken on or after a later visit's diagnosis, which would leak it."""
    held = seen.groupby(["patient", "visit"])["date"].max().rename("held")
    matches = scans.join(held, on=["patient", "visit"]).rename(columns={"date": "taken"})
    return past_a_diagnosis(
        matches, seen.dropna(subset="diagnosis").rename(columns={"date": "held"})
    )


def best_mri(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Prefer the most regions, then the best table, an unaccelerated scan, the latest image."""
    order = ["blanks", "table", "accelerated", "image", *MRI]
    scans = rows.dropna(subset=MRI, how="all").reindex(columns=[*_VISIT, *order])
    scans["blanks"] = scans[list(MRI)].isna().sum(axis=1)
    scans = scans.sort_values(order, ascending=[name != "image" for name in order])
    return _one_a_visit(scans, "MRI", notes)[[*_VISIT, *MRI]]


def best_fdg(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """The meta-ROI over the pons and vermis. Of a visit's scans, the earliest."""
    keys = ["patient", "visit", "date"]
    visit = rows.dropna(subset=FDG_REGIONS, how="all").groupby(keys, dropna=False)
    first = visit[[name for name in _VISIT if name not in keys]].first()
    scans = pd.concat([first, visit[list(FDG_REGIONS)].mean()], axis=1).reset_index()
    region, reference = map(scans.pop, FDG_REGIONS)
    scans["FDG"] = (region / reference.where(reference > 0)).round(6)
    notes.tally("FDG scans that lack one of their two regions, left out", scans["FDG"].isna().sum())
    return _one_a_visit(scans.dropna(subset="FDG"), "FDG", notes)


def _one_a_visit(scans: pd.DataFrame, what: str, notes: Notes) -> pd.DataFrame:
    spare = scans.duplicated(["patient", "visit"])
    notes.tally(f"Further {what} scans of a visit, left out", spare.sum())
    return scans[~spare]
