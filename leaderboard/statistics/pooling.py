"""Meta-analysis of one paired difference over several cohorts."""

import numpy as np
from scipy import special

from leaderboard.statistics.paired import Noise, critical_value, judge


def pool(
    differences: np.ndarray, errors: np.ndarray, degrees: np.ndarray, cohorts: np.ndarray
) -> dict[str, float]:
    """The inverse-variance mean of the runs' differences, and how much they vary between cohorts.

    Args:
        differences, errors, degrees: Each run's difference, standard error and degrees of freedom.
        cohorts: Each run's cohort. The runs of one are averaged as if perfectly correlated.

    Returns:
        The pooled `difference` with `ci_low`, `ci_high` and `p`, which speak of these cohorts; the
        heterogeneity `i2`, `tau` and `p_heterogeneity`; and `random_low` and `random_high`, a
        random-effects interval for the mean over cohorts like them.
    """
    runs = np.unique(cohorts)[:, None] == cohorts
    effect, error = (runs @ values / runs.sum(axis=1) for values in (differences, errors))
    freedom, count = np.where(runs, degrees, np.inf).min(axis=1), len(runs)
    precision = error**-2
    share = precision / precision.sum()
    # Meier's correction for weights that are themselves estimated. The degrees of freedom are
    # the weighted harmonic mean, since Satterthwaite's give too many false positives here.
    variance = (1 + 4 * (share * (1 - share) / freedom).sum()) / precision.sum()
    noise = Noise(np.zeros((1, 0)), np.array([variance]), 1 / (share / freedom).sum(keepdims=True))
    pooled = {
        name: value.item() for name, value in judge(np.array([share @ effect]), noise).items()
    }
    pooled["cohorts"] = count
    if count == 1:
        return pooled

    q = precision @ (effect - pooled["difference"]) ** 2
    excess = max(q - (count - 1), 0)
    between = excess / (precision.sum() - share @ precision)  # DerSimonian and Laird
    weights = 1 / (error**2 + between)
    mean = weights @ effect / weights.sum()
    # Hartung and Knapp's variance, never below the usual one.
    spread = max(weights @ (effect - mean) ** 2 / (count - 1), 1) / weights.sum()
    reach = critical_value(np.array(count - 1)) * np.sqrt(spread)
    return pooled | {
        "i2": excess / q if excess else 0,
        "tau": np.sqrt(between),
        "p_heterogeneity": special.chdtrc(count - 1, q),
        "random_low": mean - reach,
        "random_high": mean + reach,
    }
