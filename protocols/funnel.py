"""The participant flow: how many patients are left after each step of a protocol."""

from dataclasses import dataclass, field

from protocols.cohort import Cohort


@dataclass(frozen=True)
class Step:
    label: str
    patients: int
    visits: int
    mri: int
    pet: int


@dataclass
class Funnel:
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def record(self, label: str, cohort: Cohort) -> Cohort:
        patients = cohort.patients
        scans = {name: int(stream.available.sum()) for name, stream in patients.streams.items()}
        mri, pet = scans.get("mri", 0), scans.get("pet", 0)
        self.steps.append(Step(label, len(patients), len(patients.months), mri, pet))
        return cohort
