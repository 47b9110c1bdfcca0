"""The layout of all figures: a title, a grid of panels and the provenance footer."""

import textwrap
from dataclasses import dataclass
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leaderboard.figures.style import GREY, Look
from leaderboard.results import Run
from leaderboard.text import provenance
from leaderboard.text.escape import plain

WIDTH = 9  # inches, like all lengths here
_LINE, _LETTER, _LONGEST_NAME = 0.125, 0.068, 36


@dataclass(frozen=True)
class Drawing:
    """`name` is the stem of its files."""

    name: str
    title: str
    caption: str
    figure: Figure
    height_above_notes: float


def short(text: str, limit: int = _LONGEST_NAME) -> str:
    """The start and the end of a long name, since variants differ at the end."""
    text = plain(text)
    return text if len(text) <= limit else f"{text[: limit // 2 - 1]}…{text[-(limit // 2) :]}"


def name(run: Run, method: str, limit: int = _LONGEST_NAME) -> str:
    return short(provenance.label(run, method), limit)


def room_for(texts: list[str]) -> float:
    return 0.3 + _LETTER * max(map(len, texts))


class Sheet:
    """A titled grid of panels. Margins are given, because automatic layout doubles the time."""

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
        stamp = textwrap.wrap(plain(provenance.stamp(run)), 180)
        notes = textwrap.wrap(plain(" ".join(provenance.notes(run))), 180)
        self.title, self.notes_height = title, _LINE * len(notes)
        self.foot = self.notes_height + _LINE * len(stamp) + 0.12
        rows = ceil(panels / columns)
        self.height = 0.4 + above + rows * (height + gaps[1]) - gaps[1] + below + self.foot
        self.figure = Figure((WIDTH, self.height))
        self.write(0.12, self.height - 0.24, plain(title), size=11)
        if run.simulated:
            tag = {"boxstyle": "round,pad=0.3", "facecolor": "#ffe08a", "linewidth": 0}
            self.write(WIDTH - 0.16, self.height - 0.22, "SIMULATED", ha="right", bbox=tag)
        for number, line in enumerate(stamp + notes, 1):
            kind = "stamp" if number <= len(stamp) else "notes"
            self.write(0.12, self.foot - _LINE * number, line, size=6.5, color=GREY, gid=kind)

        width = (WIDTH - sum(sides) + gaps[0]) / columns - gaps[0]
        self.top = self.height - 0.4 - above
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
        """Under the title, in the room left `above`."""
        corner = (0.05 / WIDTH, 1 - 0.3 / self.height)
        self.figure.legend(handles, labels, loc="upper left", bbox_to_anchor=corner, ncols=columns)

    def finish(self, name: str, caption: str) -> Drawing:
        height = self.height - self.notes_height - 0.05
        return Drawing(name, self.title, caption, self.figure, height)


def label_rows(axes: Axes, labels: list[str], x: float = -0.012, **look: Any) -> None:
    """One text a row, top first. Far cheaper than ticks."""
    axes.set(ylim=(len(labels) - 0.4, -0.6), yticks=[])
    axes.spines["left"].set_visible(False)
    place: Look = {"ha": "right" if x < 0 else "left", "va": "center"} | look
    for row, text in enumerate(labels):
        axes.text(x, row, text, transform=axes.get_yaxis_transform(), **place)
