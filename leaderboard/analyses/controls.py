"""Whether a control explains the leaders' score."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from leaderboard.board import Board
from leaderboard.statistics.multiplicity import holm
from leaderboard.statistics.paired import ALPHA
from leaderboard.statistics.verdicts import BETTER
from protocols.metrics import ranked_classes

CONTROLS = {
    "last_visit": "the latest scales and static columns",
    "best_single_input": "one input",
    "static_only": "the static columns",
    "blanks_only": "which values are missing",
    "schedule_only": "the visit schedule",
}
UNMEASURED = ("blanks_only", "schedule_only")  # they see no measurement at all


@dataclass(frozen=True)
class Explained:
    """The row `control` reaches `share` of the row `leader`'s gain over chance.

    `p` is for a share above one half. `beaten` is whether any method is better than the control.
    """

    control: str
    leader: str
    share: float
    p: float
    beaten: bool


def control_rows(board: Board) -> dict[str, str]:
    """The run's controls, best first, as row name to method name."""
    rows = {board.run.find_row(name): name for name in CONTROLS}
    return {row: rows[row] for row in board.ranking if row in rows}


def explaining_controls(board: Board) -> list[Explained]:
    """The controls that reach significantly more than half of the leader's gain over chance.

    The leader is the best method that is no control. Picking it by score only makes this test
    stricter. It is one-sided, with Holm's correction over the controls.
    """
    controls, means, chance = list(control_rows(board)), board.means[board.metric], _chance(board)
    methods = [m for m in board.ranking if board.run.rows[m].method not in (*CONTROLS, "prior")]
    if not controls or not methods or means[methods[0]] <= chance:
        return []
    leader, gains = methods[0], means - chance
    contrasts = np.array([(means.index == row) - (means.index == leader) / 2 for row in controls])
    noise = board.tests[0].test.noise(board.metric, contrasts)
    # Perfect scores, as from a leak, show no spread and leave no doubt.
    error = np.nan_to_num(noise.error, nan=np.finfo(float).eps)
    adjusted = holm(special.stdtr(noise.degrees, -(contrasts @ gains.to_numpy()) / error))
    found = []
    for row, p in zip(controls, adjusted, strict=True):
        if p < ALPHA:
            verdicts = board.compare([(m, row) for m in methods], [board.metric])["verdict"]
            share = gains[row] / gains[leader]
            found.append(Explained(row, leader, share, p, (verdicts == BETTER).any()))
    return found


def _chance(board: Board) -> float:
    """The best that a method without information can expect in the ranking metric."""
    classes = len(board.run.classes)
    shares = board.predictions.shares(classes)
    return {
        "roc_auc": 0.5,
        "pr_auc": shares[ranked_classes(classes)].mean(),
        "accuracy": shares.max(),
        "balanced_accuracy": 1 / classes,
        "macro_f1": 1 / classes,
    }[board.metric]
