"""The data that a study names: its own or a simulation, with its scans."""

from dataclasses import replace
from pathlib import Path

from bench.datasets.dataset import Dataset
from bench.datasets.read import read_dataset
from bench.datasets.simulation import simulate, simulated_dataset
from bench.imaging.attach import attach_volumes
from bench.imaging.simulation.phantom import with_simulated_volumes
from bench.imaging.space import Shape
from bench.options import INPUT_GROUPS
from bench.run.inputs import named_columns
from bench.study import Study
from protocols.cohort import Cohort
from protocols.columns import is_selection
from protocols.errors import InputError
from protocols.protocol import Protocol
from protocols.streams import Measures

SMALL_VOLUMES = (24, 28, 24)


def load_data(study: Study, protocol: Protocol, cache: Path, shape: Shape | None) -> Dataset:
    """With every column that the study or protocol names, and volumes of at most `shape`."""
    named = _named(study, protocol)
    if study.data is not None:
        dataset = read_dataset(study.data, True, description=study.description, **named)
        cohort = attach_volumes(dataset, study.images, cache, shape)
        _refuse_replaced_measures(dataset.cohort, cohort)
        return replace(dataset, cohort=cohort)
    if study.description is not None:
        raise InputError("A description needs the data that it describes.")
    if study.images is not None:
        raise InputError("--images needs the --data that the scans belong to.")
    if protocol.classes == ("ND", "DEM"):
        raise InputError(
            f"Protocol {protocol.name} needs --data paquid.rda, from the R package lcmm; "
            "the README says how to get it."
        )
    kind = "conversion" if protocol.conversion else "staging"
    simulation = simulate(kind, biomarkers=any(named.values()))
    dataset = simulated_dataset(simulation, **named)
    cohort = with_simulated_volumes(
        dataset, simulation.scans, cache, shape or SMALL_VOLUMES, seed=0
    )
    return replace(dataset, cohort=cohort)


def _named(study: Study, protocol: Protocol) -> dict[str, tuple[str, ...]]:
    required = [name for name in protocol.require if name not in INPUT_GROUPS]
    named = {"columns": (*named_columns(study), *required)}
    for kind in ("scales", "static"):
        # A built-in list is what a cohort must have anyway.
        if is_selection(protocol, kind) and (listed := getattr(protocol, kind)):
            named[kind] = listed
    return named


def _refuse_replaced_measures(read: Cohort, attached: Cohort) -> None:
    for name, stream in read.patients.streams.items():
        declared = read.source.kind == "table" and isinstance(stream, Measures)
        if declared and attached.patients.streams.get(name) is not stream:
            raise InputError(
                f"The scans in --images would replace the description's `{name}` measures. Remove "
                f"`{name}` from it to use the scans, or list its columns in `scales` to use both."
            )
