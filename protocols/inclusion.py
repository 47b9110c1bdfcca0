"""The steps by which a protocol includes patients and visits, each counted in the funnel."""

from dataclasses import replace

import numpy as np

from protocols import conversion
from protocols.cohort import UNDIAGNOSED, Cohort
from protocols.errors import InputError, some_of
from protocols.funnel import Funnel
from protocols.hashing import derive_seed
from protocols.patients import Patients
from protocols.protocol import Conversion, Protocol
from protocols.schedule import attended, clock, is_coded, on_grid


def until_last_diagnosis(cohort: Cohort) -> Cohort:
    patients = cohort.patients
    last_diagnosed = np.full(len(patients), -1)
    diagnosed = cohort.diagnoses != UNDIAGNOSED
    np.maximum.at(last_diagnosed, patients.owner[diagnosed], patients.order[diagnosed])
    return cohort.keep_visits(patients.order <= last_diagnosed[patients.owner])


def at_risk(
    cohort: Cohort, outcomes: conversion.Outcomes, rule: Conversion, funnel: Funnel
) -> Cohort:
    included = outcomes.eligible
    funnel.record(f"{rule.baseline} at baseline", cohort.keep_patients(included))
    if not rule.keep_early_converters:
        included = included & ~outcomes.early
        label = f"No {rule.event} up to month {rule.landmark:g}"
        funnel.record(label, cohort.keep_patients(included))
    if rule.censored == "weight":
        known = outcomes.converter | (outcomes.follow_up.time > rule.landmark)
        label = f"Followed past month {rule.landmark:g}"
    else:
        known = outcomes.converter | outcomes.stable
        label = f"Outcome at month {rule.horizon:g} known ({(included & ~known).sum()} censored)"
    return funnel.record(label, cohort.keep_patients(included & known))


def input_visits(cohort: Cohort, protocol: Protocol, everyone: Cohort, funnel: Funnel) -> Cohort:
    coded = is_coded(everyone)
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


def without_later_static(cohort: Cohort, funnel: Funnel) -> Patients:
    """The inputs, without static values first recorded after the patient's last input visit."""
    patients = cohort.patients
    late = cohort.recorded_after(patients.months[patients.last])
    if not late.any():
        return patients
    funnel.notes.append(f"{late.sum():,} static values recorded after the input window are blank.")
    static = replace(patients.static, values=np.where(late, np.nan, patients.static.values))
    return replace(patients, static=static)


def with_required(cohort: Cohort, protocol: Protocol, funnel: Funnel) -> Cohort:
    cohort = _with_scans(cohort, protocol, funnel)
    if not protocol.require:
        return cohort
    inputs = without_later_static(cohort, Funnel())
    complete = np.all([inputs.has(name) for name in protocol.require], axis=0)
    if not complete.any():
        raise InputError(f"No patient has all the required inputs: {', '.join(protocol.require)}.")
    return funnel.record(f"With {some_of(protocol.require)}", cohort.keep_patients(complete))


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


def sample_classes(
    ids: np.ndarray, labels: np.ndarray, protocol: Protocol, seed: int
) -> np.ndarray:
    classes, sizes = np.unique(labels, return_counts=True)
    limit = min([protocol.max_per_class or len(ids), *(sizes if protocol.balance else [])])
    shuffled = np.argsort([derive_seed(seed, "sample", i) for i in ids.tolist()], kind="stable")
    chosen = np.zeros(len(ids), bool)
    for label in classes:
        chosen[shuffled[labels[shuffled] == label][:limit]] = True
    return chosen
