"""The cohort that a command works on, and what a run remembers of it."""

from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.read import read_dataset
from bench.datasets.simulation import simulate, simulated_dataset
from bench.imaging.attach import attach_volumes
from bench.imaging.simulation.phantom import with_simulated_volumes
from bench.options import Request
from bench.run.ranges import input_ranges
from bench.store.fingerprints import data_fingerprint
from bench.store.records import Roster, Schema
from protocols.cohort import Cohort
from protocols.duplicates import baseline_digests, chance_matches
from protocols.errors import InputError
from protocols.folds import Fold
from protocols.patients import Patients
from protocols.protocol import Protocol
from protocols.streams import Measures
from protocols.task import Task

SMALL_VOLUMES = (24, 28, 24)

# The static columns by which the report forms subgroups, in lower case.
_TRAITS = {
    "sex": ("ptgender", "sex", "gender", "m/f", "male", "female"),
    "age": ("age", "age_init", "naccageb", "naccage", "age_bl"),
    "apoe4": ("apoe4", "naccne4s"),
}


def load_cohort(request: Request, protocol: Protocol, cache: Path) -> Cohort:
    if request.data is not None:
        shape = SMALL_VOLUMES if request.chosen_preset == "quick" else None
        return attach_volumes(read_dataset(request.data), request.images, cache, shape)
    if request.images is not None:
        raise InputError("--images needs the --data that the scans belong to.")
    if protocol.classes == ("ND", "DEM"):
        raise InputError(
            f"Protocol {protocol.name} needs --data paquid.rda, from the R package lcmm; "
            "the README says how to get it."
        )
    simulation = simulate(kind="conversion" if protocol.conversion else "staging")
    study = simulated_dataset(simulation)
    return with_simulated_volumes(study, simulation.scans, cache, SMALL_VOLUMES, seed=0)


def describe_cohort(cohort: Cohort, task: Task) -> dict[str, Any]:
    """The fields of a `RunDescription` that depend on the patients."""
    data = task.data
    return {
        "source": cohort.source,
        "simulated": cohort.source.simulated,
        "imaging": _describe_imaging(data.patients),
        "classes": data.classes,
        "class_counts": np.bincount(data.labels, minlength=len(data.classes)).tolist(),
        "focus": data.classes[task.focus],
        "funnel": task.funnel,
        "data_fingerprint": data_fingerprint(data),
    }


def _describe_imaging(patients: Patients) -> str:
    return (
        ", ".join(
            f"{name.upper()} measures"
            if isinstance(stream, Measures)
            else f"{name.upper()} volumes {'x'.join(map(str, stream.shape))}"
            for name, stream in patients.streams.items()
            if stream.available.any()
        )
        or "none"
    )


def make_roster(task: Task, cohort: Cohort, folds: list[Fold]) -> Roster:
    patients, names = task.data.patients, np.array(task.data.classes)
    columns: dict[str, list[Any]] = {k: [] for k in ("patient", "repeat", "fold", "role", "label")}
    for fold in folds:
        for role, members in fold.roles.items():
            columns["patient"] += patients.ids[members].tolist()
            columns["repeat"] += [fold.repeat] * len(members)
            columns["fold"] += [fold.number] * len(members)
            columns["role"] += [role] * len(members)
            columns["label"] += names[task.data.labels[members]].tolist()
    return Roster(
        inputs=Schema.of(patients, cohort.classes),
        spreads=input_ranges(patients),
        folds=columns,
        traits=traits(task),
        baselines=dict(zip(patients.ids.tolist(), baseline_digests(patients), strict=True)),
        histories=chance_matches(patients),
    )


def traits(task: Task) -> dict[str, list[Any]]:
    """The columns of `Results.patients`."""
    patients, static = task.data.patients, task.data.patients.static
    scanned = patients.mri.available if patients.mri else np.zeros(len(patients.months), bool)
    columns = {
        "patient": patients.ids.tolist(),
        "baseline_diagnosis": [name or None for name in task.baseline.tolist()],
        "visits": patients.counts.tolist(),
        "mri_visits": patients.count(scanned).tolist(),
        "follow_up_months": (
            patients.months[patients.last] - patients.months[patients.first]
        ).tolist(),
    }
    for trait, spellings in _TRAITS.items():
        for name in [name for name in static.names if name.lower() in spellings][:1]:
            values = static.values[:, static.names.index(name)].tolist()
            columns[trait] = [_trait(trait, name, v, static.levels.get(name)) for v in values]
    return columns


def _trait(trait: str, column: str, value: float, levels: tuple[str, ...] | None) -> Any:
    if np.isnan(value):
        return None
    if levels:
        return levels[int(value)] if trait == "sex" else None
    return f"{column} = {value:g}" if trait == "sex" else value
