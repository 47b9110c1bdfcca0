"""ADNIMERGE's imaging measures, from the FreeSurfer and FDG tables."""

import pandas as pd

from bench.datasets.adni.columns import MRI, read_measure
from bench.datasets.notes import Notes
from bench.datasets.tables.table import Table, plain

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
_DAYS_TO_A_VISIT = 90


def read_freesurfer(table: Table, name: str, notes: Notes) -> pd.DataFrame:
    """Left plus right volumes, blank where quality control failed."""
    regions = REGIONS | ({"WholeBrain": _WHOLE_BRAIN_IN_VERSION_4} if name == "UCSFFSX" else {})
    table.require(*regions["Hippocampus"], *regions["ICV"])
    volumes = pd.DataFrame()
    for region, parts in regions.items():
        if not all(map(table.has, parts)):
            notes.append(f"{name} lacks columns that {region} is summed from")
        values = [read_measure(table, region, notes, part) for part in parts]
        volumes[region] = pd.concat(values, axis=1).sum(axis=1, skipna=False)

    verdicts = pd.DataFrame({check: table.convert(check, plain) for check in _CHECKS})
    fails = verdicts == "fail"
    own = ["LHIPQC", "RHIPQC", "HIPPOQC"]
    only_hippocampus = verdicts["OVERALLQC"] == "hippocampus only"
    failed = pd.DataFrame(
        dict.fromkeys(("Entorhinal", "Fusiform", "MidTemp"), fails["TEMPQC"] | only_hippocampus)
        | {
            "Ventricles": fails["VENTQC"] | only_hippocampus,
            "WholeBrain": fails["OVERALLQC"] | only_hippocampus,
            "Hippocampus": fails[own].any(axis=1)
            | (verdicts[own].isna().all(axis=1) & fails["TEMPQC"]),
            "ICV": False,
        }
    )
    notes.tally(
        f"Scans in {name} with regions that failed QC, read as blank", failed.any(axis=1).sum()
    )
    return volumes.mask(failed).assign(
        accelerated=table.convert("IMAGETYPE", plain) == "accelerated t1",
        image=table.convert("IMAGEUID", lambda cell: plain(cell).removeprefix("i").zfill(12)),
    )


def best_mri(scans: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Prefer the most regions, then the best table, an unaccelerated scan, the latest image."""
    scans = scans.assign(blanks=scans[list(MRI)].isna().sum(axis=1))
    order = ["blanks", "table", "accelerated", "image", *MRI]
    scans = scans.sort_values(order, ascending=[name != "image" for name in order])
    return _one_a_visit(scans, "MRI", notes)[
        ["patient", "visit", "scheduled", "rank", "date", "source_row", *MRI]
    ]


def read_fdg(table: Table, notes: Notes) -> pd.DataFrame:
    table.require("ROINAME", "MEAN")
    region = table.words("ROINAME", {"MetaROI": "meta", "Top50PonsVermis": "pons"})
    mean = read_measure(table, "MEAN", notes)
    return pd.DataFrame({name: mean.where(region == name) for name in ("meta", "pons")})


def best_fdg(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """The meta-ROI over the pons and vermis. Of a visit's scans, the earliest."""
    keys = ["patient", "visit", "date"]
    scans = rows.groupby(keys, as_index=False, dropna=False).agg(
        {
            "scheduled": "first",
            "rank": "first",
            "source_row": "first",
            "meta": "mean",
            "pons": "mean",
        }
    )
    scans["FDG"] = (scans.pop("meta") / scans.pop("pons").where(lambda pons: pons > 0)).round(6)
    notes.tally("FDG scans that lack one of their two regions, left out", scans["FDG"].isna().sum())
    return _one_a_visit(scans.dropna(subset="FDG"), "FDG", notes)


def _one_a_visit(scans: pd.DataFrame, what: str, notes: Notes) -> pd.DataFrame:
    spare = scans.duplicated(["patient", "visit"])
    notes.tally(f"Further {what} scans of a visit, left out", spare.sum())
    return scans[~spare]


def match_by_date(scans: pd.DataFrame, clinical: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Move each scan that has no month and no clinical visit of its own to the nearest visit."""
    keys = ["patient", "visit"]
    known = scans.set_index(keys).index.isin(clinical.set_index(keys).index)
    loose = scans["scheduled"].isna() & ~known
    moved = pd.merge_asof(
        scans[loose].drop(columns=["visit", "scheduled"]).dropna(subset="date").sort_values("date"),
        clinical[[*keys, "scheduled", "date"]].dropna(subset="date").sort_values(["date", "visit"]),
        on="date",
        by="patient",
        direction="nearest",
        tolerance=pd.Timedelta(days=_DAYS_TO_A_VISIT),
    ).dropna(subset="visit")
    notes.tally("Rows of imaging tables matched to a visit by date", len(moved))
    notes.tally(
        f"Rows of imaging tables with no visit within {_DAYS_TO_A_VISIT} days, left out",
        loose.sum() - len(moved),
    )
    return pd.concat([scans[~loose], moved], ignore_index=True)
