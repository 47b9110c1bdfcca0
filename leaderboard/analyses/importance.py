"""How far a row's score falls when an input is permuted, or a stream withheld, at test time."""

from dataclasses import replace

import numpy as np
import pandas as pd

from leaderboard.board import Board, build_board
from leaderboard.results import Results
from leaderboard.statistics.paired import judge


def importance(results: Results, board: Board) -> pd.DataFrame:
    """A row per method and disturbance, with the drop's 95% interval by the deciding test."""
    tables = [_drops(results, board.metric, method) for method in results.disturbed]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _drops(results: Results, metric: str, method: str) -> pd.DataFrame:
    """Each disturbed prediction is scored as a method of its own, on the same patients."""
    predictions, disturbed = results.predictions, results.disturbed[method]
    position, (count, draws, *_) = predictions.methods.index(method), disturbed[0].shape
    folds = []
    for fold, proba in zip(predictions.folds, disturbed, strict=True):
        test = np.concatenate([fold.test.proba[[position]], *proba])
        validation = fold.validation.proba[[position] * len(test)]
        parts = replace(fold.validation, proba=validation), replace(fold.test, proba=test)
        folds.append(replace(fold, validation=parts[0], test=parts[1]))
    names = list(map(str, range(1 + count * draws)))
    board = build_board(
        replace(results, predictions=replace(predictions, methods=names, folds=folds))
    )

    contrasts = np.hstack([np.ones((count, 1)), -np.eye(count).repeat(draws, axis=1) / draws])
    scores = board.means[metric].to_numpy()
    found = judge(contrasts @ scores, board.test_of(metric).noise(metric, contrasts))
    table = pd.DataFrame(
        [(method, one.kind, one.name, metric) for one in results.run.rows[method].disturbances],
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
