"""`qc/outcomes.json`, through which an output folder keeps the scans of earlier inputs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from bench.imaging.manifest import MANIFEST, read_manifest
from bench.imaging.preprocessing.resume import read_record
from bench.imaging.preprocessing.scan import WORK, Assessment, Outcome, Scan
from protocols.atomic import write_text

FILE = f"{WORK}/outcomes.json"
OUTCOMES = TypeAdapter(list[Outcome])


def write_outcomes(out: Path, outcomes: list[Outcome]) -> None:
    brief = [replace(outcome, scan=replace(outcome.scan, files=())) for outcome in outcomes]
    write_text(out / FILE, OUTCOMES.dump_json(brief).decode())


def read_outcomes(out: Path) -> list[Outcome]:
    """The outcomes of earlier runs. If the file is damaged, those of the manifest's scans."""
    try:
        return OUTCOMES.validate_json((out / FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return _recovered(out) if (out / MANIFEST).exists() else []


def _recovered(out: Path) -> list[Outcome]:
    rows, outcomes = read_manifest(out), []
    for row in rows.assign(date=rows["date"].dt.strftime("%F")).to_dict("records"):
        facts: dict[str, Any] = {str(name): value for name, value in row.items() if pd.notna(value)}
        name = Path(facts.pop("file")).name.removesuffix(".nii.gz")
        scan = Scan(Path(facts.pop("source", "")), (), "nifti", known_name=name, **facts)
        if (out / scan.volume).exists():
            outcomes.append(Outcome(scan, read_record(out / scan.record)[1] or Assessment("done")))
    return outcomes
