"""The cohort that a command works on, and what a run remembers of it."""

from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.caveats import circularity, unused_inputs
from bench.imaging.copies import scan_digests
from bench.run.data import SMALL_VOLUMES, load_data
from bench.run.inputs import InputGroups
from bench.run.ranges import input_ranges
from bench.run.traits import characteristics, traits
from bench.store.fingerprints import data_fingerprint
from bench.store.records import Roster, Schema
from bench.study import Study
from protocols.censoring import CENSORED_NAME
from protocols.cohort import Cohort
from protocols.duplicates import baseline_digests, chance_matches, refuse_duplicates
from protocols.folds import Fold
from protocols.giveaways import refuse_giveaways
from protocols.patients import Patients
from protocols.protocol import Protocol
from protocols.streams import Measures
from protocols.task import Task, make_task


def load_task(study: Study, protocol: Protocol, cache: Path) -> Task:
    """The study's cohort under its protocol, unless it would give false results."""
    shape = SMALL_VOLUMES if study.chosen_preset == "quick" else None
    return checked(study_task(load_data(study, protocol, cache, shape).cohort, study, protocol))


def study_task(cohort: Cohort, study: Study, protocol: Protocol) -> Task:
    groups = InputGroups.of(cohort.patients, cohort.added, study)
    # A stream is there for whoever has any of its measures.
    required = [[n] if n in cohort.patients.streams else groups.expand([n]) for n in study.require]
    require = tuple(dict.fromkeys(chain(protocol.require, *required)))
    return make_task(cohort, protocol.model_copy(update={"require": require}), study.seed)


def checked(task: Task) -> Task:
    """The task, once no leak and no lack of follow-up stands in its way."""
    refuse_duplicates(task.data.patients)
    task.funnel.notes += refuse_giveaways(task.data.uncensored(), task.protocol.allow_leakage)
    task.funnel.notes += circularity(task) + unused_inputs(task)
    if task.data.follow_up:
        task.data.follow_up.check_horizon()
    return task


def describe_cohort(task: Task) -> dict[str, Any]:
    """The fields of a `RunDescription` that depend on the patients."""
    data, cohort = task.data, task.cohort
    return {
        "source": cohort.source,
        "simulated": cohort.source.simulated,
        "imaging": _describe_imaging(data.patients),
        "classes": data.classes,
        "class_counts": data.class_counts.tolist(),
        "censored": len(data) - int(data.class_counts.sum()),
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


def make_roster(task: Task, folds: list[Fold]) -> Roster:
    patients, names = task.data.patients, np.array([*task.data.classes, CENSORED_NAME])
    columns: dict[str, list[Any]] = defaultdict(list)
    for fold in folds:
        for role, part in zip(fold.roles, fold.split(task.data), strict=True):
            columns["patient"] += part.patients.ids.tolist()
            columns["repeat"] += [fold.repeat] * len(part)
            columns["fold"] += [fold.number] * len(part)
            columns["role"] += [role] * len(part)
            columns["label"] += names[part.labels].tolist()
            columns["weight"] += (
                [1.0] * len(part) if part.weights is None else part.weights.tolist()
            )
            if part.follow_up:
                columns["time"] += part.follow_up.time.tolist()
                columns["event"] += part.follow_up.event.astype(int).tolist()
    return Roster(
        inputs=Schema.of(patients, task.cohort.classes),
        spreads=input_ranges(patients),
        folds=columns,
        traits=traits(task),
        characteristics=characteristics(task).to_dict("list"),
        baselines=dict(zip(patients.ids.tolist(), baseline_digests(patients), strict=True)),
        histories=chance_matches(patients),
        scans=sorted(scan_digests(patients)),
    )
