"""A cohort as one table, for people and their spreadsheets."""

from pathlib import Path

import numpy as np
import pandas as pd

from bench.datasets.assemble import MARKER
from bench.datasets.study import Study
from protocols.errors import InputError
from protocols.streams import Measures


def visit_table(study: Study) -> pd.DataFrame:
    """One row a visit: patient, months, diagnosis, then the measures as they were read."""
    cohort, patients = study.cohort, study.cohort.patients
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
    table = pd.DataFrame(columns).join(study.visits.dropna(axis=1, how="all"))
    return table.assign(**{MARKER: "yes"}) if cohort.source.simulated else table


def export(study: Study, out: Path) -> None:
    """Write a new CSV file. An existing file could be an input, so none is ever replaced."""
    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} must end in .csv.")
    table = visit_table(study)
    for name in table.select_dtypes(exclude=["number", "datetime"]):
        table[name] = table[name].astype(object).map(_inert, na_action="ignore")
    text = table.rename(columns=_inert).to_csv(index=False, float_format="%.15g", lineterminator="\n")
    try:
        if out.exists() and out.read_bytes() != text.encode():
            raise InputError(f"{out} exists and is left as it is. Choose another --out, or remove it.")
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(text.encode())
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Check --out.") from None


def _inert(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
