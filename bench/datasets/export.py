"""A cohort as one table, for people and their spreadsheets."""

from pathlib import Path

import numpy as np
import pandas as pd

from bench.datasets.assemble import MARKER
from bench.datasets.dataset import Dataset
from bench.datasets.generic.description import Description
from bench.datasets.read import read_dataset
from leaderboard.text.escape import write_csv
from protocols.atomic import atomically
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
    for name, values in zip(static.names, static.values.T, strict=True):
        columns[name] = values
        if name in static.levels:
            codes = np.nan_to_num(values, nan=-1).astype(int)
            columns[name] = pd.Categorical.from_codes(codes, static.levels[name])
    for stream in patients.streams.values():
        if isinstance(stream, Measures):
            columns |= zip(stream.names, stream.values.T, strict=True)
    table = pd.DataFrame(columns).join(dataset.visits.dropna(axis=1, how="all"))
    return table.assign(**{MARKER: "yes"}) if cohort.source.simulated else table


def export_dataset(path: Path, out: Path) -> Dataset:
    """Read `path` and write its visits to a CSV file, which replaces only an earlier export."""
    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} must end in .csv.")
    dataset = read_dataset(path)
    table = visit_table(dataset)
    try:
        if out.exists() and not _is_spare_export(out, path):
            raise InputError(f"{out} holds data and is left as it is. Choose another --out.")
        with atomically(out) as draft:
            write_csv(table, draft)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Check --out.") from None
    return dataset


def _is_spare_export(out: Path, source: Path) -> bool:
    # An export can be the table of a cohort.toml.
    toml = source / "cohort.toml" if source.is_dir() else source
    if toml.suffix.lower() == ".toml" and toml.is_file():
        source = toml.parent / Description.load(toml).table
    with out.open("rb") as file:
        first_line = file.readline(100)
    is_export = first_line.startswith(b"patient,months,diagnosis,scheduled")
    return (is_export or not first_line) and not out.samefile(source)
