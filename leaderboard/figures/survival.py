"""Kaplan-Meier curves by predicted risk group, with numbers at risk."""

import pandas as pd
from matplotlib.axes import Axes

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.analyses.survival import EVERYONE, FEWEST_EVENTS
from leaderboard.figures.sheet import Drawing, Sheet, name
from leaderboard.figures.style import BLUE, GREY, INK, ORANGE, VERMILION, Look
from leaderboard.results import Run

_COLOURS = {
    **dict.fromkeys(("low", "lower half"), BLUE),
    "middle": ORANGE,
    **dict.fromkeys(("high", "upper half"), VERMILION),
    EVERYONE: INK,
}


def kaplan_meier(run: Run, curves: pd.DataFrame) -> Drawing:
    methods = curves.groupby("method", sort=False)
    sheet = Sheet(
        run,
        "Kaplan-Meier curves by predicted risk",
        height=2.4,
        panels=len(methods),
        columns=len(methods),
        sides=(1.1, 0.3),
        gaps=(1.2, 0),
        below=1.25,
    )
    for axes, (method, own) in zip(sheet.axes, methods, strict=True):
        axes.set(title=name(run, str(method)), xlabel="Month", ylabel="Cumulative risk")
        axes.set(ylim=(-0.02, 1.02), xticks=own["month"].unique())
        groups = own if (own["group"] == EVERYONE).all() else own[own["group"] != EVERYONE]
        _write(axes, 0, "At risk", [], GREY)
        for row, (group, points) in enumerate(groups.groupby("group", sort=False), 1):
            colour, shown = _COLOURS[str(group)], points.dropna(subset="risk")
            low, high = (shown[end].fillna(shown["risk"]) for end in ("low", "high"))
            axes.fill_between(shown["month"], low, high, color=colour, alpha=0.13, linewidth=0)
            axes.plot(shown["month"], shown["risk"], ".-", color=colour, linewidth=1.3)
            axes.plot(points["month"].max(), points["predicted"].max(), "D", mfc="w", color=colour)
            _write(axes, row, str(group), points[["month", "at_risk"]].to_numpy().tolist(), colour)
    caption = (
        "Test patients, grouped by their predicted risk in the first repeat or by the first fold "
        "model. Bands are 95% intervals, and a diamond is the group's mean predicted risk. So that "
        f"no patient's date shows, estimates are joined at round months, at least {FEWEST_EVENTS} "
        f"events apart where there are that many, and end below {SMALLEST_GROUP} patients at risk."
    )
    return sheet.finish("kaplan_meier", caption)


def _write(axes: Axes, row: int, heading: str, counts: list[list[float]], colour: str) -> None:
    """One line of the numbers at risk, under the axis."""
    y = -0.22 - 0.07 * row
    look: Look = {"color": colour, "size": 7.5, "va": "center"}
    axes.text(-0.04, y, heading, ha="right", transform=axes.transAxes, **look)
    for month, amount in counts:
        text = f"<{SMALLEST_GROUP}" if pd.isna(amount) else f"{amount:,.0f}"
        axes.text(month, y, text, ha="center", transform=axes.get_xaxis_transform(), **look)
