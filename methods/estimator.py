"""Methods that see one row of numbers a patient."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from methods.contract import Method, Range, Settings
from methods.neural.settings import Allowed, Limits, check
from methods.storage.estimators import load_estimator, reading, save_estimator
from methods.vectors import GridVector, HistoryVector, Vector
from protocols.patients import Labelled, Patients

__all__ = ["EstimatorMethod", "GridVector", "HistoryVector", "Logistic", "VectorMethod"]

Table = tuple[np.ndarray, np.ndarray]  # rows and their labels


class VectorMethod(Method):
    """Fits and stores the class's `vector`, and leaves the model on its rows to a subclass.

    `limits` holds the values that each setting may take.
    """

    vector: ClassVar[type[Vector]] = HistoryVector
    limits: ClassVar[Limits] = {}
    model_file: ClassVar[str]

    @abstractmethod
    def fit_rows(self, train: Table, validation: Table, classes: int) -> None: ...

    @abstractmethod
    def predict_rows(self, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def save_model(self, path: Path) -> None: ...

    @abstractmethod
    def load_model(self, path: Path) -> None: ...

    def prepare(self, patients: Patients) -> Settings:
        check(self.name, self.settings, self.limits)
        return {}

    def rows(self, patients: Patients) -> np.ndarray:
        return self.encode(patients, self.context.cache)

    def fit(self, train: Labelled, validation: Labelled) -> None:
        self.encode = self.vector.fit(train.patients, self.context.cache)
        self.fit_rows(
            (self.rows(train.patients), train.labels),
            (self.rows(validation.patients), validation.labels),
            len(train.classes),
        )

    def predict_proba(self, patients: Patients) -> np.ndarray:
        return np.asarray(self.predict_rows(self.rows(patients)), float)

    def save(self, folder: Path) -> None:
        self.encode.save(folder)
        self.save_model(folder / self.model_file)

    def load(self, folder: Path) -> None:
        self.encode = self.vector.load(folder)
        with reading(path := folder / self.model_file):
            self.load_model(path)


class EstimatorMethod(VectorMethod):
    """A scikit-learn classifier or pipeline as a method: give it a `name` and an `estimator`.

    `vector` is `HistoryVector` unless set to `GridVector`. Each `random_state` left at None gets
    the fit's seed. `trusted` lists the classes, or dotted names, that the fitted estimator holds
    beyond the ordinary ones, so that it may be loaded again.
    """

    trusted: ClassVar[tuple[str | type, ...]] = ()
    model_file = "estimator.skops"

    @abstractmethod
    def estimator(self) -> Any:
        """A new classifier with `predict_proba`, built from `self.settings`."""

    def fit_rows(self, train: Table, validation: Table, classes: int) -> None:
        self.model = self.estimator()
        if not hasattr(self.model, "predict_proba"):
            raise TypeError(
                f"{type(self.model).__name__} gives no probabilities; "
                "wrap it in sklearn.calibration.CalibratedClassifierCV."
            )
        seeds = {
            name: self.context.seed
            for name, value in self.model.get_params().items()
            if name.endswith("random_state") and value is None
        }
        rows, labels = train
        self.model.set_params(**seeds).fit(rows.astype(float), labels)

    def predict_rows(self, rows: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(rows.astype(float))

    def save_model(self, path: Path) -> None:
        save_estimator(self.model, path)

    def load_model(self, path: Path) -> None:
        self.model = load_estimator(path, self.trusted)


class Logistic(EstimatorMethod):
    """Multinomial logistic regression with a ridge penalty of 1 / `C`."""

    defaults = {"C": 1.0}
    space = {"C": Range(1e-3, 1e2, log=True)}
    limits = {"C": Allowed(1e-9)}

    def estimator(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=2000, **self.settings)
