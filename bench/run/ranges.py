"""The range of each numeric input, which a run records so that `predict` can check units."""

from collections.abc import Iterator

import numpy as np

from bench.store.records import Spread
from protocols.patients import Patients
from protocols.streams import Columns, Measures


def input_ranges(patients: Patients) -> dict[str, Spread]:
    return {name: Spread.of(values) for name, values, _ in numeric_inputs(patients)}


def numeric_inputs(patients: Patients) -> Iterator[tuple[str, np.ndarray, int]]:
    """Each numeric input that has values: its name, those values, and how many people give them."""
    tables = [(patients.static, np.arange(len(patients))), (patients.scales, patients.owner)]
    tables += [
        (Columns(s.names, s.values[s.available]), patients.owner[s.available])
        for s in patients.streams.values()
        if isinstance(s, Measures)
    ]
    for table, owners in tables:
        for name, values in zip(table.names, table.values.T, strict=True):
            if name not in table.levels and (known := ~np.isnan(values)).any():
                yield name, values[known], len(np.unique(owners[known]))
