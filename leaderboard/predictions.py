"""The stored predictions as arrays, with every method lined up on the same patients."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from leaderboard.results import Results
from protocols.errors import InputError


@dataclass(frozen=True)
class Part:
    """One role of one fold: `proba` is (methods, patients, classes)."""

    ids: np.ndarray
    labels: np.ndarray
    proba: np.ndarray


@dataclass(frozen=True)
class Fold:
    """`patients` are the test patients' positions in `Predictions.ids`."""

    repeat: int
    number: int
    validation: Part
    test: Part
    patients: np.ndarray


@dataclass(frozen=True)
class Predictions:
    """`ids` and `labels` hold each tested patient once."""

    methods: list[str]
    ids: np.ndarray
    labels: np.ndarray
    folds: list[Fold]

    @property
    def passes(self) -> list[list[Fold]]:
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


def line_up(results: Results) -> Predictions:
    methods = list(results.run.rows)
    if not methods:
        return Predictions([], np.array([], str), np.array([], int), [])
    table = results.predictions
    groups = table.groupby(["repeat", "fold", "role"], observed=True).indices
    parts = {key: _part(table.iloc[rows], methods, results) for key, rows in groups.items()}
    tests = {key[:2]: parts[key] for key in sorted(parts) if key[2] == "test"}
    ids, first = np.unique(np.concatenate([p.ids for p in tests.values()]), return_index=True)
    labels = np.concatenate([part.labels for part in tests.values()])[first]
    folds = [
        Fold(repeat, number, parts[repeat, number, "validation"], test, ids.searchsorted(test.ids))
        for (repeat, number), test in tests.items()
    ]
    return Predictions(methods, ids, labels, folds)


def _part(rows: pd.DataFrame, methods: list[str], results: Results) -> Part:
    classes = results.run.classes
    rows = rows[rows["method"].isin(methods)]
    method = pd.Index(methods).get_indexer(rows["method"])
    patient, ids = pd.factorize(rows["patient"].astype(str), sort=True)
    label = pd.Index(classes).get_indexer(rows["label"].astype(str))

    seen = np.zeros((len(methods), len(ids)), int)
    np.add.at(seen, (method, patient), 1)
    labels = np.empty(len(ids), int)
    labels[patient] = label
    proba = np.zeros((*seen.shape, len(classes)))
    proba[method, patient] = rows[[f"p_{name}" for name in classes]].to_numpy(float)
    faults = {
        "do not hold each patient once for every method": (seen != 1).any(),
        "hold unknown or conflicting labels": ((label < 0) | (labels[patient] != label)).any(),
        "hold blank or infinite probabilities": not np.isfinite(proba).all(),
    }
    for fault, found in faults.items():
        if found:
            first = rows.iloc[0]
            raise InputError(
                f"The {first['role']} predictions of repeat {first['repeat']}, fold "
                f"{first['fold']} {fault}. Run the methods again into a new folder."
            )
    return Part(np.asarray(ids, str), labels, proba)
