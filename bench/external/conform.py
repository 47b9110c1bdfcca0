"""Converting a new cohort to the inputs that a run's models expect."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.datasets.read import read_dataset
from bench.external.categories import with_training_categories
from bench.external.unit_check import refuse_other_units
from bench.imaging.attach import attach_volumes
from bench.imaging.copies import scan_digests
from bench.store.records import Roster, Schema
from protocols.cohort import UNDIAGNOSED, Cohort
from protocols.duplicates import baseline_digests, chance_matches, refuse_duplicates, seen_before
from protocols.errors import InputError, some_of
from protocols.patients import Patients
from protocols.protocol import Protocol
from protocols.streams import Measures, Stream, Volumes
from protocols.task import Task, make_task, select_inputs, withhold


@dataclass(frozen=True)
class NewCohort:
    data: Path | pd.DataFrame
    images: Path | None
    different_people: bool
    same_units: bool
    description: str | Path | Mapping[str, Any] | None = None

    @property
    def declarations(self) -> list[str]:
        """The checks that the user waived, as notes for the report."""
        ids = "Ids shared with the training cohort were declared to be other people."
        units = "The units were declared to be the training cohort's, and not checked."
        return [ids] * self.different_people + [units] * self.same_units


@dataclass(frozen=True)
class NewInputs:
    """The patients who fit the protocol. With outcomes of two classes, they have a `task`."""

    cohort: Cohort
    protocol: Protocol
    patients: Patients
    task: Task | None = None
    why_no_task: str = "it needs diagnoses of two or more classes"

    def without(self, inputs: tuple[str, ...]) -> list[Patients]:
        """What a row that does without these inputs sees of the patients, and of the task's."""
        patients = self.patients
        if inputs:
            patients = withhold(self.cohort, self.protocol, patients.ids, inputs, labelled=False)
        return [patients, *([self.task.without(inputs).patients] if self.task else [])]


def read_new_cohort(new: NewCohort, roster: Roster, protocol: Protocol, scratch: Path) -> NewInputs:
    schema = roster.inputs
    columns = {"scales": schema.scales, "static": schema.static}
    protocol = protocol.model_copy(update=columns | {"balance": False, "max_per_class": None})
    if new.images and not schema.volumes:
        raise InputError("The run's models used no volumes, so leave out --images.")
    dataset = read_dataset(new.data, need_diagnoses=False, description=new.description, **columns)
    shape = next(iter(schema.volumes.values()), None)
    cohort = attach_volumes(dataset, new.images, scratch, shape) if shape else dataset.cohort
    cohort = _conform(cohort, schema)
    inputs, funnel = select_inputs(cohort, protocol)
    if not len(inputs):
        steps = "; ".join(f"{step.label}: {step.patients}" for step in funnel.steps)
        raise InputError(f"No patient of the new cohort is left under {protocol.name} ({steps}).")
    _refuse_known_patients(inputs, roster, new.different_people)
    if not new.same_units:
        refuse_other_units(inputs, roster.spreads)
    found = NewInputs(cohort, protocol, inputs)
    task = make_task(cohort, protocol) if (cohort.diagnoses != UNDIAGNOSED).any() else None
    if not task or np.count_nonzero(task.data.class_counts) < 2:
        return found
    if task.data.follow_up and not task.data.follow_up.has_stable_weights():
        return replace(found, why_no_task="too few patients are followed to the horizon")
    refuse_duplicates(task.data.patients)
    return replace(found, task=task)


def _conform(cohort: Cohort, schema: Schema) -> Cohort:
    """The cohort with the training run's classes and streams, and none but its columns."""
    if (cohort.diagnoses == UNDIAGNOSED).all():
        cohort = replace(cohort, classes=schema.cohort_classes)
    elif not set(cohort.classes) <= set(schema.cohort_classes):
        raise InputError(
            f"The run has the diagnoses {', '.join(schema.cohort_classes)}, but the new cohort "
            f"has {', '.join(cohort.classes)}. Describe it with the same classes, or with none."
        )
    recode = np.array([*map(schema.cohort_classes.index, cohort.classes), UNDIAGNOSED])
    streams = {name: _stream(name, cohort.patients, schema) for name in ("mri", "pet")}
    others = {*cohort.patients.scales.names, *cohort.patients.static.names}
    others -= {*schema.scales, *schema.static}
    patients = cohort.patients.without(others).with_streams(**streams)
    static, notes = with_training_categories(patients.static, schema.levels)
    return replace(
        cohort.with_notes(*notes),
        patients=replace(patients, static=static),
        diagnoses=recode[cohort.diagnoses],
        classes=schema.cohort_classes,
    )


def _refuse_known_patients(patients: Patients, roster: Roster, different_people: bool) -> None:
    known = [patient for patient in patients.ids.tolist() if patient in roster.baselines]
    remedy = "Remove them. If the two studies only share their numbering, add --different-people."
    if different_people:
        records = dict(zip(patients.ids.tolist(), baseline_digests(patients), strict=True))
        known = [patient for patient in known if records[patient] == roster.baselines[patient]]
        remedy = "Their first visits are identical too, so remove them."
    if not known:
        # Format 1 recorded first visits only, so the new cohort says how rare they are.
        first_visits = set(roster.baselines.values())
        chances = {k: v for k, v in chance_matches(patients).items() if k in first_visits}
        known = seen_before(patients, roster.histories or chances, len(roster.baselines))
        remedy = "They have other ids, but values too alike for chance. Remove them."
    if not known and (scans := set(roster.scans)):
        known = sorted({owner for scan, owner in scan_digests(patients).items() if scan in scans})
        remedy = "They have other ids, but copies of training scans. Remove them."
    if known:
        raise InputError(
            f"The run's models have seen {len(known)} of these patients: {some_of(known)}. {remedy}"
        )


def _stream(name: str, patients: Patients, schema: Schema) -> Stream | None:
    stream, label = patients.streams.get(name), name.upper()
    if name in schema.volumes:
        if isinstance(stream, Volumes) and stream.shape != schema.volumes[name]:
            raise InputError(
                f"The run used {label} volumes of shape {schema.volumes[name]}, but the new ones "
                f"have {stream.shape}. Preprocess both cohorts alike."
            )
        return stream if isinstance(stream, Volumes) else None
    if name not in schema.measures or not isinstance(stream, Measures):
        return None
    wanted = schema.measures[name]
    if missing := [measure for measure in wanted if measure not in stream.names]:
        raise InputError(
            f"The run's models need the {label} measures {', '.join(missing)}, "
            "which the new data lacks. Add them under those names."
        )
    values = stream.values[:, [stream.names.index(measure) for measure in wanted]]
    return Measures(wanted, values, stream.available & ~np.isnan(values).all(axis=1))
