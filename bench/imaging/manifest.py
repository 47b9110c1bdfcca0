"""`scans.csv`, which says whose scan each file of an images folder is."""

from pathlib import Path

import pandas as pd

from protocols.errors import InputError

MANIFEST = "scans.csv"
MODALITIES = ("mri", "pet")
COLUMNS = ["patient", "modality", "visit_code", "date", "file", "source"]


def write_manifest(folder: Path, scans: pd.DataFrame) -> None:
    partial = folder / f"{MANIFEST}.partial"
    scans[COLUMNS].to_csv(partial, index=False, date_format="%Y-%m-%d")
    partial.replace(folder / MANIFEST)


def read_manifest(folder: Path) -> pd.DataFrame:
    path = folder / MANIFEST
    scans = pd.read_csv(path, dtype=str).reindex(columns=COLUMNS)
    if not scans["modality"].isin(MODALITIES).all():
        raise InputError(f"{path}: modality must be mri or pet.")
    return scans.assign(date=pd.to_datetime(scans["date"], format="ISO8601"))
