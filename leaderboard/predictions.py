"""The stored predictions as arrays, with every method lined up on the same patients."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd

from protocols.censoring import CENSORED, CENSORED_NAME, FollowUp
from protocols.metrics import (
    C_INDEX,
    concordance,
    pick_threshold,
    threshold_scores,
    weighted_scores,
)


@dataclass(frozen=True)
class Part:
    """One role of one fold: `proba` is (methods, patients, classes).

    `censoring` holds the censoring weights, if anyone is censored. Such a patient has the label
    `CENSORED` and the weight 0.
    """

    ids: np.ndarray
    labels: np.ndarray
    proba: np.ndarray
    censoring: np.ndarray | None = None
    follow_up: FollowUp | None = None

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.ids)) if self.censoring is None else self.censoring

    def scores(
        self, focus: int, flagged: np.ndarray, draws: np.ndarray, ranked: bool = True
    ) -> dict[str, np.ndarray]:
        """Every metric as (methods, draws), with the censoring weights applied.

        `flagged` (methods, patients) says who reaches the threshold for Sens@90Spe, and `draws`
        (patients, draws) how often each patient counts. The areas and Uno's C need `ranked`.
        """
        weights = draws if self.censoring is None else draws * self.censoring[:, None]
        each = [
            weighted_scores(self.labels, proba, weights, ranked)
            | threshold_scores(called, self.labels == focus, weights)
            for proba, called in zip(self.proba, flagged, strict=True)
        ]
        scores = {metric: np.array([own[metric] for own in each]) for metric in each[0]}
        if self.follow_up and ranked:
            scores[C_INDEX] = concordance(self.proba[..., 1], self.follow_up, self.weights, draws)
        return scores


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
        if focus not in self._thresholds:
            part = self.validation
            self._thresholds[focus] = [
                pick_threshold(p[:, focus], part.labels == focus, part.weights) for p in part.proba
            ]
        return self._thresholds[focus]

    @cached_property
    def _thresholds(self) -> dict[int, list[float]]:
        return {}

    def flagged(self, focus: int) -> np.ndarray:
        """Which test patients reach each method's threshold, as (methods, patients)."""
        return self.test.proba[..., focus] >= np.array(self.thresholds(focus))[:, None]

    def scores(self, focus: int, draws: np.ndarray) -> dict[str, np.ndarray]:
        """`Part.scores` of the test patients."""
        return self.test.scores(focus, self.flagged(focus), draws)


@dataclass(frozen=True)
class Predictions:
    """`ids`, `labels`, `weights` and `follow_up` hold each tested patient once."""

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

    @property
    def known(self) -> np.ndarray:
        """Who is not censored."""
        return self.labels != CENSORED

    @cached_property
    def weights(self) -> np.ndarray:
        """The censoring weights: 1 where nobody is censored."""
        return self._gather([fold.test.weights for fold in self.folds])

    @cached_property
    def follow_up(self) -> FollowUp | None:
        """Times and events, in a forecast that keeps censored patients."""
        if not (parts := [fold.test.follow_up for fold in self.folds if fold.test.follow_up]):
            return None
        time, event = self._gather([p.time for p in parts]), self._gather([p.event for p in parts])
        return replace(parts[0], time=time, event=event)

    def shares(self, n_classes: int) -> np.ndarray:
        """Each class's weighted share. The converters' equals the Kaplan-Meier risk."""
        return (self.labels == np.arange(n_classes)[:, None]) @ self.weights / self.weights.sum()

    def _gather(self, values: list[np.ndarray]) -> np.ndarray:
        """From a value for each fold's test patients to one for each patient."""
        places = np.concatenate([fold.patients for fold in self.folds])
        return np.concatenate(values)[np.unique(places, return_index=True)[1]]

    def table(self, classes: tuple[str, ...]) -> pd.DataFrame:
        """The layout of predictions.csv: a row for each method, fold, role and patient."""
        columns = ["method", "repeat", "fold", "role", "patient", "label"]
        names = [f"p_{name}" for name in classes]
        parts = [(f, role, getattr(f, role)) for f in self.folds for role in ("validation", "test")]
        if not parts:
            return pd.DataFrame(columns=[*columns, *names, "weight"])
        keys = pd.concat(
            pd.DataFrame(
                {"repeat": f.repeat, "fold": f.number, "role": role, "patient": part.ids}
            ).assign(label=np.array([*classes, CENSORED_NAME])[part.labels])
            for f, role, part in parts
        )
        table = pd.DataFrame({"method": self.methods}).merge(keys, how="cross")
        table[names] = np.hstack([part.proba for *_, part in parts]).reshape(-1, len(classes))
        weights = np.concatenate([part.weights for *_, part in parts])
        return table.assign(weight=np.tile(weights, len(self.methods)))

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
