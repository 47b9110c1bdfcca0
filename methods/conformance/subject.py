"""A method under examination, with the fit that most checks share."""

import tempfile
from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from methods.conformance.follow_up import with_follow_up
from methods.contract import STREAMS, Context, Method
from methods.planted import PLACES, planted, split
from protocols.patients import Labelled, Patients

SEED = 7


class Fault(Exception):
    """The method broke a rule."""


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise Fault(otherwise)


def require_same(one: np.ndarray, other: np.ndarray, cause: str, tolerance: float = 1e-5) -> None:
    gap = np.abs(one - other).max()
    require(gap <= tolerance, f"{cause} moved a probability by {gap:.2g}")


class Subject:
    """A method and its data. It predicts on copies, so one fault cannot affect other checks."""

    def __init__(self, method: type[Method], folder: Path) -> None:
        self.method, self.folder = method, folder
        # A method must learn from what it says it needs; without needs, from what it reads.
        needed = {*method.needs, *(STREAMS if "imaging" in method.needs else ())}
        wanted = needed or method.sources(method.preset("quick"))
        self.places = [place for place in PLACES if place in wanted]
        self.classes = 2 if method.survival is True else 3
        self.data = planted(self.places, patients=240, classes=self.classes)
        self.test = split(self.data)[2]
        self.curve: list[Mapping[str, float]] = []

    def new(self, **context: Any) -> Method:
        return self.method(self.method.preset("quick"), Context(SEED, SEED, **context))

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def parts(self, data: Labelled) -> list[Labelled]:
        """The training and validation patients, as a run would give them to the method."""
        if self.method.survival is True and not data.follow_up:
            data = with_follow_up(data, censored=0.25)
        return [part if self.method.survival else part.uncensored() for part in split(data)[:2]]

    def fit(self, data: Labelled, **context: Any) -> Method:
        """Fit on the training and validation parts of `data`, with nothing cached beforehand."""
        train, validation = self.parts(data)
        model = self.new(cache=self.new_folder(), **context)
        model.prepare(train.patients)
        model.fit(train, validation)
        return model

    @cached_property
    def model(self) -> Method:
        return self.fit(self.data, report=lambda step, metrics: self.curve.append(dict(metrics)))

    @cached_property
    def proba(self) -> np.ndarray:
        return self.predict(self.test.patients)

    def predict(self, patients: Patients, model: Method | None = None) -> np.ndarray:
        return np.array((model or self.model).predict_proba(deepcopy(patients)))

    def reloaded(self, model: Method) -> Method:
        folder, restored = self.new_folder(), self.new()
        model.save(folder)
        restored.load(folder)
        return restored
