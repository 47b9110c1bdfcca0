"""Our own method: an ensemble of linear, kernel and tree models for classes or follow-up."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from methods.contract import Context, Range
from methods.estimator import Examples, VectorMethod
from methods.families.boosting import LightGBM
from methods.families.history.beliefs import Beliefs, beliefs
from methods.families.history.ordinal import OrdinalModel
from methods.limits import Allowed
from methods.steps import CUTS, Intervals, Steps, class_probabilities
from methods.storage.arrays import Fitted, reading
from methods.vectors import HistoryVector

CLIP = 5.0  # SDs, so that one mistyped value cannot decide a linear member's answer
FREQUENCIES = 64
FOURIER_SHARE = 1.0
EXPECTED_WEIGHTS = np.full(4, 0.25)  # linear, curved, latest, trees


@dataclass(frozen=True)
class Smooth(Fitted):
    """The three regressions.

    `curved` adds to `linear` an RBF kernel, as random Fourier features, along the columns that
    `linear` found relevant. `latest` reads only the last values and the static columns: with few
    events, the rest of a history can add more noise than signal.
    """

    columns: np.ndarray
    frequencies: np.ndarray
    linear: OrdinalModel
    curved: OrdinalModel
    latest: OrdinalModel

    @classmethod
    def fit(cls, rows: np.ndarray, steps: Steps, belief: Beliefs, seed: int) -> Self:
        columns, prior, latest_prior = belief
        rows = _clipped(rows, columns)
        linear = OrdinalModel.fit(rows, steps, prior)
        relevance = np.linalg.norm(linear.weights, axis=0) + 1e-12
        frequencies = np.random.default_rng(seed).normal(size=(len(columns), FREQUENCIES))
        frequencies *= np.sqrt(relevance / relevance.sum())[:, None]
        wider = prior.with_group(2 * FREQUENCIES, FOURIER_SHARE)
        curved = OrdinalModel.fit(_with_fourier(rows, frequencies), steps, wider)
        return cls(
            columns, frequencies, linear, curved, OrdinalModel.fit(rows, steps, latest_prior)
        )

    def __call__(self, rows: np.ndarray) -> list[np.ndarray]:
        rows = _clipped(rows, self.columns)
        return [
            self.linear(rows),
            self.curved(_with_fourier(rows, self.frequencies)),
            self.latest(rows),
        ]


class HistoryEnsemble(VectorMethod):
    """Bayesian ordinal regressions and boosted trees on the history summary, weighted per fold."""

    name = "history_ensemble"
    group = "history"
    survival = "optional"
    model_file = "smooth.safetensors"
    defaults = {"firmness": 5.0, "weight_firmness": 20.0, "num_leaves": 8, "feature_fraction": 0.3}
    space = {
        "firmness": Range(0.5, 50.0, log=True),
        "num_leaves": Range(4, 32, log=True),
        "feature_fraction": Range(0.1, 0.8),
    }
    limits = LightGBM.limits | {"firmness": Allowed(0.01), "weight_firmness": Allowed(0.01)}
    encode: HistoryVector

    def fit_rows(self, train: Examples, validation: Examples, classes: int) -> None:
        self.intervals = None
        if train.follow_up and train.weights is not None:
            self.intervals = Intervals.fit(train.follow_up, CUTS)
        steps, held_out = self._steps(train, classes), self._steps(validation, classes)
        belief = beliefs(self.encode, train, self.settings["firmness"], timed=bool(self.intervals))
        self.smooth = Smooth.fit(train.rows, steps, belief, self.context.seed)
        self.trees = self._new_trees()
        self.trees.fit_rows(steps.table(train.rows), held_out.table(validation.rows), classes=2)
        likelihoods = held_out.likelihoods(self._passing(validation.rows))
        self.weights = mixture_weights(likelihoods, self.settings["weight_firmness"])

    def predict_rows(self, rows: np.ndarray) -> np.ndarray:
        convert = self.intervals.probabilities if self.intervals else class_probabilities
        return np.tensordot(self.weights, [convert(p) for p in self._passing(rows)], axes=1)

    def save_model(self, path: Path) -> None:
        save_file(self.smooth.state() | {"weights": self.weights}, path)
        self.trees.save_model(path.with_name(LightGBM.model_file))
        if self.intervals:
            self.intervals.save(path.parent)

    def load_model(self, path: Path) -> None:
        arrays = load_file(path)
        if "latest.weights" not in arrays:  # release 0.1.0 had no such member, so it weighs 0
            arrays |= OrdinalModel.from_state(arrays, "linear.").state("latest.")
            arrays["weights"] = np.insert(arrays["weights"], 2, 0)
        self.smooth, self.weights = Smooth.from_state(arrays), arrays["weights"]
        timed = path.with_name(Intervals.file).exists()
        self.intervals = Intervals.load(path.parent) if timed else None
        self.trees = self._new_trees()
        with reading(trees := path.with_name(LightGBM.model_file)):
            self.trees.load_model(trees)

    def _steps(self, table: Examples, classes: int) -> Steps:
        if self.intervals and table.follow_up:
            return self.intervals.steps(table.follow_up)
        return Steps.of_classes(table.labels, classes)

    def _passing(self, rows: np.ndarray) -> np.ndarray:
        """(members, patients, steps)"""
        steps = len(self.smooth.linear.intercepts)
        return np.stack([*self.smooth(rows), self.trees.passing(rows, steps)])

    def _new_trees(self) -> LightGBM:
        # Random split points make smoother trees, which suits noisy measurements.
        settings = LightGBM.defaults | {"extra_trees": True, "patience": 50}
        settings |= {name: self.settings[name] for name in ("num_leaves", "feature_fraction")}
        return LightGBM(settings, Context(self.context.seed))


def mixture_weights(likelihoods: np.ndarray, firmness: float) -> np.ndarray:
    """Fit mixture weights to `likelihoods` (members, patients) by expectation maximisation.

    A Dirichlet prior of `firmness` pseudo-counts shrinks them towards `EXPECTED_WEIGHTS`.
    """
    weights = EXPECTED_WEIGHTS
    for _ in range(200):
        joint = weights[:, None] * (likelihoods + 1e-12)
        counts = (joint / joint.sum(axis=0)).sum(axis=1) + firmness * EXPECTED_WEIGHTS
        weights = counts / counts.sum()
    return weights


def _clipped(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return rows[:, columns].astype(float).clip(-CLIP, CLIP)


def _with_fourier(rows: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    phases = rows @ frequencies
    return np.hstack([rows, np.cos(phases), np.sin(phases)])
