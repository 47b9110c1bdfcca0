"""Scores of a subgroup or a site, with intervals."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from leaderboard.analyses import SMALLEST_CLASS
from leaderboard.board import Board
from leaderboard.predictions import Part
from leaderboard.statistics.choice import WithFloor
from leaderboard.statistics.influence import Scores, dealt, influence_noise, jackknife, overlap
from leaderboard.statistics.paired import Noise, PairedTest
from leaderboard.statistics.sites import clustered, site_shares

_MOST_UNITS = 100  # of the jackknife, for speed; they fix an interval's width to about 7%


@dataclass(frozen=True)
class _Pooled(PairedTest):
    """The influence of patients and, where there are several, of sites with their `shares`."""

    factor: float
    patients: Scores
    sites: Scores
    shares: np.ndarray

    def noise(self, metric: str, contrasts: np.ndarray) -> Noise:
        noise = influence_noise(contrasts @ self.patients[metric], self.factor)
        if self.sites:
            return clustered(noise, contrasts @ self.sites[metric], self.shares, self.factor)
        return noise


def is_followed(board: Board, members: np.ndarray) -> bool:
    """Whether enough of a subset reach the horizon for censoring weights of its own."""
    follow_up = board.predictions.follow_up
    return not follow_up or follow_up.take(members).has_stable_weights(SMALLEST_CLASS)


def subset_test(
    board: Board, members: np.ndarray, methods: list[str], metrics: Collection[str]
) -> tuple[Scores, PairedTest]:
    """The scores of `methods` on the patients in the mask `members`, and the test of their noise.

    A fold holds too few of a subgroup, so each repeat's folds are pooled. The censoring weights
    are fitted within the subset, whose follow-up may be shorter than the cohort's.
    """
    parts = _pooled_parts(board, members, methods)
    first, focus = parts[0][0], board.run.focus_label

    def over_passes(unit_of: np.ndarray, count: int) -> list[Scores]:
        each = [jackknife(part, focus, flags, unit_of, count, metrics) for part, flags in parts]
        return [
            {metric: np.mean([one[metric] for one in found], axis=0) for metric in metrics}
            for found in zip(*each, strict=True)
        ]

    units = dealt(len(first.ids), _MOST_UNITS)
    scores, patients = over_passes(units, units.max() + 1)
    test = partial(_Pooled, 1 if board.run.external else overlap(len(parts)), patients)
    by_site, shares = {}, np.ones(1)
    if board.sites is not None and len(np.unique(board.sites[members][first.weights > 0])) > 1:
        sites, count = board.sites[members], board.sites.max() + 1
        by_site, shares = over_passes(sites, count)[1], site_shares(sites, first.weights, count)
    return scores, WithFloor(test(by_site, shares), first.labels, first.weights)


def _pooled_parts(
    board: Board, members: np.ndarray, methods: list[str]
) -> list[tuple[Part, np.ndarray]]:
    """For each pass, the members' predictions and who reaches their own fold's threshold."""
    predictions, parts = board.predictions, []
    rows = [predictions.methods.index(method) for method in methods]
    follow_up = predictions.follow_up and predictions.follow_up.take(members)
    ids, labels = predictions.ids[members], predictions.labels[members]
    for folds in predictions.passes:
        order = np.argsort(np.concatenate([fold.patients for fold in folds]))[members]
        proba = np.hstack([fold.test.proba[rows] for fold in folds])[:, order]
        flagged = np.hstack([fold.flagged(board.run.focus_label)[rows] for fold in folds])[:, order]
        weights = follow_up.weights() if follow_up else None
        parts.append((Part(ids, labels, proba, weights, follow_up), flagged))
    return parts
