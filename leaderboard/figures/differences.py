"""The forest plot of differences from the reference, and the matrix of all pairs."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import ListedColormap

from leaderboard.board import Board
from leaderboard.figures.sheet import WIDTH, Drawing, Sheet, label_rows, name, room_for, short
from leaderboard.figures.style import BLUE, GREEN, GREY, INK, VERMILION
from leaderboard.statistics.paired import ALPHA
from leaderboard.statistics.verdicts import BETTER, EQUIVALENT, INCONCLUSIVE, UNTESTABLE, WORSE
from leaderboard.text.findings import decision_note, references
from leaderboard.text.wording import METRIC_NAMES, count, interval, p_value

_LOOKS = {
    BETTER: (BLUE, "^"),
    WORSE: (VERMILION, "v"),
    EQUIVALENT: (GREEN, "s"),
    INCONCLUSIVE: (GREY, "o"),
    UNTESTABLE: (GREY, "x"),
}
_MOST_NUMBERED = 10


def axis_limits(found: pd.DataFrame) -> tuple[float, float]:
    """Room for most intervals. One that lies far off, such as the prior's, would crush the rest."""
    ends = found[["difference", "ci_low", "ci_high"]]
    reach = 4 * ends.abs().max(axis=1).median() or np.inf
    low, high = np.clip([min(ends.min(axis=None), 0), max(ends.max(axis=None), 0)], -reach, reach)
    margin = 0.05 * (high - low) or 0.01
    return low - margin, high + margin


def forest(board: Board) -> Drawing:
    run, found = board.run, board.primary
    names, metric = [name(run, method) for method in found.index], METRIC_NAMES[board.metric]
    title = f"Paired differences from {short(references(board), 80)}"
    sheet = Sheet(
        run, title, height=0.19 * len(names) + 0.1, sides=(room_for(names), 2.2), above=0.3
    )
    (axes,), (low, high) = sheet.axes, axis_limits(found)
    axes.set(xlim=(low, high), xlabel=f"{metric} minus that of the reference")
    axes.axvspan(-run.margin, run.margin, color=GREEN, alpha=0.08, linewidth=0)
    axes.axvline(0, color=INK, linewidth=0.7)
    found = found.assign(row=range(len(found)))
    handles = {}
    for verdict, (colour, marker) in _LOOKS.items():
        if len(own := found[found["outcome"] == verdict]):
            axes.hlines(own["row"], own["ci_low"], own["ci_high"], colour, linewidth=1.3)
            handles[verdict] = axes.plot(own["difference"], own["row"], marker, c=colour, ms=4.5)[0]
    ends = found[["difference", "ci_low", "ci_high"]]
    for edge, arrow, beyond in ((low, "<", ends < low), (high, ">", ends > high)):
        for row, verdict in found.loc[beyond.any(axis=1), ["row", "outcome"]].to_numpy():
            axes.plot(edge, row, arrow, c=_LOOKS[verdict][0], ms=4.5, clip_on=False, gid="cut")

    intervals = [interval(*row) for row in ends.to_numpy()]
    inch = 1 / (axes.get_position().width * WIDTH)
    label_rows(axes, names)
    label_rows(axes, intervals, 1 + 0.12 * inch, size=7.5)
    label_rows(axes, list(map(p_value, found["p_adjusted"])), 1 + 2.05 * inch, size=7.5, ha="right")
    sheet.write(WIDTH - 2.08, sheet.top + 0.03, "Difference [95% CI]", size=7.5, color=GREY)
    sheet.write(WIDTH - 0.15, sheet.top + 0.03, "p adj.", size=7.5, color=GREY, ha="right")
    sheet.legend(list(handles.values()), list(handles), 5)
    caption = (
        f"{decision_note(board)} The band is that margin. An interval can miss zero and yet "
        "be inconclusive after adjustment. A sideways arrow marks an interval that leaves the axis."
    )
    return sheet.finish("differences", caption)


def matrix(board: Board) -> Drawing:
    run, pairs, size = board.run, board.pairs, len(board.ranking)
    names = [f"{name(run, method)}  {rank}" for rank, method in enumerate(board.ranking, 1)]
    left = room_for(names)
    side = min(WIDTH - left - 1.2, 0.6 * size)
    title = f"All pairs: {METRIC_NAMES[board.metric]} of the row minus that of the column"
    sheet = Sheet(run, title, height=side, sides=(left, WIDTH - left - side), above=0.35, below=0.3)
    (axes,) = sheet.axes
    row, column = (pd.Index(board.ranking).get_indexer(pairs[c]) for c in ("method", "reference"))
    grid = np.full((size, size), np.nan)
    grid[row, column], grid[column, row] = pairs["difference"], -pairs["difference"]
    limit = min(pairs["difference"].max(), 4 * pairs["difference"].median()) or 0.01
    colours = ListedColormap(colormaps["RdBu"](np.linspace(0.2, 0.8, 11)))
    ranks = np.arange(size)
    mesh = axes.pcolormesh(ranks, ranks, grid, cmap=colours, vmin=-limit, vmax=limit, gid="grid")
    bar = min(side, 2.5)
    scale = sheet.add_axes(left + side + 0.2, sheet.top - bar, 0.12, bar)
    sheet.figure.colorbar(mesh, scale, extend="both", ticks=[-limit, 0, limit], format="{x:+.3f}")

    numbered = size <= _MOST_NUMBERED
    adjusted = pairs["p_adjusted"] < ALPHA
    handles = []
    for marked, face in ((adjusted, INK), ((pairs["p"] < ALPHA) & ~adjusted, "none")):
        x, y = np.r_[column[marked], row[marked]], np.r_[row[marked], column[marked]]
        handles += axes.plot(x, y + 0.25 * numbered, "o", c=INK, mfc=face, ms=3.2, mew=0.5)
    for y, x in np.argwhere(np.isfinite(grid)) if numbered else ():
        axes.text(x, y, f"{grid[y, x]:+.3f}", ha="center", va="center", size=7.5)
    for rank in range(size):
        axes.text(
            rank, size - 0.35, str(rank + 1), ha="center", va="top", size=8 if numbered else 6
        )
    label_rows(axes, names, -0.06 / side, size=min(8, 62 * side / size))
    axes.set_axis_off()
    corrected = f"different after adjustment for {count(len(pairs), 'pair')}"
    sheet.legend(handles, [corrected, f"p < {ALPHA} only before it"], 2)
    caption = (
        "Methods are numbered by rank. All pairs form one family for the max-t step-down, so this "
        "view is stricter than the comparisons with the reference. Blue means that the row is "
        "ahead."
    )
    return sheet.finish("pairs", caption)
