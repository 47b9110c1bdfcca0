"""The layout of all figures: a grid of panels, with no title and no footer."""

from dataclasses import dataclass, field
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leaderboard.figures.style import Look
from leaderboard.results import Run
from leaderboard.text import provenance
from leaderboard.text.escape import plain

WIDTH = 9  # inches, like all lengths here
_LETTER, _LONGEST_NAME = 0.068, 36


@dataclass(frozen=True)
class Drawing:
    """`name` is the stem of its files, and `csv` that of the numbers behind it.

    `paths` holds each method's lines in SVG's notation, by rank, if the page's reader picks a few.
    """

    name: str
    title: str
    caption: str
    figure: Figure
    csv: str = ""
    paths: list[dict[str, str]] = field(default_factory=list)


def short(text: str, limit: int = _LONGEST_NAME) -> str:
    """The start and the end of a long name, since variants differ at the end."""
    text = plain(text)
    return text if len(text) <= limit else f"{text[: limit // 2 - 1]}…{text[-(limit // 2) :]}"


def name(run: Run, method: str, limit: int = _LONGEST_NAME) -> str:
    return short(provenance.label(run, method), limit)


def room_for(texts: list[str]) -> float:
    return 0.3 + _LETTER * max(map(len, texts))


class Sheet:
    """A grid of panels. Margins are given, because automatic layout doubles the time."""

    def __init__(
        self,
        run: Run,
        title: str,
        *,
        height: float,
        panels: int = 1,
        columns: int = 1,
        sides: tuple[float, float] = (0.7, 0.25),
        gaps: tuple[float, float] = (0.7, 0.7),
        above: float = 0.25,
        below: float = 0.55,
    ) -> None:
        self.title, rows = title, ceil(panels / columns)
        foot = 0.25 * run.simulated
        self.height = 0.1 + above + rows * (height + gaps[1]) - gaps[1] + below + foot
        self.figure = Figure((WIDTH, self.height))
        if run.simulated:
            tag = {"boxstyle": "round,pad=0.3", "facecolor": "#ffe08a", "linewidth": 0}
            self.write(WIDTH - 0.1, 0.09, "SIMULATED", ha="right", bbox=tag)

        width = (WIDTH - sum(sides) + gaps[0]) / columns - gaps[0]
        self.top = self.height - 0.1 - above
        self.axes = [
            self.add_axes(
                sides[0] + panel % columns * (width + gaps[0]),
                self.top - height - panel // columns * (height + gaps[1]),
                width,
                height,
            )
            for panel in range(panels)
        ]

    def add_axes(self, x: float, y: float, width: float, height: float) -> Axes:
        box = (x / WIDTH, y / self.height, width / WIDTH, height / self.height)
        return self.figure.add_axes(box)

    def write(self, x: float, y: float, text: str, **look: Any) -> None:
        self.figure.text(x / WIDTH, y / self.height, text, **look)

    def legend(self, handles: list[Any], labels: list[str], columns: int) -> None:
        """In the room left `above`."""
        self.figure.legend(handles, labels, loc="upper left", ncols=columns).set_gid("legend")

    def finish(self, name: str, caption: str) -> Drawing:
        return Drawing(name, self.title, caption, self.figure)


def label_rows(axes: Axes, labels: list[str], x: float = -0.012, **look: Any) -> None:
    """One text a row, top first. Far cheaper than ticks."""
    axes.set(ylim=(len(labels) - 0.4, -0.6), yticks=[])
    axes.spines["left"].set_visible(False)
    place: Look = {"ha": "right" if x < 0 else "left", "va": "center"} | look
    for row, text in enumerate(labels):
        axes.text(x, row, text, transform=axes.get_yaxis_transform(), **place)
