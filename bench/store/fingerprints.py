"""What identifies a run's cohort and folds.

The names here are part of the run format, and independent of the classes that hold the data. Add
content only where a cohort has it, so that every earlier cohort keeps its fingerprint.
"""

from typing import Any

from protocols.folds import Fold
from protocols.hashing import fingerprint
from protocols.patients import Labelled
from protocols.streams import Columns, Measures, Stream


def data_fingerprint(data: Labelled) -> str:
    patients = data.patients
    inputs = {
        "ids": patients.ids,
        "counts": patients.counts,
        "months": patients.months,
        "slots": patients.slots,
        "scales": _columns(patients.scales),
        "static": _columns(patients.static),
        "mri": None,
        "pet": None,
    } | {name: _stream(stream) for name, stream in patients.streams.items()}
    content = {"patients": inputs, "labels": data.labels, "classes": data.classes}
    if follow_up := data.follow_up:
        window = [follow_up.landmark, follow_up.horizon]
        content |= {"time": follow_up.time, "event": follow_up.event, "window": window}
    return fingerprint(content)


def fold_fingerprint(folds: list[Fold]) -> str:
    return fingerprint([{"repeat": f.repeat, "number": f.number} | f.roles for f in folds])


def _columns(columns: Columns) -> dict[str, Any]:
    return {"names": columns.names, "values": columns.values, "levels": columns.levels}


def _stream(stream: Stream) -> dict[str, Any]:
    if isinstance(stream, Measures):
        return {"names": stream.names, "values": stream.values, "available": stream.available}
    return {"digest": stream.digest, "rows": stream.rows}
