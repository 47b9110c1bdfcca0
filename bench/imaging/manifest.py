"""`scans.csv`, the manifest that gives each volume's patient, modality and visit."""

from pathlib import Path

import pandas as pd

from bench.datasets.tables.load import load_table

MANIFEST = "scans.csv"
MODALITIES = ("mri", "pet")
COLUMNS = ("patient", "modality", "visit_code", "date", "tesla", "file", "source")
SIMULATED_SOURCE = "simulated"


def write_manifest(folder: Path, scans: pd.DataFrame) -> None:
    scans.filter(COLUMNS).to_csv(folder / MANIFEST, index=False, date_format="%Y-%m-%d")


def read_manifest(folder: Path) -> pd.DataFrame:
    """One row a scan, with a `tesla` column only if the file has one."""
    table = load_table(folder / MANIFEST, COLUMNS)
    table.require("patient", "modality", "file")
    scans = pd.DataFrame({name: table.text(name) for name in ("patient", "visit_code", "source")})
    scans["date"], scans["file"] = table.dates("date"), table.text("file")
    scans["modality"] = table.words("modality", {name: name for name in MODALITIES})
    for name in ("modality", "file"):
        table.refuse(scans[name].isna(), name, "but every row needs one. Fill it in")
    return scans.assign(tesla=table.numbers("tesla")) if table.has("tesla") else scans
