"""From a cohort and a protocol to inputs and labels."""

from dataclasses import dataclass, replace

import numpy as np

from protocols import conversion
from protocols.cohort import UNDIAGNOSED, Cohort
from protocols.errors import InputError
from protocols.funnel import Funnel
from protocols.hashing import derive_seed
from protocols.patients import Labelled, Patients
from protocols.protocol import Conversion, Protocol
from protocols.schedule import attended, clock, is_coded, on_grid
from protocols.streams import Columns


@dataclass(frozen=True)
class Task:
    """`focus` is the class of Sens@90Spe. `baseline` names each patient's first diagnosis."""

    protocol: Protocol
    data: Labelled
    focus: int
    baseline: np.ndarray
    funnel: Funnel


def make_task(cohort: Cohort, protocol: Protocol, seed: int = 0) -> Task:
    funnel = Funnel()
    cohort = funnel.record("Read", _declared_columns(cohort, protocol))
    if protocol.conversion:
        classes = conversion.CLASSES
        kept, labels = _conversion(cohort, protocol, protocol.conversion, funnel)
    else:
        classes = cohort.classes
        kept, labels = _staging(cohort, protocol, funnel)
    focus = protocol.focus or classes[-1]
    if focus not in classes:
        raise InputError(f"The protocol's focus {focus!r} is not one of {', '.join(classes)}.")

    if protocol.balance or protocol.max_per_class:
        chosen = _sample_classes(kept.patients.ids, labels, protocol, seed)
        kept, labels = funnel.record("Sampled by class", kept.keep_patients(chosen)), labels[chosen]
    if protocol.conversion and protocol.conversion.keep_early_converters:
        funnel.notes.append(_early_converters(cohort, protocol.conversion, kept, labels))

    baseline = np.array([*cohort.classes, ""])[kept.diagnoses[kept.patients.first]]
    data = Labelled(_without_later_static(kept, funnel), labels.astype(np.int64), classes)
    return Task(protocol, data, classes.index(focus), baseline, funnel)


def select_inputs(cohort: Cohort, protocol: Protocol) -> tuple[Patients, Funnel]:
    """The inputs that the protocol gives a method, for patients who need no label."""
    funnel = Funnel()
    cohort = funnel.record("Read", _declared_columns(cohort, protocol))
    coded = is_coded(cohort)
    if rule := protocol.conversion:
        first = cohort.diagnoses[cohort.patients.first]
        outcomes = conversion.find_outcomes(cohort, rule)
        at_risk = (outcomes.eligible | (first == UNDIAGNOSED)) & (
            rule.keep_early_converters | ~outcomes.early
        )
        cohort = funnel.record("At risk, as far as is known", cohort.keep_patients(at_risk))
    visits = _input_visits(cohort, protocol, coded, funnel)
    return _without_later_static(_with_scans(visits, protocol, funnel), funnel), funnel


def _staging(cohort: Cohort, protocol: Protocol, funnel: Funnel) -> tuple[Cohort, np.ndarray]:
    cohort = _input_visits(cohort, protocol, is_coded(cohort), funnel)
    patients = cohort.patients
    last_diagnosed = np.full(len(patients), -1)
    diagnosed = cohort.diagnoses != UNDIAGNOSED
    np.maximum.at(last_diagnosed, patients.owner[diagnosed], patients.order[diagnosed])
    cohort = cohort.keep_visits(patients.order <= last_diagnosed[patients.owner])
    cohort = _with_scans(funnel.record("Up to the last diagnosed visit", cohort), protocol, funnel)
    return cohort, cohort.diagnoses[cohort.patients.last]


def _conversion(
    cohort: Cohort, protocol: Protocol, rule: Conversion, funnel: Funnel
) -> tuple[Cohort, np.ndarray]:
    outcomes = conversion.find_outcomes(cohort, rule)
    included = outcomes.eligible
    funnel.record(f"{rule.baseline} at baseline", cohort.keep_patients(included))
    if not rule.keep_early_converters:
        included = included & ~outcomes.early
        label = f"No {rule.event} up to month {rule.landmark:g}"
        funnel.record(label, cohort.keep_patients(included))
    known = included & (outcomes.converter | outcomes.stable)
    label = f"Outcome at month {rule.horizon:g} known ({(included & ~known).sum()} censored)"
    kept = funnel.record(label, cohort.keep_patients(known))
    kept = _with_scans(_input_visits(kept, protocol, is_coded(cohort), funnel), protocol, funnel)
    return kept, outcomes.converter[np.isin(cohort.patients.ids, kept.patients.ids)]


def _early_converters(cohort: Cohort, rule: Conversion, kept: Cohort, labels: np.ndarray) -> str:
    early = conversion.find_outcomes(cohort, rule).early
    count = np.isin(cohort.patients.ids[early], kept.patients.ids).sum()
    return (
        f"{count} of {labels.sum()} converters were already diagnosed inside the input window "
        f"(up to month {rule.landmark:g}), so this is partly detection. "
        "conversion5fold is a true forecast."
    )


def _input_visits(cohort: Cohort, protocol: Protocol, coded: bool, funnel: Funnel) -> Cohort:
    if rule := protocol.conversion:
        cohort = cohort.keep_visits(clock(cohort) <= rule.landmark)
        funnel.record(f"Visits up to month {rule.landmark:g}", cohort)
    cohort = funnel.record("With a diagnosis or measurement", cohort.keep_visits(attended(cohort)))
    cohort = on_grid(cohort, protocol, coded)
    if protocol.grid:
        funnel.record("On the visit grid", cohort)
        if not coded:
            funnel.notes.append(
                "The data has no visit codes, so each grid month took the nearest visit within "
                f"{protocol.grid_tolerance:g} months."
            )
    return cohort


def _without_later_static(cohort: Cohort, funnel: Funnel) -> Patients:
    """The inputs, without static values first recorded after the patient's last input visit."""
    patients = cohort.patients
    late = cohort.recorded_after(patients.months[patients.last])
    if not late.any():
        return patients
    funnel.notes.append(f"{late.sum():,} static values recorded after the input window are blank.")
    static = replace(patients.static, values=np.where(late, np.nan, patients.static.values))
    return replace(patients, static=static)


def _with_scans(cohort: Cohort, protocol: Protocol, funnel: Funnel) -> Cohort:
    patients = cohort.patients
    if protocol.scans == "one-mri":
        if patients.mri is None:
            funnel.notes.append("The data has no MRI at all, so this is a clinical cohort.")
            return cohort
        scanned = patients.count(patients.mri.available) > 0
        return funnel.record("With at least one MRI", cohort.keep_patients(scanned))
    if protocol.scans == "mri-and-pet-on-grid" and protocol.grid:
        if patients.mri is None or patients.pet is None:
            raise InputError(
                f"Protocol {protocol.name} needs both MRI and PET, and the data lacks "
                f"{'PET' if patients.mri else 'MRI'}. conversion5fold needs neither."
            )
        both = patients.count(patients.mri.available & patients.pet.available)
        label = "MRI and PET at months " + ", ".join(f"{month:g}" for month in protocol.grid)
        return funnel.record(label, cohort.keep_patients(both == len(protocol.grid)))
    return cohort


def _sample_classes(
    ids: np.ndarray, labels: np.ndarray, protocol: Protocol, seed: int
) -> np.ndarray:
    classes, sizes = np.unique(labels, return_counts=True)
    limit = min([protocol.max_per_class or len(ids), *(sizes if protocol.balance else [])])
    shuffled = np.argsort([derive_seed(seed, "sample", i) for i in ids.tolist()], kind="stable")
    chosen = np.zeros(len(ids), bool)
    for label in classes:
        chosen[shuffled[labels[shuffled] == label][:limit]] = True
    return chosen


def _declared_columns(cohort: Cohort, protocol: Protocol) -> Cohort:
    remedy = "Use staging5fold or a protocol file of your own; `bench protocols` lists all."
    if protocol.classes and protocol.classes != cohort.classes:
        raise InputError(
            f"Protocol {protocol.name} needs the classes {', '.join(protocol.classes)}, but "
            f"{cohort.source.name} has {', '.join(cohort.classes)}. {remedy}"
        )

    def select(columns: Columns, names: tuple[str, ...] | None) -> Columns:
        if missing := [name for name in names or () if name not in columns.names]:
            raise InputError(
                f"Protocol {protocol.name} needs the columns {', '.join(missing)}, which "
                f"{cohort.source.name} lacks. {remedy}"
            )
        return columns if names is None else columns.select(names)

    patients = cohort.patients
    scales = select(patients.scales, protocol.scales)
    static = select(patients.static, protocol.static)
    return replace(cohort, patients=replace(patients, scales=scales, static=static))
