"""Controls: methods with restricted inputs, which show what those inputs alone can score."""

import json
from collections.abc import Collection
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from methods.contract import MEASURED, Method, Settings
from methods.estimator import Logistic
from methods.storage.arrays import reading
from methods.vectors import HistoryVector
from methods.vectors.minimal import BlanksVector, LastVisitVector, ScheduleVector, StaticVector
from protocols.patients import Labelled, Patients


class Prior(Method):
    """The training patients' class shares, for everybody."""

    name = "prior"
    group = "controls"
    weighted = True

    @classmethod
    def sources(cls, settings: Settings) -> Collection[str]:
        return ()

    def fit(self, train: Labelled, validation: Labelled) -> None:
        totals = np.bincount(train.labels, train.weights, len(train.classes))
        self.shares = totals / totals.sum()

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
    vector = LastVisitVector


class BlanksOnly(Logistic):
    """Logistic regression on which values are missing, with nothing measured."""

    name = "blanks_only"
    group = "controls"
    vector = BlanksVector
    defaults = {"C": 0.1}


class StaticOnly(Logistic):
    """Logistic regression on the static columns, such as age and sex."""

    name = "static_only"
    group = "controls"
    needs = ("static",)
    vector = StaticVector


class BestSingleInput(Logistic):
    """Logistic regression on the latest value of one input, chosen in each fold."""

    name = "best_single_input"
    group = "controls"
    encode: HistoryVector

    @classmethod
    def sources(cls, settings: Settings) -> Collection[str]:
        return MEASURED

    def fit(self, train: Labelled, validation: Labelled) -> None:
        """Choose by cross-validated log loss over `train` and `validation`, then fit on `train`.

        A small validation set alone would choose almost at random among good inputs.
        """
        from sklearn.model_selection import cross_val_predict

        self.encode = HistoryVector.fit(train.patients, self.context.cache)
        rows = np.vstack([self.rows(train.patients), self.rows(validation.patients)]).astype(float)
        labels = np.concatenate([train.labels, validation.labels])
        weights = None
        if train.weights is not None and validation.weights is not None:
            weights = np.concatenate([train.weights, validation.weights])
            weights /= weights.mean()

        def loss(columns: list[int]) -> float:
            proba = cross_val_predict(
                self.estimator(),
                rows[:, columns],
                labels,
                cv=3,
                method="predict_proba",
                params={"sample_weight": weights},
            )
            return -np.average(
                np.log(proba[np.arange(len(labels)), labels] + 1e-15), weights=weights
            )

        candidates = self.encode.latest_values(train.patients)
        self.input, self.columns = min(candidates, key=lambda candidate: loss(candidate[1]))
        table = self.table(train)
        chosen = table.rows[:, self.columns].astype(float)
        self.model = self.estimator().fit(chosen, table.labels, table.weights)

    def predict_rows(self, rows: np.ndarray) -> np.ndarray:
        return super().predict_rows(rows[:, self.columns])

    def choices(self) -> dict[str, str]:
        return {"input": self.input}

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "input.json").write_text(json.dumps([self.input, self.columns]))

    def load(self, folder: Path) -> None:
        super().load(folder)
        with reading(path := folder / "input.json"):
            self.input, self.columns = json.loads(path.read_text())


METHODS = (Prior, ScheduleOnly, BlanksOnly, StaticOnly, BestSingleInput, LastVisit)
