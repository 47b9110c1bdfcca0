"""Changing, one at a time, the inputs that a method says it does not read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from protocols.patients import Patients
from protocols.reads import Reads
from protocols.streams import Measures


def undeclared_changes(patients: Patients, reads: Reads) -> Iterator[tuple[str, Patients]]:
    """Yield the name of each input that `reads` leaves out, and the patients with it changed."""
    rng = np.random.default_rng(0)

    def changed(values: np.ndarray, name: str, columns: list[int]) -> np.ndarray:
        values = values.copy()
        for column in (values[:, c] for c in columns):
            movable = ~np.isnan(column) | (name not in reads.blanks)
            column[movable] = rng.permutation(column[movable])
        return values

    for kind in ("scales", "static"):
        table = getattr(patients, kind)
        for position, name in enumerate(table.names):
            if name not in getattr(reads, kind):
                values = changed(table.values, name, [position])
                yield name, replace(patients, **{kind: replace(table, values=values)})
    for name, stream in patients.streams.items():
        if name not in reads.streams and isinstance(stream, Measures):
            values = changed(stream.values, name, list(range(len(stream.names))))
            kept = (rng.random(len(values)) < 0.5) | (name in reads.blanks)
            other = Measures(stream.names, values, stream.available & kept)
            yield name.upper(), patients.with_streams(**{name: other})
    if not reads.schedule:
        later = replace(patients, months=1.7 * patients.months + 5, slots=2 * patients.slots)
        yield "the times of visits", later
