"""Learning curves, and how many steps they take to settle."""

import numpy as np
import pandas as pd

from leaderboard.results import UNIT, Results

TOLERANCE = 0.01


def validation_losses(results: Results) -> pd.DataFrame:
    curves = results.curves
    if curves.empty:
        return curves
    kept = (curves["metric"] == "validation_loss") & curves["method"].isin(list(results.run.rows))
    return curves[kept & np.isfinite(curves["value"].astype(float))].sort_values("step")


def convergence(losses: pd.DataFrame) -> pd.DataFrame:
    """Per method, medians over folds: the first step within 1% of the lowest loss, and the last."""
    fits = losses.groupby(UNIT)
    settled = losses[losses["value"] <= fits["value"].transform("min") * (1 + TOLERANCE)]
    steps = {"converged": settled.groupby(UNIT)["step"].min(), "stopped": fits["step"].max()}
    return pd.DataFrame(steps).groupby("method").median()
