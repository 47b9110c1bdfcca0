"""What a report must say of a task's inputs: that they are circular, or never seen."""

import re

from bench.datasets.tables.sheets import key
from protocols.errors import InputError, some_of
from protocols.task import Task

# Patterns of normalised names. Clinicians everywhere stage by the CDR.
_CDR = r"(global|nacc)?cdr.*|cd(global|sob|memory|orient|judge|commun|home|care)"
_NACC_CDR = r"memory|orient|judgment|commun|homehobb|perscare"
_ADNI_CRITERIA = r"mmse(bl)?|mmscore|l(del|imm)total(bl)?|logmem.*"


def circularity(task: Task) -> list[str]:
    """A note for the report, if a staging task has such inputs."""
    patients, source = task.data.patients, task.cohort.source
    adni = source.kind == "adni" or "adni" in source.name.lower()
    pattern = "|".join([_CDR, *[_ADNI_CRITERIA] * adni, *[_NACC_CDR] * (source.kind == "nacc")])
    names = [
        name
        for name in (*patients.scales.names, *patients.static.names)
        if any(re.fullmatch(pattern, key(part)) for part in (name, name.rpartition(".")[2]))
    ]
    if task.protocol.conversion or not names:
        return []
    basis = "ADNI diagnoses by the CDR, the MMSE and logical memory"
    return [
        f"Staging from {', '.join(names)} is circular: "
        f"{basis if adni else 'clinicians base the diagnosis on the CDR'}. A row that reads "
        "these partly reads the label, so its scores overstate what it can detect."
    ]


def unused_inputs(task: Task) -> list[str]:
    """A note on the inputs that the protocol leaves blank. One that a study names is refused."""
    read, used = task.cohort.patients, task.data.patients
    names = [*used.scales.names, *used.static.names, *used.streams]
    blank = [name for name in names if read.has(name).any() and not used.has(name).any()]
    if not blank or not len(used):
        return []
    problem = f"No patient has {some_of(blank, 20)} at the visits that {task.protocol.name} uses"
    if {*blank} & {*task.cohort.added}:
        raise InputError(f"{problem}. Leave it out of the study, or choose another protocol.")
    return [f"{problem}, so no method learns from it."]
