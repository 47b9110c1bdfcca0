"""Tiny cohorts written out by hand."""

import numpy as np

from protocols.cohort import Cohort, Source
from protocols.patients import Patients
from protocols.streams import Columns, Measures

CLASSES = ("CN", "MCI", "DEM")


def visit(month, diagnosis=None, *, real=None, scale=1.0, mri=True, pet=True, coded=True):
    """A visit whose code says `month`, and which took place at `real`."""
    return {
        "scheduled": month if coded else np.nan,
        "months": month if real is None else real,
        "diagnosis": -1 if diagnosis is None else CLASSES.index(diagnosis),
        "scale": scale,
        "mri": mri,
        "pet": pet,
    }


def cohort(**histories):
    ids = sorted(histories)
    visits = [v for i in ids for v in sorted(histories[i], key=lambda v: v["months"])]

    def column(name, dtype=float):
        return np.array([v[name] for v in visits], dtype)

    scale = column("scale")[:, None]
    counts = np.array([len(histories[i]) for i in ids])
    patients = Patients(
        ids=np.array(ids),
        counts=counts,
        months=column("months"),
        slots=np.concatenate([np.arange(n) for n in counts]),
        scales=Columns(("score",), scale),
        static=Columns(("age",), np.full((len(ids), 1), 70.0)),
        streams={
            "mri": Measures(("volume",), scale * 2, column("mri", bool)),
            "pet": Measures(("uptake",), scale * 3, column("pet", bool)),
        },
    )
    source = Source("made-up rows", "table")
    return Cohort(patients, column("diagnosis", int), column("scheduled"), CLASSES, source)
