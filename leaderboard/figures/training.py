"""Learning curves, score and training time, and the cohort funnel."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator, MaxNLocator

from leaderboard.analyses.convergence import TOLERANCE
from leaderboard.board import Board
from leaderboard.figures.sheet import Drawing, Sheet, label_rows, name, room_for, short
from leaderboard.figures.style import BLUE, GREY, PALE, SKY, VERMILION, Look
from leaderboard.results import Run
from leaderboard.text.wording import METRIC_NAMES, count


def learning(board: Board, losses: pd.DataFrame, steps: pd.DataFrame) -> Drawing:
    methods = [method for method in board.ranking if method in steps.index]
    columns = 3 if len(methods) <= 9 else 5
    sheet = Sheet(
        board.run,
        "Validation log loss by epoch or boosting round"
        + ", in the training cohort" * board.run.external,
        height=4.2 / columns,
        panels=len(methods),
        columns=columns,
        sides=(0.5, 0.2),
        gaps=(0.45, 0.55),
        above=0.3,
        below=0.35,
    )
    by_method = losses.groupby("method")
    for axes, method in zip(sheet.axes, methods, strict=True):
        fits = by_method.get_group(method).groupby(["repeat", "fold"])
        lines = [fit[["step", "value"]].to_numpy(float) for _, fit in fits]
        axes.add_collection(LineCollection(lines, colors=BLUE, linewidths=0.7, alpha=0.7))
        axes.autoscale_view()
        converged, stopped = steps.loc[method, ["converged", "stopped"]]
        state = "converges at" if converged < stopped else "not settled by"
        axes.axvline(converged, color=VERMILION, linewidth=0.9, linestyle="--")
        axes.set_title(name(board.run, method, 140 // columns), size=7.5, pad=11)
        look: Look = {"transform": axes.transAxes, "ha": "center", "size": 6.5, "color": GREY}
        axes.text(0.5, 1.03, f"{state} {converged:.0f}", **look)
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(2, steps=[1, 2, 5]))
        axes.tick_params(labelsize=6.5, pad=2)
    caption = (
        "One line a fold, each panel on its own scale. The dashed line is the median over folds of "
        f"the first step whose loss is within {TOLERANCE:.0%} of that fold's lowest."
    )
    return sheet.finish("learning", caption)


def cost(board: Board) -> Drawing | None:
    run, metric = board.run, METRIC_NAMES[board.metric]
    table = board.leaderboard.dropna(subset="fit_seconds_mean")
    if table.empty:
        return None
    seconds, scores = table["fit_seconds_mean"].clip(lower=0.001), table[f"{board.metric}_mean"]
    # Rows are best first, so a row is unbeaten if all before it are slower.
    unbeaten = seconds < seconds.cummin().shift(fill_value=np.inf)
    names = [name(run, method) for method in table["method"]]
    sheet = Sheet(
        run,
        f"{metric} and training time",
        height=0.19 * len(names) + 0.1,
        panels=2,
        columns=2,
        sides=(room_for(names), 0.25),
        gaps=(0.3, 0),
        above=0,
    )
    (left, right), rows = sheet.axes, np.arange(len(names))
    # A row each, since methods that score and cost alike would cover each other in a scatter plot.
    for axes, values in ((left, scores), (right, seconds)):
        label_rows(axes, names if axes is left else [])
        axes.set_ylim(left.get_ylim())
        axes.hlines(rows, 0, 1, PALE, linewidth=0.4, transform=axes.get_yaxis_transform())
        axes.scatter(values, rows, 22, np.where(unbeaten, BLUE, "white"), edgecolors=BLUE, zorder=3)
    left.set(xlabel=metric)
    left.locator_params("x", nbins=5)
    right.set(xlabel="Seconds to fit one fold", xscale="log")
    right.set_xlim(seconds.min() / 3, seconds.max() * 3)
    right.xaxis.set_major_locator(
        LogLocator(subs=(1, 3) if np.ptp(np.log10(seconds)) < 2 else (1,))
    )
    right.xaxis.set_major_formatter("{x:g}")
    right.minorticks_off()
    caption = (
        "Filled points are Pareto-optimal: no method is both faster and better. Times are means "
        "over folds, without tuning trials or shared work, such as scan encoders; imported rows "
        "have none."
    )
    return sheet.finish("cost", caption)


def funnel(run: Run) -> Drawing | None:
    steps = run.funnel.steps
    if not steps:
        return None
    labels = [short(step.label, 50) for step in steps]
    height = 0.26 * len(steps)
    sides = (room_for(labels), 3.5)
    sheet = Sheet(run, "Cohort funnel", height=height, sides=sides, above=0.05, below=0.15)
    (axes,) = sheet.axes
    colours = [SKY] * (len(steps) - 1) + [BLUE]
    axes.barh(range(len(steps)), [step.patients for step in steps], 0.7, color=colours)
    axes.set_axis_off()
    label_rows(axes, labels)
    sizes = [
        ", ".join(
            [count(step.patients, "patient"), count(step.visits, "visit")]
            + [f"{n:,} {scan}" for scan, n in (("MRI", step.mri), ("PET", step.pet)) if n]
        )
        for step in steps
    ]
    label_rows(axes, sizes, 1)
    return sheet.finish("funnel", "Patients remaining after each step of the protocol.")
