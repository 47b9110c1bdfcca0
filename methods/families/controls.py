"""Controls: methods with restricted inputs, which show what those inputs alone can score."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from methods.contract import Method
from methods.estimator import Logistic
from methods.storage.arrays import reading
from methods.vectors import LastVisitVector, ScheduleVector
from protocols.patients import Labelled, Patients


class Prior(Method):
    """The training patients' class shares, for everybody."""

    name = "prior"
    group = "controls"

    def fit(self, train: Labelled, validation: Labelled) -> None:
        self.shares = np.bincount(train.labels, minlength=len(train.classes)) / len(train)

    def predict_proba(self, patients: Patients) -> np.ndarray:
        return np.tile(self.shares, (len(patients), 1))

    def save(self, folder: Path) -> None:
        save_file({"shares": self.shares}, folder / "shares.safetensors")

    def load(self, folder: Path) -> None:
        with reading(path := folder / "shares.safetensors"):
            self.shares = load_file(path)["shares"]


class ScheduleOnly(Logistic):
    """Logistic regression on when visits and scans took place, with nothing measured."""

    name = "schedule_only"
    group = "controls"
    vector = ScheduleVector


class LastVisit(Logistic):
    """Logistic regression on the latest scales and the static columns."""

    name = "last_visit"
    group = "controls"
    needs = ("scales",)
    vector = LastVisitVector


METHODS = (Prior, ScheduleOnly, LastVisit)
