"""A family of comparisons as a table, with a verdict for each."""

import numpy as np
import pandas as pd

from leaderboard.statistics.choice import Procedure
from leaderboard.statistics.multiplicity import holm, max_t
from leaderboard.statistics.paired import ALPHA, Noise, detectable, judge
from protocols.metrics import LOWER_IS_BETTER

BETTER, WORSE, UNCLEAR, UNTESTABLE = "better", "worse", "not distinguishable", "not testable"
UNTESTED = "not tested"  # a row of the pair has no results
EQUIVALENT, INCONCLUSIVE = "equivalent", "inconclusive"  # the two kinds of UNCLEAR
OUTCOMES = BETTER, WORSE, EQUIVALENT, INCONCLUSIVE, UNTESTABLE, UNTESTED
COLUMNS = [
    *("method", "reference", "metric", "difference", "ci_low", "ci_high", "p", "p_holm"),
    *("detectable", "detectable_holm", "verdict", "test"),
    *("p_adjusted", "equivalent", "outcome", "patients_needed"),
]


def family(
    procedure: Procedure,
    metric: str,
    scores: pd.Series,
    pairs: list[tuple[str, str]],
    margin: float,
    patients: int,
) -> pd.DataFrame:
    """Test each pair's first row minus its second. `scores` holds each row's mean, by name.

    A pair with a row that is not in `scores` is untested, and still counts in the family's size.
    """
    names = np.array(pairs)
    first, second = (names[:, [side]] == scores.index.to_numpy(str) for side in (0, 1))
    present = first.any(axis=1) & second.any(axis=1)
    contrasts = np.where(present[:, None], first * 1.0 - second, np.nan)
    unknown = np.full(len(pairs), np.nan)
    noise = Noise(unknown[:, None], unknown, unknown)
    if present.any():
        noise = procedure.test.noise(metric, contrasts)
    found = judge(np.where(present, contrasts @ scores.to_numpy(), np.nan), noise)
    difference, p = found["difference"], found["p"]
    p_holm = holm(p)
    p_adjusted = max_t(p, noise) if procedure.decides else p_holm
    alone, strictest = detectable(noise), detectable(noise, ALPHA / len(pairs))

    better = (difference > 0) != (metric in LOWER_IS_BETTER)
    cases = [~present, np.isnan(p), p_adjusted >= ALPHA, better]
    verdict = np.select(cases, [UNTESTED, UNTESTABLE, UNCLEAR, BETTER], WORSE)
    # Two perfect scores show no noise, so their interval of width zero proves nothing.
    perfect = (first | second) @ (scores.to_numpy() == 1).astype(int) == 2
    equivalent = within(found["ci_low"], found["ci_high"], margin) & ~perfect
    outcome = np.where(verdict == UNCLEAR, np.where(equivalent, EQUIVALENT, INCONCLUSIVE), verdict)
    needed = patients * _growth(np.abs(difference), alone, strictest, margin)
    found |= {
        "method": names[:, 0],
        "reference": names[:, 1],
        "p_holm": p_holm,
        "detectable": alone,
        "detectable_holm": strictest,
        "verdict": verdict,
        "p_adjusted": p_adjusted,
        "equivalent": equivalent,
        "outcome": outcome,
        "patients_needed": np.where(outcome == INCONCLUSIVE, np.ceil(needed), np.nan),
    }
    return pd.DataFrame(found | {"metric": metric, "test": procedure.name}, columns=COLUMNS)


def within(low: np.ndarray, high: np.ndarray, margin: np.ndarray | float) -> np.ndarray:
    """Equivalence by two one-sided tests, each at level 0.025 if the interval is one of 95%."""
    return (low > -margin) & (high < margin)


def _growth(
    size: np.ndarray, alone: np.ndarray, strictest: np.ndarray, margin: float
) -> np.ndarray:
    """By what factor the cohort must grow to show a difference or equivalence, whichever is first.

    It takes the observed `size` as true, and the variance as inversely proportional to the cohort.
    """
    progress = np.maximum(size / strictest, (margin - size) / alone)
    return np.where(progress > 0, progress, np.nan) ** -2
