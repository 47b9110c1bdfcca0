"""How far a row's score falls when an input is permuted, or a stream withheld, at test time."""

from dataclasses import replace

import numpy as np
import pandas as pd

from leaderboard.board import Board
from leaderboard.results import Results
from leaderboard.statistics.choice import procedures
from leaderboard.statistics.paired import judge


def importance(results: Results, board: Board) -> pd.DataFrame:
    """A row per method and disturbance, with the drop's 95% interval by the deciding test."""
    tables = [_drops(results, board, method) for method in results.disturbed]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _drops(results: Results, board: Board, method: str) -> pd.DataFrame:
    """Each disturbed prediction is scored as a method of its own, on the same patients."""
    predictions, disturbed, metric = results.predictions, results.disturbed[method], board.metric
    position, (count, draws, *_) = predictions.methods.index(method), disturbed[0].shape
    folds = []
    for fold, proba in zip(predictions.folds, disturbed, strict=True):
        test = np.concatenate([fold.test.proba[[position]], *proba])
        validation = fold.validation.proba[[position] * len(test)]
        parts = replace(fold.validation, proba=validation), replace(fold.test, proba=test)
        folds.append(replace(fold, validation=parts[0], test=parts[1]))
    names = list(map(str, range(1 + count * draws)))
    predictions, run = replace(predictions, methods=names, folds=folds), results.run
    by_fold = np.hstack(
        [fold.scores(run.focus_label, np.ones((len(fold.patients), 1)))[metric] for fold in folds]
    )
    deciding = procedures(run, predictions, {metric: by_fold}, board.sites)[0].test

    contrasts = np.hstack([np.ones((count, 1)), -np.eye(count).repeat(draws, axis=1) / draws])
    scores = by_fold.mean(axis=1)
    found = judge(contrasts @ scores, deciding.noise(metric, contrasts))
    table = pd.DataFrame(
        [(method, one.kind, one.name, metric) for one in run.rows[method].disturbances],
        columns=["method", "kind", "input", "metric"],
    )
    table = table.assign(
        score=scores[0] - found["difference"],
        drop=found["difference"],
        ci_low=found["ci_low"],
        ci_high=found["ci_high"],
    )
    ranked = table.sort_values("drop", ascending=False, kind="stable")
    return pd.concat(ranked[ranked["kind"] == kind] for kind in table["kind"].unique())
