"""Methods that see one row of numbers a patient."""

from abc import abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from methods.contract import Method, Range, Settings
from methods.limits import Allowed
from methods.storage.arrays import reading
from methods.storage.estimators import load_estimator, parts_of, save_estimator
from methods.vectors import GridVector, HistoryVector, Vector
from methods.weighting import fit_weighted
from protocols.censoring import FollowUp
from protocols.patients import Labelled, Patients

__all__ = ["EstimatorMethod", "GridVector", "HistoryVector", "Logistic", "VectorMethod"]

NO_PROBABILITIES = "gives no probabilities; wrap it in sklearn.calibration.CalibratedClassifierCV."


class Examples(NamedTuple):
    """One row a patient, with the outcomes of `Labelled`."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None = None
    follow_up: FollowUp | None = None


class VectorMethod(Method):
    """A method on one row of numbers a patient. A subclass fits, applies and saves the model.

    Attributes:
        vector: The `Vector` that makes the rows, which this class fits and saves.
        impute: Whether blanks are filled. If False they are NaN.
        model_file: The name of the file that `save_model` and `load_model` are given.
    """

    weighted = True
    vector: ClassVar[type[Vector]] = HistoryVector
    impute: ClassVar[bool] = True
    model_file: ClassVar[str]

    @abstractmethod
    def fit_rows(self, train: Examples, validation: Examples, classes: int) -> None: ...

    @abstractmethod
    def predict_rows(self, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def save_model(self, path: Path) -> None: ...

    @abstractmethod
    def load_model(self, path: Path) -> None: ...

    @classmethod
    def sources(cls, settings: Settings) -> Collection[str]:
        return cls.vector.sources

    def rows(self, patients: Patients) -> np.ndarray:
        return self.encode(patients, self.context.cache, self.impute)

    def table(self, part: Labelled) -> Examples:
        """The weights get a mean of 1, so that a penalty is as strong as without them."""
        weights = None if part.weights is None else part.weights / part.weights.mean()
        return Examples(self.rows(part.patients), part.labels, weights, part.follow_up)

    def fit(self, train: Labelled, validation: Labelled) -> None:
        self.encode = self.vector.fit(train.patients, self.context.cache)
        self.fit_rows(self.table(train), self.table(validation), len(train.classes))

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
    """A scikit-learn classifier or pipeline as a method. A subclass defines `estimator`.

    The estimator gets one standardised row a patient. Each `random_state` that is None gets the
    fit's seed. Censoring weights arrive as `sample_weight`, or else by resampling.

    Args:
        settings: A value for each key of `defaults`.
        context: The seeds, device and folders of this fit.

    Attributes:
        vector: `HistoryVector` (the default) or `GridVector`.
        impute: Set it to False to get blanks as NaN.
        trusted: Classes or dotted names that fitting adds to the estimator, beyond the usual ones.
            Loading refuses any class that is neither listed nor a part of `estimator()`.

    Example:
        >>> from sklearn.neighbors import KNeighborsClassifier
        >>> from methods.contract import Context
        >>> from methods.planted import planted, split
        >>> class Neighbours(EstimatorMethod):
        ...     defaults = {"n_neighbors": 15}
        ...
        ...     def estimator(self):
        ...         return KNeighborsClassifier(**self.settings)
        >>> train, validation, test = split(planted())
        >>> method = Neighbours(Neighbours.defaults, Context(seed=0))
        >>> method.fit(train, validation)
        >>> method.predict_proba(test.patients).shape
        (60, 2)
    """

    trusted: ClassVar[tuple[str | type, ...]] = ()
    model_file = "estimator.skops"

    @abstractmethod
    def estimator(self) -> Any:
        """Return a new classifier with `predict_proba`, built from `self.settings`."""

    def fit_rows(self, train: Examples, validation: Examples, classes: int) -> None:
        self.model = self.estimator()
        if not hasattr(self.model, "predict_proba"):
            raise TypeError(f"{type(self.model).__name__} {NO_PROBABILITIES}")
        seeds = {
            name: self.context.seed
            for name, value in self.model.get_params().items()
            if name.endswith("random_state") and value is None
        }
        self.model.set_params(**seeds)
        rows = train.rows.astype(float)
        fit_weighted(self.model, rows, train.labels, train.weights, self.context.seed)

    def predict_rows(self, rows: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(rows.astype(float))

    def save_model(self, path: Path) -> None:
        save_estimator(self.model, path)

    def load_model(self, path: Path) -> None:
        self.model = load_estimator(path, [*self.trusted, *parts_of(self.estimator())])


class Logistic(EstimatorMethod):
    """Multinomial logistic regression with a ridge penalty of 1 / `C`."""

    defaults = {"C": 1.0}
    space = {"C": Range(1e-3, 1e2, log=True)}
    limits = {"C": Allowed(1e-9)}

    def estimator(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        # scikit-learn 1.10 replaces C by its inverse, and no longer promises a default solver.
        settings = {"solver": "lbfgs", "max_iter": 2000, **self.settings}
        if "C" in settings and "alpha" in LogisticRegression().get_params():
            settings["alpha"] = 1 / settings.pop("C")
        return LogisticRegression(**settings)
