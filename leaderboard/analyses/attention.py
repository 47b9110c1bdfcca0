"""Summaries of attention weights: AT-Attn's Figure 4, and CASCADE-Net's by month."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import entr

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.board import Board
from leaderboard.results import Explanation, Results
from leaderboard.statistics.paired import critical_value
from protocols.censoring import CENSORED_NAME

DISTANCES = ("0", "0.5", "1", "2", "3", "4", "5", "6+")  # years, rounded to these
_EDGES = 12 * np.array([0.25, 0.75, 1.5, 2.5, 3.5, 4.5, 5.5])
RANKS = ("nearest", "second nearest", "farther")


def explained_row(results: Results, method: str, array: str) -> str | None:
    """The paper's own method if it stored this array, or else the first row that did."""
    for row in filter(None, [results.run.find_row(method), *results.run.rows]):
        stored = results.explanations.get(row, [])
        if stored and all(np.isfinite(one.arrays.get(array, np.nan)).any() for one in stored):
            return row
    return None


def by_distance(explanations: list[Explanation]) -> pd.DataFrame:
    """An MRI visit's attention at each time distance, beside that of uniform attention."""
    folds = []
    for attention, distance, patients, repeat in _scan_rows(explanations):
        seen = ~np.isnan(distance)
        bins = _EDGES.searchsorted(distance[seen], side="right")
        shares = _shares(bins, attention[seen], seen, patients, DISTANCES)
        folds.append(shares.assign(repeat=repeat))
    return _over_folds(folds, "group")


def by_peak_rank(explanations: list[Explanation]) -> pd.DataFrame:
    """How often the most attended visit is the nearest one, the second nearest or another."""
    folds = []
    for attention, distance, patients, repeat in _scan_rows(explanations):
        seen = ~np.isnan(distance)
        nearer = (distance[:, None, :] < distance[:, :, None]).sum(axis=2)
        peak = _even(attention == np.nanmax(attention, axis=1, keepdims=True))
        shares = _shares(np.minimum(nearer[seen], 2), peak[seen], seen, patients, RANKS)
        folds.append(shares.assign(repeat=repeat))
    return _over_folds(folds, "group")


def entropy(explanations: list[Explanation], board: Board) -> dict[str, np.ndarray]:
    """By class, each patient's mean attention entropy: 0 for one visit only, 1 for all alike."""
    rows = [
        pd.Series(np.nansum(entr(attention), 1) / np.log((~np.isnan(distance)).sum(1)), patients)
        for attention, distance, patients, _ in _scan_rows(explanations)
    ]
    means = pd.concat(rows).groupby(level=0).mean()
    names = class_names(board, means.index.to_numpy(str))
    groups = {name: means.to_numpy()[names == name] for name in board.run.classes}
    return {name: values for name, values in groups.items() if len(values) >= SMALLEST_GROUP}


def has_enough_patients(explanations: list[Explanation]) -> bool:
    """Whether enough scanned patients have several visits to attend to."""
    patients = {patient for _, _, own, _ in _scan_rows(explanations) for patient in own}
    return len(patients) >= SMALLEST_GROUP


def without_small_groups(summary: pd.DataFrame) -> pd.DataFrame:
    """A bin of a few patients would show when they were scanned."""
    return summary[summary["patients"] >= SMALLEST_GROUP]


def over_time(explanations: list[Explanation], board: Board) -> pd.DataFrame:
    """Mean attention at each grid month, by true class."""
    folds = []
    for one in explanations:
        table = pd.DataFrame(one.arrays["grid_attention"], columns=one.arrays["grid_months"])
        table["class"] = class_names(board, one.patients)
        table["patients"] = one.patients
        points = table.melt(["class", "patients"], var_name="months", value_name="attention")
        groups = (
            points.dropna()
            .astype({"months": float, "patients": object})
            .groupby(["class", "months"])
        )
        means = groups.agg({"attention": "mean", "patients": frozenset}).reset_index()
        folds.append(means.assign(repeat=one.repeat))
    return without_small_groups(_over_folds(folds, "class", "months")).sort_values(
        ["class", "months"]
    )


def class_names(board: Board, ids: np.ndarray) -> np.ndarray:
    """Each of these patients' true class, or "censored"."""
    labels = board.predictions.labels[board.predictions.ids.searchsorted(ids.astype(str))]
    return np.array([*board.run.classes, CENSORED_NAME])[labels]


def _scan_rows(
    explanations: list[Explanation],
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, int]]:
    """Per fold: attention and months apart, (scans, key visits); each scan's patient; the repeat.

    A patient with one visit is left out, since that visit must get all the attention.
    """
    for one in explanations:
        months, attention = one.arrays["months"], one.arrays["cross_attention"].astype(float)
        several = np.isfinite(months).sum(axis=1) > 1
        scanned = np.isfinite(attention).any(axis=2) & np.isfinite(months) & several[:, None]
        patient, visit = scanned.nonzero()
        if len(patient):
            distance = np.abs(months[patient] - months[patient, visit][:, None])
            rows = np.where(np.isnan(distance), np.nan, attention[scanned])
            yield rows, distance, one.patients[patient].astype(str), one.repeat


def _even(mask: np.ndarray) -> np.ndarray:
    return mask / mask.sum(axis=1, keepdims=True)


def _shares(
    bins: np.ndarray, attention: np.ndarray, seen: np.ndarray, ids: np.ndarray, names: Sequence[str]
) -> pd.DataFrame:
    """`bins` and `attention` hold a value for each true cell of `seen`, (scans, visits)."""
    masses = {"attention": attention, "even": _even(seen)[seen]}
    shares = {key: np.bincount(bins, mass, len(names)) / mass.sum() for key, mass in masses.items()}
    owners = ids[seen.nonzero()[0]]
    patients = [frozenset(owners[bins == number]) for number in range(len(names))]
    return pd.DataFrame({"group": names, **shares, "patients": patients})


def _over_folds(folds: list[pd.DataFrame], *keys: str) -> pd.DataFrame:
    """Means over folds, the half-width of a plain 95% t interval for `attention`, and the number
    of distinct `patients`, whom each fold gives as a set.

    The width is that of one repeat, averaged, since further repeats bring no new patients.
    """
    table = pd.concat(folds)
    repeats = table.groupby([*keys, "repeat"])["attention"]
    margins = repeats.sem() * critical_value(repeats.count() - 1)
    groups = table.drop(columns="repeat").groupby(list(keys), sort=False)
    means = groups.mean(numeric_only=True)
    means["patients"] = groups["patients"].agg(lambda folds: len(frozenset().union(*folds)))
    return means.assign(margin=margins.groupby(list(keys)).mean()).reset_index()
