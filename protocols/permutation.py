"""Disturbing some inputs of test patients, to see how much a fitted model relies on them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from protocols.patients import Patients
from protocols.streams import Columns, Measures, Stream


def permuted(patients: Patients, inputs: Collection[str], donors: np.ndarray) -> Patients:
    """Each patient with their donor's whole history of these columns or streams.

    Visits keep their times. A donor's history is stretched over them, first visit to first and
    last to last, and a patient with one visit gets the donor's latest values.
    """
    owner, donor = patients.owner, donors[patients.owner]
    steps = patients.counts[owner] - 1
    progress = np.where(steps > 0, patients.order / np.maximum(steps, 1), 1)
    source = patients.first[donor] + (progress * (patients.counts[donor] - 1)).round().astype(int)

    def swap(table: Columns | Measures, given: np.ndarray) -> np.ndarray:
        return np.where([name in inputs for name in table.names], given, table.values)

    def stream(name: str, old: Stream) -> Stream:
        if name in inputs or (isinstance(old, Measures) and set(old.names) <= set(inputs)):
            return old.take(source)
        if not isinstance(old, Measures):
            return old
        # The patient's scans stay, so each takes the donor's latest measure up to then.
        measured = patients.carry_forward(np.where(old.available[:, None], old.values, np.nan))
        return replace(old, values=swap(old, measured[source]))

    scales, static = patients.scales, patients.static
    latest = patients.carry_forward(scales.values)[source]
    given = np.where((steps == 0)[:, None], latest, scales.values[source])
    return replace(
        patients,
        scales=replace(scales, values=swap(scales, given)),
        static=replace(static, values=swap(static, static.values[donors])),
        streams={name: stream(name, old) for name, old in patients.streams.items()},
    )


def unscanned(patients: Patients, name: str) -> Patients:
    """The same visits, with no scan of this stream at any."""
    stream = patients.streams[name]
    if isinstance(stream, Measures):
        blank = np.full_like(stream.values, np.nan)
        gone: Stream = Measures(stream.names, blank, np.zeros_like(stream.available))
    else:
        gone = replace(stream, rows=np.full_like(stream.rows, -1))
    return patients.with_streams(**{name: gone})
