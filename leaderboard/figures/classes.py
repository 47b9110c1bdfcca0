"""Confusion matrices."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib import colormaps

from leaderboard.analyses.classes import confusion
from leaderboard.board import Board
from leaderboard.figures.sheet import WIDTH, Drawing, Sheet, name, room_for, short
from leaderboard.figures.style import INK, Look


def confusions(board: Board) -> tuple[Drawing, pd.DataFrame]:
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
    cells = []
    for rank, method in enumerate(board.ranking):
        x = np.arange(size) + rank % columns * step[0]
        y = np.arange(size) + rank // columns * step[1]
        counts = confusion(board.predictions, method)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.pcolormesh(x, y, shares, cmap=colormaps["Blues"], vmin=-0.05, vmax=1.15)
        axes.text(x.mean(), y[0] - 0.82, name(run, method, letters), **centred)
        for (row, column), amount in np.ndenumerate(counts):
            cells.append((method, run.classes[row], run.classes[column], amount))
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
    ) + " Counts carry the censoring weights." * bool(run.censored)
    numbers = pd.DataFrame(cells, columns=["method", "true", "predicted", "count"])
    return sheet.finish("confusion", caption), numbers
