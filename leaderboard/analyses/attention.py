"""Summaries of attention weights: AT-Attn's Figure 4, and CASCADE-Net's by month."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import entr

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.board import Board
from leaderboard.results import Explanation, Results
from leaderboard.statistics.paired import critical_value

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
    for attention, distance, _, repeat in _scan_rows(explanations):
        seen = ~np.isnan(distance)
        bins = _EDGES.searchsorted(distance[seen], side="right")
        shares = _shares(bins, attention[seen], _even(seen)[seen], DISTANCES)
        folds.append(shares.assign(repeat=repeat))
    return _over_folds(folds, "group")


def by_peak_rank(explanations: list[Explanation]) -> pd.DataFrame:
    """How often the most attended visit is the nearest one, the second nearest or another."""
    folds = []
    for attention, distance, _, repeat in _scan_rows(explanations):
        seen = ~np.isnan(distance)
        nearer = (distance[:, None, :] < distance[:, :, None]).sum(axis=2)
        peak = _even(attention == np.nanmax(attention, axis=1, keepdims=True))
        shares = _shares(np.minimum(nearer[seen], 2), peak[seen], _even(seen)[seen], RANKS)
        folds.append(shares.assign(repeat=repeat))
    return _over_folds(folds, "group")


def entropy(explanations: list[Explanation], board: Board) -> dict[str, np.ndarray]:
    """By class, each patient's mean attention entropy: 0 for one visit only, 1 for all alike."""
    rows = [
        pd.Series(np.nansum(entr(attention), 1) / np.log((~np.isnan(distance)).sum(1)), patients)
        for attention, distance, patients, _ in _scan_rows(explanations)
    ]
    means = pd.concat(rows).groupby(level=0).mean()
    labels = _labels(board, means.index.to_numpy(str))
    groups = {name: means.to_numpy()[labels == c] for c, name in enumerate(board.run.classes)}
    return {name: values for name, values in groups.items() if len(values) >= SMALLEST_GROUP}


def has_several_visits(explanations: list[Explanation]) -> bool:
    """Whether any scanned patient has several visits to attend to."""
    return any(True for _ in _scan_rows(explanations))


def over_time(explanations: list[Explanation], board: Board) -> pd.DataFrame:
    """Mean attention at each grid month, by true class."""
    folds = []
    for one in explanations:
        table = pd.DataFrame(one.arrays["grid_attention"], columns=one.arrays["grid_months"])
        classes = table.groupby(np.array(board.run.classes)[_labels(board, one.patients)])
        found = {"attention": classes.mean().stack(), "patients": classes.count().stack()}
        means = pd.DataFrame(found).rename_axis(["class", "months"]).reset_index()
        folds.append(means.assign(repeat=one.repeat))
    summary = _over_folds(folds, "class", "months")
    sizes = pd.concat(folds).groupby(["class", "months"], sort=False)["patients"].sum()
    # Every pass counts the same patients again.
    summary["patients"] = sizes.to_numpy() // len(board.predictions.passes)
    return summary[summary["patients"] >= SMALLEST_GROUP].sort_values(["class", "months"])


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
    bins: np.ndarray, attention: np.ndarray, even: np.ndarray, names: tuple[str, ...]
) -> pd.DataFrame:
    masses = {"attention": attention, "even": even}
    shares = {key: np.bincount(bins, mass, len(names)) / mass.sum() for key, mass in masses.items()}
    return pd.DataFrame({"group": names} | shares)


def _over_folds(folds: list[pd.DataFrame], *keys: str) -> pd.DataFrame:
    """Means over folds, with the half-width of a plain 95% t interval for `attention`.

    The width is that of one repeat, averaged, since further repeats bring no new patients.
    """
    table = pd.concat(folds)
    repeats = table.groupby([*keys, "repeat"])["attention"]
    margins = repeats.sem() * critical_value(repeats.count() - 1)
    means = table.drop(columns="repeat").groupby(list(keys), sort=False).mean()
    return means.assign(margin=margins.groupby(list(keys)).mean()).reset_index()


def _labels(board: Board, ids: np.ndarray) -> np.ndarray:
    return board.predictions.labels[board.predictions.ids.searchsorted(ids.astype(str))]
