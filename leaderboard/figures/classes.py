"""ROC, precision-recall and calibration curves, and confusion matrices."""

from math import ceil

import numpy as np
from matplotlib import colormaps

from leaderboard.analyses.classes import calibration, confusion, ranking_curves
from leaderboard.analyses.controls import control_rows
from leaderboard.board import Board
from leaderboard.figures.sheet import WIDTH, Drawing, Sheet, name, room_for, short
from leaderboard.figures.style import GREY, INK, PALE, PALETTE, Look
from protocols.metrics import ranked_classes

_PANELS = (
    ("ROC", "1 - specificity", "Sensitivity"),
    ("Precision-recall", "Recall", "Precision"),
    ("Calibration", "Predicted probability", "Observed share"),
)
_DASHES = ("-", "-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))


def highlighted(board: Board) -> list[str]:
    """The reference, the best, the user's own and two controls, then by rank; six at most."""
    run = board.run
    own = [m for m in board.ranking if run.rows[m].group == "custom" or run.rows[m].imported]
    controls = list(control_rows(board))[:2]
    wanted = [run.reference, board.ranking[0], *own[:2], *controls, *board.ranking]
    return list(dict.fromkeys(m for m in wanted if m in run.rows))[: len(_DASHES)]


def curves(board: Board) -> Drawing | None:
    run, predictions = board.run, board.predictions
    shares = predictions.shares(len(run.classes))
    classes = [c for c in ranked_classes(len(run.classes)) if 0 < shares[c] < 1]
    if not classes:
        return None
    looks: dict[str, Look] = {
        method: {"color": colour, "linestyle": dashes, "linewidth": 1.3, "zorder": 3}
        for method, colour, dashes in zip(
            highlighted(board), (INK, *PALETTE), _DASHES, strict=False
        )
    }
    others = len(board.ranking) > len(looks)
    sheet = Sheet(
        run,
        "ROC, precision-recall and calibration curves",
        height=2.1,
        panels=3 * len(classes),
        columns=3,
        above=0.35 + 0.17 * ceil((len(looks) + others) / 3),
    )
    handles = {}
    for row, label in enumerate(classes):
        panels = sheet.axes[3 * row : 3 * row + 3]
        chance = ([0, 1], [shares[label]] * 2, [0, 1])
        for axes, (title, x, y), line in zip(panels, _PANELS, chance, strict=True):
            axes.set(title=f"{title}: {short(run.classes[label], 20)}", xlabel=x, ylabel=y)
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
            axes.plot([0, 1], line, color=GREY, linewidth=0.5)
        for rank, method in enumerate(board.ranking):
            look = looks.get(method, {"color": PALE, "linewidth": 0.6})
            lines = (
                *ranking_curves(predictions, method, label),
                calibration(predictions, method, label),
            )
            for axes, points in zip(panels, lines, strict=True):
                marker = "." if axes is panels[2] and method in looks else ""
                (drawn,) = axes.plot(*points, marker=marker, ms=4, gid=f"rank-{rank}", **look)
            handles[method if method in looks else None] = drawn
    shown = [*looks, *[None] * others]
    labels = [name(run, method) if method else "all other methods" for method in shown]
    sheet.legend([handles[method] for method in shown], labels, 3)
    caption = (
        "Each class against the rest. ROC and precision-recall curves are means over folds; "
        "calibration pools the test patients in bins of equal size. The thin straight line is "
        "chance, or perfect calibration."
    )
    return sheet.finish("curves", caption)


def confusions(board: Board) -> Drawing:
    """All matrices are drawn into one panel, since a panel each costs seconds for 40 methods."""
    run, size = board.run, len(board.run.classes)
    classes = [short(text, 12) for text in run.classes]
    left, columns = room_for(classes), max(18 // max(size, 3), 1)
    columns = min(columns, max(len(board.ranking), 4))
    rows, step = ceil(len(board.ranking) / columns), (size + 0.5, size + 1.5)
    cell = (WIDTH - left - 0.1) / (columns * step[0])
    letters = int(cell * step[0] / 0.057)
    title = "Confusion matrices: true class by row, predicted class by column"
    sheet = Sheet(run, title, height=0.27 * rows * step[1], sides=(left, 0.1), above=0, below=0.05)
    (axes,) = sheet.axes
    axes.set(xlim=(-0.5, columns * step[0] - 0.5), ylim=(rows * step[1] - 1.3, -1.3))
    axes.set_axis_off()
    centred: Look = {"ha": "center", "va": "center", "size": 7}
    for rank, method in enumerate(board.ranking):
        x = np.arange(size) + rank % columns * step[0]
        y = np.arange(size) + rank // columns * step[1]
        counts = confusion(board.predictions, method)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.pcolormesh(x, y, shares, cmap=colormaps["Blues"], vmin=-0.05, vmax=1.15)
        axes.text(x.mean(), y[0] - 0.82, name(run, method, letters), **centred)
        for (row, column), amount in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.62 else INK
            axes.text(x.item(column), y.item(row), f"{amount:,.0f}", color=colour, **centred)
        for label, text in enumerate(classes):
            if rank + columns >= len(board.ranking):
                axes.text(x[label], y[-1] + 0.85, short(text, int(cell / 0.055)), **centred)
            if rank % columns == 0:
                axes.text(-0.6, y[label], text, ha="right", va="center", size=7)
    caption = (
        "Test patients by their most probable class, averaged over repeats or fold models. "
        "Shading is the share of the row."
    )
    return sheet.finish("confusion", caption)
