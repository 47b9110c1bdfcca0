"""ROC, precision-recall, calibration and decision curves, for a few methods at a time."""

from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from leaderboard.analyses.classes import Curve, calibration, ranking_curves
from leaderboard.analyses.controls import control_rows
from leaderboard.analyses.decisions import THRESHOLDS, net_benefit
from leaderboard.board import Board
from leaderboard.figures.sheet import Drawing, Sheet, name, short
from leaderboard.figures.style import GREY, LOOKS, Look
from protocols.metrics import ranked_classes

_PANELS = (
    ("ROC", "1 - specificity", "Sensitivity"),
    ("Precision-recall", "Recall", "Precision"),
    ("Calibration", "Predicted probability", "Observed share"),
)
_DECISION = "Decision"
_AT_FIRST = 4
Curves = dict[tuple[str, str], dict[str, Curve]]  # by class and kind, then by method


def highlighted(board: Board) -> list[str]:
    """The reference, the best, declared and the user's own rows and a control, then by rank."""
    run = board.run
    own = [m for m in board.ranking if run.rows[m].group == "custom" or run.rows[m].imported]
    declared = [name for one in run.hypotheses[:1] for name in (one.method, one.reference)]
    wanted = [run.reference, *declared, *own[:1], *board.ranking[:1], *control_rows(board)]
    names = dict.fromkeys(m for m in [*wanted, *board.ranking] if m in run.rows)
    return list(names)[:_AT_FIRST]


def curves(board: Board) -> tuple[Drawing, pd.DataFrame] | None:
    """The figure, and the points of every method."""
    if not (shares := _shares(board)):
        return None
    title = "ROC, precision-recall and calibration curves"
    sheet, found = _sheet(board, title, 3 * len(shares), 2.1), Curves()
    for row, (label, share) in enumerate(shares.items()):
        text, panels = board.run.classes[label], sheet.axes[3 * row : 3 * row + 3]
        lines = {
            m: (
                *ranking_curves(board.predictions, m, label),
                calibration(board.predictions, m, label),
            )
            for m in board.ranking
        }
        for place, (axes, (kind, x, y)) in enumerate(zip(panels, _PANELS, strict=True)):
            axes.set(title=f"{kind}: {short(text, 20)}", xlabel=x, ylabel=y)
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
            axes.plot([0, 1], [share] * 2 if place == 1 else [0, 1], color=GREY, linewidth=0.5)
            found[text, kind] = {method: own[place] for method, own in lines.items()}
    caption = (
        "Each class against the rest. ROC and precision-recall curves are means over folds; "
        "calibration pools the test patients in bins of equal size. The thin straight line is "
        "chance, or perfect calibration."
    ) + " A bin's observed share is its Kaplan-Meier estimate." * bool(board.run.censored)
    return _finish(board, sheet, found, "curves", caption), _points(found)


def decision_curves(board: Board) -> tuple[Drawing, pd.DataFrame] | None:
    """The figure, and the points of every method."""
    if not (shares := _shares(board)):
        return None
    predictions, found = board.predictions, Curves()
    sheet = _sheet(board, "Decision curves", len(shares), 2.4)
    pooled = {method: predictions.pooled(method) for method in board.ranking}
    for axes, (label, share) in zip(sheet.axes, shares.items(), strict=True):
        text = board.run.classes[label]
        axes.set(title=short(text, 20), xlabel="Threshold probability", ylabel="Net benefit")
        axes.set(xlim=(0, THRESHOLDS[-1]), ylim=(-0.15 * share, 1.05 * share))
        axes.set_xticks([0, 0.2, 0.4, 0.6, 0.8])
        axes.locator_params("y", nbins=4)
        everyone = net_benefit(predictions, np.ones((1, len(predictions.ids))), label)
        axes.plot(THRESHOLDS, everyone, THRESHOLDS, 0 * THRESHOLDS, color=GREY, linewidth=0.5)
        found[text, _DECISION] = {
            method: (THRESHOLDS, net_benefit(predictions, proba[..., label], label))
            for method, proba in pooled.items()
        }
    caption = (
        "The net benefit of acting on everyone whose probability of the class reaches the "
        "threshold: true positives per patient, less false positives weighted by the threshold's "
        "odds. A method is useful where it lies above both thin lines, which act on all (falling) "
        "and on none (level). It depends on the class's share in this cohort."
    )
    points = _points(found).drop(columns="curve")
    points = points.rename(columns={"x": "threshold", "y": "net_benefit"})
    return _finish(board, sheet, found, "decision_curves", caption), points


def _shares(board: Board) -> dict[int, float]:
    shares = board.predictions.shares(len(board.run.classes))
    return {c: shares[c] for c in ranked_classes(len(shares)) if 0 < shares[c] < 1}


def _sheet(board: Board, title: str, panels: int, height: float) -> Sheet:
    """With room for the longest legend that the page's reader can choose."""
    above = 0.3 + 0.17 * ceil(min(len(board.ranking), len(LOOKS)) / 3)
    sides = (0.7, 0.25) if panels > 1 else (2.3, 2.3)
    columns = min(panels, 3)
    return Sheet(
        board.run, title, height=height, panels=panels, columns=columns, sides=sides, above=above
    )


def _finish(board: Board, sheet: Sheet, found: Curves, stem: str, caption: str) -> Drawing:
    """Draw the highlighted methods, and give the page every method's lines to choose from."""
    shown = highlighted(board)
    handles: dict[str, Line2D] = {}
    paths = {method: {"line": "", "dots": ""} for method in board.ranking}
    for axes, ((_, kind), lines) in zip(sheet.axes, found.items(), strict=True):
        dotted = kind == _PANELS[2][0]
        for rank, (method, (colour, dashes)) in enumerate(zip(shown, LOOKS, strict=False)):
            look: Look = {"c": colour, "dashes": dashes, "lw": 1.3, "zorder": 9 - rank}
            (line,) = axes.plot(*lines[method], marker="." * dotted, ms=4, gid="method", **look)
            handles.setdefault(method, line)
        for method, points in lines.items():
            steps = _steps(sheet, axes, points)
            paths[method]["line"] += "".join(steps)
            paths[method]["dots"] += "".join(f"M{step[1:]}h0" for step in steps if dotted)
    sheet.legend(list(handles.values()), [name(board.run, method) for method in shown], 3)
    return replace(sheet.finish(stem, caption), paths=list(paths.values()))


def _steps(sheet: Sheet, axes: Axes, points: Curve) -> list[str]:
    """A curve as SVG path commands. It breaks off below the panel, as if clipped."""
    x, y = axes.transData.transform(np.column_stack(points)).T * 72 / sheet.figure.dpi
    floor = axes.get_position().y0 * sheet.height * 72
    below = y < floor
    moves = np.where(np.r_[True, below[1:] & below[:-1]][: len(x)], "M", "L")
    down = sheet.height * 72 - np.maximum(y, floor)
    steps = zip(moves.tolist(), x.tolist(), down.tolist(), strict=True)
    return [f"{move}{across:.1f} {depth:.1f}" for move, across, depth in steps]


def _points(found: Curves) -> pd.DataFrame:
    rows = [
        (method, text, kind, x, y)
        for (text, kind), lines in found.items()
        for method, points in lines.items()
        for x, y in np.round(points, 5).T.tolist()
    ]
    return pd.DataFrame(rows, columns=["method", "class", "curve", "x", "y"])
