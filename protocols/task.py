"""From a cohort and a protocol to inputs and labels."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from protocols import conversion, inclusion
from protocols.cohort import UNDIAGNOSED, Cohort
from protocols.columns import protocol_columns
from protocols.errors import InputError, some_of
from protocols.folds import Fold, make_folds
from protocols.funnel import Funnel
from protocols.patients import Labelled, Patients
from protocols.protocol import Protocol
from protocols.schedule import attended


@dataclass(frozen=True)
class Task:
    """A cohort under a protocol.

    Attributes:
        protocol: The protocol.
        data: The included patients' inputs and outcomes.
        focus: The class of Sens@90Spe.
        baseline: The name of each patient's first diagnosis.
        funnel: Who was left after each step.
        cohort: Everyone who was read, with their whole history and the protocol's columns.
    """

    protocol: Protocol
    data: Labelled
    focus: int
    baseline: np.ndarray
    funnel: Funnel
    cohort: Cohort

    @property
    def attributes(self) -> dict[str, np.ndarray]:
        """The included patients' `Cohort.attributes`."""
        included = np.isin(self.cohort.patients.ids, self.data.patients.ids)
        return {name: values[included] for name, values in self.cohort.attributes.items()}

    def folds(self, seed: int, repeats: int) -> list[Fold]:
        protocol, sites = self.protocol, None
        if key := protocol.split_by:
            sites = self.attributes.get(key, np.full(len(self.data), ""))
            if len(unknown := self.data.patients.ids[sites == ""].tolist()):
                raise InputError(
                    f'split_by = "{key}" needs each patient\'s {key}, which {len(unknown)} lack: '
                    f'{some_of(unknown)}. In a cohort.toml, name its column as {key} = "column".'
                )
        return make_folds(
            self.data, seed, repeats, protocol.folds, protocol.validation_share, sites
        )

    def without(self, inputs: Collection[str]) -> Labelled:
        """The same patients, as if these inputs had never been collected."""
        if not inputs:
            return self.data
        ids = self.data.patients.ids
        patients = withhold(self.cohort, self.protocol, ids, inputs, labelled=True)
        return replace(self.data, patients=patients)


def make_task(cohort: Cohort, protocol: Protocol, seed: int = 0) -> Task:
    funnel = Funnel()
    cohort = funnel.record("Read", protocol_columns(cohort, protocol, funnel))
    rule, follow_up = protocol.conversion, None
    if rule:
        classes, outcomes = conversion.CLASSES, conversion.find_outcomes(cohort, rule)
        kept = inclusion.input_visits(
            inclusion.at_risk(cohort, outcomes, rule, funnel), protocol, cohort, funnel
        )
        kept = inclusion.with_required(kept, protocol, funnel)
        included = np.isin(cohort.patients.ids, kept.patients.ids)
        follow_up = outcomes.follow_up.take(included) if rule.censored == "weight" else None
        labels = follow_up.labels if follow_up else outcomes.converter[included]
    else:
        classes = cohort.classes
        kept = inclusion.until_last_diagnosis(
            inclusion.input_visits(cohort, protocol, cohort, funnel)
        )
        kept = inclusion.with_required(
            funnel.record("Up to the last diagnosed visit", kept), protocol, funnel
        )
        labels = kept.diagnoses[kept.patients.last]
    focus = protocol.focus or classes[-1]
    if focus not in classes:
        raise InputError(f"The protocol's focus {focus!r} is not one of {', '.join(classes)}.")

    if protocol.balance or protocol.max_per_class:
        chosen = inclusion.sample_classes(kept.patients.ids, labels, protocol, seed)
        kept, labels = funnel.record("Sampled by class", kept.keep_patients(chosen)), labels[chosen]
    if rule and rule.keep_early_converters:
        early = np.isin(cohort.patients.ids[outcomes.early], kept.patients.ids).sum()
        funnel.notes.append(
            f"{early} of {(labels == 1).sum()} converters were already diagnosed inside the input "
            f"window (up to month {rule.landmark:g}), so this is partly detection. "
            "conversion5fold is a true forecast."
        )

    baseline = np.array([*cohort.classes, ""])[kept.diagnoses[kept.patients.first]]
    inputs = inclusion.without_later_static(kept, funnel)
    weights = follow_up.weights() if follow_up else None
    data = Labelled(inputs, labels.astype(np.int64), classes, follow_up, weights)
    return Task(protocol, data, classes.index(focus), baseline, funnel, cohort)


def select_inputs(cohort: Cohort, protocol: Protocol) -> tuple[Patients, Funnel]:
    """The inputs that the protocol gives a method, for patients who need no label."""
    funnel = Funnel()
    cohort = at_risk = funnel.record("Read", protocol_columns(cohort, protocol, funnel))
    if rule := protocol.conversion:
        first = cohort.diagnoses[cohort.patients.first]
        outcomes = conversion.find_outcomes(cohort, rule)
        eligible = outcomes.eligible | (first == UNDIAGNOSED)
        at_risk = cohort.keep_patients(eligible & (rule.keep_early_converters | ~outcomes.early))
        funnel.record("At risk, as far as is known", at_risk)
    visits = inclusion.with_required(
        inclusion.input_visits(at_risk, protocol, cohort, funnel), protocol, funnel
    )
    return inclusion.without_later_static(visits, funnel), funnel


def withhold(
    cohort: Cohort, protocol: Protocol, ids: np.ndarray, inputs: Collection[str], labelled: bool
) -> Patients:
    """The inputs of the patients `ids`, as if some had never been collected.

    Visits are chosen anew, since one that only such an input attests would give that input away.
    """
    funnel = Funnel()
    kept = protocol_columns(cohort, protocol, funnel).keep_patients(
        np.isin(cohort.patients.ids, ids)
    )
    kept = replace(kept, patients=kept.patients.without(inputs))
    # An undiagnosed patient with nothing else measured keeps the baseline, for the static columns.
    alone = kept.patients.count(attended(kept)) == 0
    baseline = alone[kept.patients.owner] & (kept.patients.order == 0)
    kept = replace(kept, diagnoses=np.where(baseline, 0, kept.diagnoses))
    kept = inclusion.input_visits(kept, protocol, cohort, funnel)
    if labelled and not protocol.conversion:
        kept = inclusion.until_last_diagnosis(kept)
    if len(lost := np.setdiff1d(ids, kept.patients.ids).tolist()):
        raise InputError(
            f"Without {some_of(list(inputs))}, these patients have no visit: {some_of(lost)}. "
            "Leave them out, or `require` another input."
        )
    return inclusion.without_later_static(kept, funnel)
