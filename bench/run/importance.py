"""Predicting a row's test patients again, with each of its inputs permuted or withheld."""

import numpy as np
from safetensors.numpy import save_file

from bench.run.fitting import build, probabilities
from bench.run.inputs import InputGroups
from bench.run.worker import TaskData, Unit, loaded_method
from bench.store.folder import read_unit
from leaderboard.results import Disturbance
from protocols.atomic import atomically
from protocols.hashing import derive_seed
from protocols.permutation import permuted, unscanned
from protocols.reads import Reads

PERMUTATIONS = 5


def disturbances(reads: Reads, groups: InputGroups) -> list[Disturbance]:
    """Each group and each column of which the row reads any, and each stream withheld."""
    read = [name for name in groups.inputs if name in reads.names]
    members = {
        group: [name for name in names if name in read] for group, names in groups.groups.items()
    }
    return [
        *(Disturbance(kind="group", name=g, inputs=names) for g, names in members.items() if names),
        *(Disturbance(kind="column", name=n, inputs=[n]) for n in read if n not in reads.streams),
        *(Disturbance(kind="withheld", name=name, inputs=[name]) for name in reads.streams),
    ]


def disturb(unit: Unit, inputs: TaskData) -> None:
    """Store the probabilities, as (disturbances, permutations, patients, classes)."""
    data, record = inputs[unit.recipe.withheld], read_unit(unit.folder)
    assert record and unit.importance
    patients, classes = data.patients.take(unit.fold.test), len(data.classes)
    generator = np.random.default_rng(derive_seed(unit.context.shared_seed, "importance"))
    donors = [generator.permutation(len(patients)) for _ in range(PERMUTATIONS)]
    with loaded_method(unit) as method_class:
        method = build(method_class, record.settings, unit.context)
        method.load(unit.folder / "model")
        proba = [
            [probabilities(method, unscanned(patients, one.name), classes)] * PERMUTATIONS
            if one.kind == "withheld"
            else [probabilities(method, permuted(patients, one.inputs, d), classes) for d in donors]
            for one in unit.recipe.disturbances
        ]
    with atomically(unit.importance) as draft:
        save_file({"proba": np.array(proba)}, draft)
