"""Kaplan-Meier estimates by predicted risk, and how the censored differ from the rest."""

import numpy as np
import pandas as pd

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.board import Board
from protocols.censoring import CENSORED, FollowUp

EVERYONE = "all"
FEWEST_EVENTS = 3  # in a step of a curve, which would otherwise date one patient's diagnosis
_GROUPS = {1: [], 2: ["lower half", "upper half"], 3: ["low", "middle", "high"]}
_STEPS = (1, 3, 6, 12, 24, 60, 120)  # months between the points of a curve


def shown_methods(board: Board) -> list[str]:
    """The best row, and the reference unless it gives everyone the same risk."""
    best, reference = board.ranking[0], board.run.reference
    row = board.run.rows.get(reference)
    return [best, reference] if row and row.method != "prior" and reference != best else [best]


def risk_curves(board: Board, follow_up: FollowUp) -> pd.DataFrame:
    """method, group, patients, predicted (their mean risk), and the columns of `curve`."""
    early_converters = follow_up.time.min() <= follow_up.landmark
    tables, start = [], 0 if early_converters else follow_up.landmark
    for method in shown_methods(board):
        risk = _predicted(board, method)
        for group, members in risk_groups(risk).items():
            who = {"method": method, "group": group, "patients": members.sum()}
            own = curve(follow_up.take(members), start)
            tables.append(pd.DataFrame(who | {"predicted": risk[members].mean()} | dict(own)))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def risk_groups(risk: np.ndarray) -> dict[str, np.ndarray]:
    """Thirds of the predicted risk, or halves of a small cohort, then everyone."""
    names = _GROUPS[int(np.clip(len(risk) // (2 * SMALLEST_GROUP), 1, 3))]
    number = np.quantile(risk, np.linspace(0, 1, len(names) + 1)[1:-1]).searchsorted(risk)
    groups = {name: number == position for position, name in enumerate(names)}
    # A hidden group could be worked out from the others and the total.
    if any(0 < own.sum() < SMALLEST_GROUP or own.all() for own in groups.values()):
        groups = {}
    groups[EVERYONE] = np.ones(len(risk), bool)
    return {name: own for name, own in groups.items() if own.sum() >= SMALLEST_GROUP}


def curve(follow_up: FollowUp, start: float) -> pd.DataFrame:
    """At round months: the number at risk, and the Kaplan-Meier risk with its 95% interval.

    Both are blank once few are at risk. The risk is also blank where a step would hold few events.
    """
    end = follow_up.horizon
    step = next((step for step in _STEPS if end - start <= 9 * step), (end - start) / 9)
    months = np.append(np.arange(start, end - step / 2, step), end)
    at_risk = (follow_up.time >= months[:, None]).sum(axis=1)
    enough = at_risk >= SMALLEST_GROUP
    events = np.sort(follow_up.time[follow_up.event]).searchsorted(months[enough], "right")
    shown, last = np.zeros(len(months), bool), 0
    for point, so_far in enumerate(events):
        if not any(0 < gap < FEWEST_EVENTS for gap in (so_far - last, events[-1] - so_far)):
            shown[point], last = True, so_far
    shown[[0, len(events) - 1]] = enough[0]
    estimates = np.where(shown, [follow_up.risk(months), *follow_up.risk_interval(months)], np.nan)
    columns = {"month": months, "at_risk": np.where(enough, at_risk, np.nan)}
    return pd.DataFrame(columns | dict(zip(("risk", "low", "high"), estimates, strict=True)))


def censored_and_rest(board: Board, follow_up: FollowUp) -> pd.DataFrame:
    """Each trait's mean in the `censored` and the `rest`, and what is `expected` of the former.

    Under independent censoring, whoever leaves is like those still at risk at that time.
    """
    censored, time = follow_up.labels == CENSORED, follow_up.time
    left = np.sort(time[censored])
    remaining = np.sort(time[~follow_up.event]), np.sort(time[follow_up.event])
    at_risk = len(time) - remaining[0].searchsorted(left) - remaining[1].searchsorted(left, "right")
    seen = np.where(follow_up.event, left.searchsorted(time), left.searchsorted(time, "right"))
    weights = {
        "censored": censored,
        "rest": ~censored,
        "expected": np.append(0, np.cumsum(1 / at_risk))[seen],
    }
    rows = []
    for trait, values in _traits(board).items():
        known = ~np.isnan(values)
        if all(_can_show(values[known & side]) for side in (censored, ~censored)):
            means = [np.average(values[known], weights=own[known]) for own in weights.values()]
            rows.append((trait, *means))
    return pd.DataFrame(rows, columns=["trait", *weights])


def deaths(board: Board, follow_up: FollowUp) -> int | None:
    """How many of the censored died by the horizon; None if the cohort records no deaths."""
    month = _numbers(board, "death")
    died = (follow_up.labels == CENSORED) & (month <= follow_up.horizon)
    return None if np.isnan(month).all() else int(died.sum())


def _traits(board: Board) -> dict[str, np.ndarray]:
    traits = {
        "Age": _numbers(board, "age"),
        "APOE4 alleles": _numbers(board, "apoe4"),
        "Visits up to the landmark": _numbers(board, "visits"),
        "Predicted risk, by the best method": _predicted(board, board.ranking[0]),
    }
    sex = _column(board, "sex").replace("", np.nan)
    for level in sorted(sex.dropna().unique())[-1:]:
        traits[f"Sex ({level}), as a share"] = np.where(sex.isna(), np.nan, sex == level)
    return traits


def _can_show(values: np.ndarray) -> bool:
    """A share must not come from a small count either."""
    counts = np.unique_counts(values).counts
    return len(values) >= SMALLEST_GROUP and (len(counts) != 2 or counts.min() >= SMALLEST_GROUP)


def _predicted(board: Board, method: str) -> np.ndarray:
    """Each patient's risk in the first repeat, or by the first fold model."""
    return board.predictions.pooled(method)[0, :, 1]


def _column(board: Board, name: str) -> pd.Series:
    return board.patients.set_index("patient").reindex(board.predictions.ids, columns=[name])[name]


def _numbers(board: Board, name: str) -> np.ndarray:
    return pd.to_numeric(_column(board, name), errors="coerce").to_numpy(float)
