"""The stored predictions as arrays, with every method lined up on the same patients."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd

from protocols.metrics import pick_threshold, threshold_scores, weighted_scores


@dataclass(frozen=True)
class Part:
    """One role of one fold: `proba` is (methods, patients, classes)."""

    ids: np.ndarray
    labels: np.ndarray
    proba: np.ndarray


@dataclass(frozen=True)
class FoldPredictions:
    """`patients` are the test patients' positions in `Predictions.ids`."""

    repeat: int
    number: int
    validation: Part
    test: Part
    patients: np.ndarray

    def thresholds(self, focus: int) -> list[float]:
        """Each method's threshold for Sens@90Spe, picked on the validation patients."""
        positive = self.validation.labels == focus
        return [pick_threshold(proba[:, focus], positive) for proba in self.validation.proba]

    def scores(self, focus: int, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Every metric as (methods, draws), for `weights` of shape (test patients, draws)."""
        labels = self.test.labels
        scores = [
            weighted_scores(labels, proba, weights)
            | threshold_scores(proba[:, focus] >= threshold, labels == focus, weights)
            for proba, threshold in zip(self.test.proba, self.thresholds(focus), strict=True)
        ]
        return {metric: np.array([own[metric] for own in scores]) for metric in scores[0]}


@dataclass(frozen=True)
class Predictions:
    """`ids` and `labels` hold each tested patient once."""

    methods: list[str]
    ids: np.ndarray
    labels: np.ndarray
    folds: list[FoldPredictions]

    @classmethod
    def of(cls, methods: list[str], parts: Mapping[tuple[int, int], tuple[Part, Part]]) -> Self:
        """From the validation and test part of each (repeat, fold), in that order."""
        if not methods:
            return cls([], np.array([], str), np.array([], int), [])
        tests = [test for _, test in parts.values()]
        ids, first = np.unique(np.concatenate([test.ids for test in tests]), return_index=True)
        folds = [
            FoldPredictions(*place, validation, test, ids.searchsorted(test.ids))
            for place, (validation, test) in parts.items()
        ]
        return cls(methods, ids, np.concatenate([test.labels for test in tests])[first], folds)

    def table(self, classes: tuple[str, ...]) -> pd.DataFrame:
        """The layout of predictions.csv: a row for each method, fold, role and patient."""
        columns = ["method", "repeat", "fold", "role", "patient", "label"]
        names = [f"p_{name}" for name in classes]
        parts = [(f, role, getattr(f, role)) for f in self.folds for role in ("validation", "test")]
        if not parts:
            return pd.DataFrame(columns=[*columns, *names])
        keys = pd.concat(
            pd.DataFrame(
                {"repeat": f.repeat, "fold": f.number, "role": role, "patient": part.ids}
            ).assign(label=np.array(classes)[part.labels])
            for f, role, part in parts
        )
        table = pd.DataFrame({"method": self.methods}).merge(keys, how="cross")
        table[names] = np.hstack([part.proba for *_, part in parts]).reshape(-1, len(classes))
        return table

    @property
    def passes(self) -> list[list[FoldPredictions]]:
        """Groups of folds that predict every patient once: repeats, or external fold models."""
        if len(self.folds[0].patients) == len(self.ids):
            return [[fold] for fold in self.folds]
        return [list(folds) for _, folds in groupby(self.folds, lambda fold: fold.repeat)]

    def pooled(self, method: str) -> np.ndarray:
        """A method's test probabilities, (passes, patients, classes)."""
        position, passes = self.methods.index(method), self.passes
        proba = np.empty((len(passes), len(self.ids), self.folds[0].test.proba.shape[2]))
        for number, folds in enumerate(passes):
            for fold in folds:
                proba[number, fold.patients] = fold.test.proba[position]
        return proba
