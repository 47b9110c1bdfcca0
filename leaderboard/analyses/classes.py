"""Confusion matrices, per-class scores, and ROC, precision-recall and calibration curves."""

import numpy as np
import pandas as pd

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.board import Board
from leaderboard.predictions import Predictions
from leaderboard.statistics.influence import influence_noise
from leaderboard.statistics.paired import critical_value
from leaderboard.statistics.sites import clustered, site_shares
from protocols.calibration import CALIBRATION, calibration_line
from protocols.metrics import CALIBRATION_BINS, areas, class_scores, predicted_class

GRID = np.linspace(0, 1, 101)
Curve = tuple[np.ndarray, np.ndarray]


def confusion(predictions: Predictions, method: str) -> np.ndarray:
    """Patients by true class (rows) and predicted class, weighted, and averaged over the passes."""
    pooled = predictions.pooled(method)
    counts = np.zeros((pooled.shape[2],) * 2)
    for proba in pooled:
        np.add.at(counts, (predictions.labels, predicted_class(proba)), predictions.weights)
    return counts / len(pooled)


def per_class(board: Board) -> pd.DataFrame:
    """Precision, recall and F1 of the pooled test patients, and one-vs-rest AUC over folds."""
    predictions, rows = board.predictions, []
    for method in board.ranking:
        pooled = predictions.pooled(method)
        labels = np.tile(predictions.labels, len(pooled))
        weights = np.tile(predictions.weights, len(pooled))[:, None]
        scores = class_scores(labels, np.vstack(list(pooled)), weights)[..., 0]
        for label, name in enumerate(board.run.classes):
            folds = _one_vs_rest(predictions, method, label)
            auc = np.mean([areas(risk, truth, own[:, None])[0] for risk, truth, own in folds])
            rows.append((method, name, (predictions.labels == label).sum(), *scores[:, label], auc))
    columns = ["method", "class", "patients", "precision", "recall", "f1", "roc_auc"]
    return pd.DataFrame(rows, columns=columns)


def ranking_curves(predictions: Predictions, method: str, label: int) -> tuple[Curve, Curve]:
    """The ROC and precision-recall curves, each the mean of the folds' curves on a grid."""
    sensitivities, precisions = [], []
    for scores, positive, weights in _one_vs_rest(predictions, method, label):
        step = np.unique(-scores, return_inverse=True)[1]
        true, false = (np.bincount(step, weights * side).cumsum() for side in (positive, ~positive))
        recall = true / true[-1]
        sensitivities.append(np.interp(GRID, np.r_[0, false / false[-1]], np.r_[0, recall]))
        precisions.append((true / (true + false))[recall.searchsorted(GRID[1:] - 1e-9)])
    roc = np.r_[0, GRID], np.r_[0, np.mean(sensitivities, axis=0)]
    return roc, (GRID[1:], np.mean(precisions, axis=0))


def calibration(predictions: Predictions, method: str, label: int) -> Curve:
    """Mean probability and observed share, in bins of about equally many patients.

    Under censoring, a bin's observed share is its own Kaplan-Meier estimate at the horizon.
    """
    pooled = predictions.pooled(method)[:, :, label]
    scores, patients = pooled.ravel(), np.tile(np.arange(len(predictions.ids)), len(pooled))
    count = np.clip(predictions.known.sum() // (2 * SMALLEST_GROUP), 1, CALIBRATION_BINS)
    bins = np.quantile(scores, np.arange(1, count) / count).searchsorted(scores)
    points = [
        (scores[bins == number].mean(), _observed(predictions, own, label))
        for number in range(count)
        if predictions.known[own := patients[bins == number]].sum() >= SMALLEST_GROUP * len(pooled)
    ]
    predicted, observed = np.reshape(points, (-1, 2)).T
    return predicted, observed


def calibration_lines(board: Board) -> pd.DataFrame:
    """The focus class's calibration slope and intercept, with 95% sandwich intervals.

    They are fitted to each pass's pooled test patients, since a single fold's slope is unstable.
    """
    predictions, focus, sites, rows = board.predictions, board.run.focus_label, board.sites, []
    positive, weights = predictions.labels == focus, predictions.weights
    for method in board.ranking:
        pooled = predictions.pooled(method)[..., focus]
        fits = [calibration_line(scores, positive, weights) for scores in pooled]
        values, influence = (np.mean(own, axis=0) for own in zip(*fits, strict=True))
        # A constant predictor differs between folds, which is no slope.
        if not any(np.ptp(risk) for risk, *_ in _one_vs_rest(predictions, method, focus)):
            values[0] = np.nan
        noise = influence_noise(influence, 1)
        if sites is not None:
            summed = np.array([np.bincount(sites, own) for own in influence])
            noise = clustered(noise, summed, site_shares(sites, weights, sites.max() + 1), 1)
        reach = critical_value(noise.degrees) * noise.error
        rows.append((method, *np.ravel([values, values - reach, values + reach], "F")))
    columns = [name + end for name in CALIBRATION for end in ("", "_low", "_high")]
    return pd.DataFrame(rows, columns=["method", *columns])


def _observed(predictions: Predictions, patients: np.ndarray, label: int) -> float:
    if not (follow_up := predictions.follow_up):
        return (predictions.labels[patients] == label).mean()
    risk = float(follow_up.take(patients).risk(follow_up.horizon))
    return risk if label else 1 - risk


def _one_vs_rest(predictions: Predictions, method: str, label: int) -> list[tuple[np.ndarray, ...]]:
    """Each fold's scores, who is of the class, and the weights, without the censored."""
    position, tests = predictions.methods.index(method), [fold.test for fold in predictions.folds]
    return [
        (test.proba[position, known, label], test.labels[known] == label, test.weights[known])
        for test, known in ((test, test.weights > 0) for test in tests)
    ]
