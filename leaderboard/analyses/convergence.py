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


def epochs_of(results: Results, method: str) -> pd.DataFrame:
    """A row's curves, with a column a metric, indexed by repeat, fold and step."""
    own = results.curves[results.curves["method"] == method]
    return own.pivot_table("value", ["repeat", "fold", "step"], "metric")


def to_best_epoch(results: Results, method: str) -> pd.DataFrame:
    """`epochs_of`, up to each fold's lowest validation loss."""
    epochs = epochs_of(results, method)
    losses = epochs.groupby(["repeat", "fold"])["validation_loss"]
    return epochs[losses.cumcount() <= losses.transform(lambda own: own.argmin())]


def generalisation(results: Results, methods: list[str]) -> pd.DataFrame:
    """Each epoch's training and validation log loss, their `gap`, and whether it is the `best`."""
    tables = []
    for method in methods:
        epochs = epochs_of(results, method)
        # Penalties are left out, since the validation loss has none.
        training = epochs.get("train_task", epochs["train_loss"])
        table = pd.DataFrame({"training": training, "validation": epochs["validation_loss"]})
        best = table.index.isin(table.groupby(["repeat", "fold"])["validation"].idxmin())
        gap = table["validation"] - training
        tables.append(table.assign(gap=gap, best=best, method=method).reset_index())
    return pd.concat(tables)[[*UNIT, "step", "training", "validation", "gap", "best"]]
