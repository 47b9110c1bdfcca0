"""Every method's scores in every subgroup and site."""

import numpy as np
import pandas as pd

from leaderboard.analyses import SMALLEST_CLASS, SMALLEST_GROUP
from leaderboard.analyses.groups import factors
from leaderboard.analyses.subsets import is_followed, subset_test
from leaderboard.board import Board
from leaderboard.statistics.paired import judge, score_interval

_GROUP = ["factor", "group", "patients", "scored", "metric"]
_SCORES = ["difference", "ci_low", "ci_high", "method", "reference", "score", "low", "high"]


def subgroup_scores(board: Board, patients: pd.DataFrame) -> pd.DataFrame:
    """Each method's score from `low` to `high`, and its difference from its reference.

    `scored` counts the patients with a known outcome. A score that too few would decide is NaN.
    """
    rows = []
    for factor, groups in factors(board, patients).items():
        for group in groups.categories:
            members = np.asarray(groups == group)
            if members.sum() >= SMALLEST_GROUP:
                who = factor, group, members.sum(), board.predictions.known[members].sum()
                rows += [(*who, *row) for row in _scores(board, members)]
    return pd.DataFrame(rows, columns=[*_GROUP, *_SCORES])


def _scores(board: Board, members: np.ndarray) -> list[tuple]:
    run, methods = board.run, board.ranking
    labels = board.predictions.labels[members & board.predictions.known]
    sizes = np.bincount(labels, minlength=len(run.classes))
    focus = sizes[run.focus_label]
    # By metric, the size of the smallest class that it depends on.
    smallest = {board.metric: sizes.min(), "roc_auc": sizes.min()}
    smallest |= {"sens_at_90spe": focus, "achieved_spe": len(labels) - focus}
    smallest |= dict.fromkeys(["accuracy", "brier"], len(labels))

    references = [run.reference_of(method) for method in methods]
    compared = np.array([a != b and b in methods for a, b in zip(methods, references, strict=True)])
    each = np.eye(len(methods))
    contrasts = each - (np.array(references)[:, None] == np.array(methods))
    found = {metric: np.full((6, len(methods)), np.nan) for metric in smallest}
    if len(labels) >= SMALLEST_GROUP and is_followed(board, members):
        scores, test = subset_test(board, members, methods, list(found))
        for metric in (metric for metric in found if smallest[metric] >= SMALLEST_CLASS):
            own = scores[metric]
            gain = judge(contrasts @ own, test.noise(metric, contrasts))
            ends = [gain[column] for column in _SCORES[:3]]
            interval = score_interval(metric, own, test.noise(metric, each))
            found[metric][:] = [*np.where(compared, ends, np.nan), own, *interval]
    against = np.where(compared, references, "")
    return [
        (metric, *values[:3], method, reference, *values[3:])
        for metric, table in found.items()
        for method, reference, values in zip(methods, against, table.T, strict=True)
    ]
