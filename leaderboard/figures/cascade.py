"""CASCADE-Net's loss curves, and its attention over time and over the brain."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator, MultipleLocator

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.analyses.maps import BrainMaps
from leaderboard.figures.sheet import WIDTH, Drawing, Sheet, name, room_for, short
from leaderboard.figures.style import BLUE, GREY, PALETTE, VERMILION, Look
from leaderboard.results import Run

_MOST_MONTHS = 4


def losses(run: Run, table: pd.DataFrame) -> Drawing:
    rows = table.groupby("method", sort=False)
    title = "Training and validation loss" + ", in the training cohort" * run.external
    sheet = Sheet(
        run,
        title,
        height=1.4,
        panels=len(rows),
        columns=min(3, len(rows)),
        gaps=(0.6, 0.85),
        above=0.7,
    )
    for axes, (method, own) in zip(sheet.axes, rows, strict=True):
        folds, handles = own.groupby(["repeat", "fold"]), []
        for part, colour, dashes in (("training", BLUE, "-"), ("validation", VERMILION, "--")):
            lines = [fold[["step", part]].to_numpy(float) for _, fold in folds]
            look: Look = {"colors": colour, "linestyles": dashes, "linewidths": 0.8}
            handles.append(axes.add_collection(LineCollection(lines, **look)))
        axes.autoscale_view()
        gaps = own.loc[own["best"], "gap"]
        axes.set_title(f"{name(run, str(method))}\ngap {gaps.mean():+.3f} ± {gaps.std():.3f}")
        axes.set(xlabel="Epoch", ylabel="Log loss")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    sheet.legend(handles, ["training", "validation"], 2)
    caption = (
        "One line a fold. The gap is validation minus training loss at the lowest validation loss, "
        "as mean ± SD over folds; choosing that epoch makes it optimistic. The training loss is "
        "the mean over an epoch's batches, with dropout and without penalties."
    )
    return sheet.finish("loss_gap", caption)


def over_time(run: Run, method: str, table: pd.DataFrame) -> Drawing:
    sheet = Sheet(run, f"Attention of {name(run, method)} over time", height=2, above=0.35)
    (axes,), handles = sheet.axes, {}
    for text, colour, marker in zip(run.classes, cycle(PALETTE), cycle("osD^v"), strict=False):
        if len(own := table[table["class"] == text]):
            months, mean, margin = own["months"], own["attention"], own["margin"]
            axes.fill_between(months, mean - margin, mean + margin, color=colour, alpha=0.15, lw=0)
            handles[short(text, 20)] = axes.plot(months, mean, marker=marker, c=colour, ms=4)[0]
    axes.set(xlabel="Months from baseline", ylabel="Mean attention")
    axes.xaxis.set_major_locator(MultipleLocator(6 * (1 + table["months"].max() // 60)))
    axes.ticklabel_format(axis="y", useOffset=False)
    sheet.legend(list(handles.values()), list(handles), 5)
    caption = (
        "The mean over latent dimensions and test patients, by true class, with 95% intervals over "
        "folds. A month counts only the patients who were followed that long."
    )
    return sheet.finish("attention_over_time", caption)


def brain(run: Run, method: str, stream: str, found: BrainMaps) -> Drawing:
    """An axial and a coronal slice through the voxel with the most attention."""
    count = len(found.months)
    columns = np.linspace(0, count - 1, min(count, _MOST_MONTHS)).round().astype(int)
    maps = found.maps[:, columns]
    _, y, z = np.unravel_index(np.nansum(maps, axis=(0, 1)).argmax(), found.backdrop.shape)

    def slices(volume: np.ndarray) -> np.ndarray:
        views = volume[:, :, z].T, volume[:, y].T
        tallest = max(map(len, views))
        return np.hstack([np.pad(view, ((0, tallest - len(view)), (0, 0))) for view in views])

    backdrop = slices(found.backdrop)
    # Scans are z-scored, with zero outside the brain.
    backdrop = np.ma.masked_equal(backdrop, 0)
    labels = [f"Predicted\n{short(text, 14)}" for text in found.classes]
    left = room_for("\n".join(labels).splitlines())
    width = min((WIDTH - left - 1) / len(columns), 3)
    height = (width - 0.05) * backdrop.shape[0] / backdrop.shape[1]
    sheet = Sheet(
        run,
        f"Attention of {name(run, method)} on {stream.upper()}",
        height=height,
        panels=len(labels) * len(columns),
        columns=len(columns),
        sides=(left, WIDTH - left - width * len(columns) + 0.05),
        gaps=(0.05, 0.05),
        above=0.45,
        below=0.15,
    )
    route = "Attention is over latent dimensions; gradients through the encoder carry it to voxels."
    sheet.write(0.12, sheet.top + 0.36, route, color=GREY)
    strongest = np.nanmax(maps) or 1
    colours = ScalarMappable(Normalize(0, strongest), "inferno")
    for axes, (row, column) in zip(sheet.axes, np.ndindex(maps.shape[:2]), strict=True):
        strength = np.nan_to_num(slices(maps[row, column]))
        overlay = colours.to_rgba(strength)
        overlay[..., 3] = np.minimum(1.5 * strength / strongest, 0.9)
        look: Look = {"origin": "lower", "interpolation": "none"}
        axes.imshow(backdrop, "gray", alpha=0.6, **look)
        axes.imshow(overlay, **look)
        axes.set(xticks=[], yticks=[], facecolor="black")
        size = found.patients[row, columns[column]]
        said = f"n = {size:,}" if size >= SMALLEST_GROUP else f"no map: n < {SMALLEST_GROUP}"
        axes.text(0.5, 0.97, said, color="white", ha="center", va="top", transform=axes.transAxes)
        if row == 0:
            axes.set_title(f"Month {found.months[columns[column]]:g}")
        if column == 0:
            axes.set_ylabel(labels[row], rotation=0, ha="right", va="center")
    across = len(found.backdrop)
    for start in (0, across):  # the first axis of a volume runs from left to right
        for x, side, edge in ((start, "L", "left"), (start + across - 1, "R", "right")):
            sheet.axes[0].text(x, 0, side, color="white", ha=edge)
    scale = sheet.add_axes(left + width * len(columns) + 0.1, sheet.top - height, 0.12, height)
    sheet.figure.colorbar(colours, scale, label="Times the brain's mean", ticks=MaxNLocator(3))
    caption = (
        "The size of the gradient, at each voxel, of the attended features' evidence for the "
        "predicted class. Means over the test patients by predicted class and scan month, on "
        "the mean scan of all: an axial and a coronal slice through the strongest voxel, with the "
        "patient's left on the left. A map shows what the model responds to, which need not be "
        "where the disease is."
    )
    return sheet.finish(f"brain_{stream}", caption)
