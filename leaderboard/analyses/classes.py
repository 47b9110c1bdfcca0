"""Confusion matrices, per-class scores, and ROC, precision-recall and calibration curves."""

import numpy as np
import pandas as pd

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.board import Board
from leaderboard.predictions import Predictions
from protocols.metrics import CALIBRATION_BINS, areas, class_scores, predicted_class

GRID = np.linspace(0, 1, 101)
Curve = tuple[np.ndarray, np.ndarray]


def confusion(predictions: Predictions, method: str) -> np.ndarray:
    """Patients by true class (rows) and predicted class, averaged over the passes."""
    pooled = predictions.pooled(method)
    counts = np.zeros((pooled.shape[2],) * 2)
    for proba in pooled:
        np.add.at(counts, (predictions.labels, predicted_class(proba)), 1)
    return counts / len(pooled)


def per_class(board: Board) -> pd.DataFrame:
    """Precision, recall and F1 of the pooled test patients, and one-vs-rest AUC over folds."""
    predictions, rows = board.predictions, []
    for method in board.ranking:
        pooled = predictions.pooled(method)
        labels = np.tile(predictions.labels, len(pooled))
        scores = class_scores(labels, np.vstack(list(pooled)), np.ones((len(labels), 1)))[..., 0]
        for label, name in enumerate(board.run.classes):
            folds = _one_vs_rest(predictions, method, label)
            auc = np.mean([areas(*fold, np.ones((len(fold[0]), 1)))[0] for fold in folds])
            rows.append((method, name, (predictions.labels == label).sum(), *scores[:, label], auc))
    columns = ["method", "class", "patients", "precision", "recall", "f1", "roc_auc"]
    return pd.DataFrame(rows, columns=columns)


def ranking_curves(predictions: Predictions, method: str, label: int) -> tuple[Curve, Curve]:
    """The ROC and precision-recall curves, each the mean of the folds' curves on a grid."""
    sensitivities, precisions = [], []
    for scores, positive in _one_vs_rest(predictions, method, label):
        step = np.unique(-scores, return_inverse=True)[1]
        true, false = np.bincount(step, positive).cumsum(), np.bincount(step, ~positive).cumsum()
        recall = true / true[-1]
        sensitivities.append(np.interp(GRID, np.r_[0, false / false[-1]], np.r_[0, recall]))
        precisions.append((true / (true + false))[recall.searchsorted(GRID[1:] - 1e-9)])
    roc = np.r_[0, GRID], np.r_[0, np.mean(sensitivities, axis=0)]
    return roc, (GRID[1:], np.mean(precisions, axis=0))


def calibration(predictions: Predictions, method: str, label: int) -> Curve:
    """Mean probability and observed share, in bins of about equally many patients."""
    pooled = predictions.pooled(method)[:, :, label]
    scores, positive = pooled.ravel(), np.tile(predictions.labels == label, len(pooled))
    count = np.clip(len(predictions.ids) // (2 * SMALLEST_GROUP), 1, CALIBRATION_BINS)
    bins = np.quantile(scores, np.arange(1, count) / count).searchsorted(scores)
    sizes = np.bincount(bins)
    shown = sizes >= SMALLEST_GROUP * len(pooled)
    predicted, observed = np.bincount(bins, scores), np.bincount(bins, positive)
    return predicted[shown] / sizes[shown], observed[shown] / sizes[shown]


def _one_vs_rest(predictions: Predictions, method: str, label: int) -> list[Curve]:
    position = predictions.methods.index(method)
    return [(f.test.proba[position, :, label], f.test.labels == label) for f in predictions.folds]
