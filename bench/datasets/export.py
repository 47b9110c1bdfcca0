"""A cohort as one table, for people and their spreadsheets."""

from pathlib import Path

import numpy as np
import pandas as pd

from bench.datasets.assemble import MARKER
from bench.datasets.dataset import Dataset
from bench.datasets.generic.description import Description
from bench.datasets.read import read_dataset
from leaderboard.text.escape import write_csv
from protocols.atomic import replace_unless_edited, scratch_beside
from protocols.errors import InputError
from protocols.streams import Measures


def visit_table(dataset: Dataset) -> pd.DataFrame:
    """One row a visit: patient, months, diagnosis, then the measures as they were read."""
    cohort, patients = dataset.cohort, dataset.cohort.patients
    columns: dict[str, object] = {
        "patient": patients.ids[patients.owner],
        "months": patients.months,
        "diagnosis": pd.Categorical.from_codes(cohort.diagnoses, cohort.classes),
        "scheduled": cohort.scheduled,
    }
    columns |= zip(patients.scales.names, patients.scales.values.T, strict=True)
    static = patients.static.take(patients.owner)
    known = static.values
    if cohort.static_months:
        recorded = cohort.static_months.values[patients.owner]
        known = np.where(recorded > patients.months[:, None], np.nan, known)
    for name, values in zip(static.names, known.T, strict=True):
        columns[name] = values
        if name in static.levels:
            codes = np.nan_to_num(values, nan=-1).astype(int)
            columns[name] = pd.Categorical.from_codes(codes, static.levels[name])
    for stream in patients.streams.values():
        if isinstance(stream, Measures):
            columns |= zip(stream.names, stream.values.T, strict=True)
    table = pd.DataFrame(columns).join(dataset.visits.dropna(axis=1, how="all"))
    return table.assign(**{MARKER: "yes"}) if cohort.source.simulated else table


def export_dataset(path: Path, out: Path) -> tuple[Dataset, str]:
    """Read `path` and write its visits to a CSV file. Also returns a line that says where.

    Only an unchanged earlier export is replaced. Any other file stays, with the new one beside it.
    """
    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} must end in .csv.")
    dataset = read_dataset(path)
    if out.exists() and any(source.exists() and out.samefile(source) for source in _inputs(path)):
        raise InputError(f"{out} is the input and is left as it is. Choose another --out.")
    try:
        with scratch_beside(out) as drafts:
            write_csv(visit_table(dataset), drafts / out.name)
            kept = replace_unless_edited(drafts, out.parent)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Check --out.") from None
    return dataset, kept[0] if kept else f"Wrote {out}"


def _inputs(path: Path) -> list[Path]:
    """The file itself or, since an export can be described in turn, a cohort.toml's tables."""
    toml = path / "cohort.toml" if path.is_dir() else path
    if toml.suffix.lower() != ".toml" or not toml.is_file():
        return [path]
    description = Description.load(toml)
    tables = [description.table, *(join.table for join in description.join)]
    return [toml.parent / table for table in tables]
