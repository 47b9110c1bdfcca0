"""Figures as SVG and PDF."""

import io
import re

from leaderboard.figures.sheet import WIDTH, Drawing
from leaderboard.figures.style import style


def export(drawing: Drawing, suffix: str) -> bytes:
    """The content of an `svg` or `pdf` file, without a date, so that a rebuild changes nothing."""
    file, date = io.BytesIO(), {"svg": "Date", "pdf": "CreationDate"}[suffix]
    with style():
        drawing.figure.savefig(file, format=suffix, metadata={date: None})
    return file.getvalue()


def inline(drawing: Drawing, svg: bytes) -> str:
    """The SVG for the page, cropped above the run's notes, which the page shows only once."""
    # Group ids repeat from figure to figure, and a page may not repeat an id.
    body = svg.decode().partition("</metadata>")[2].replace('<g id="', '<g class="')
    box = f"0 0 {WIDTH * 72} {drawing.height_above_notes * 72:.1f}"
    return f'<svg viewBox="{box}">' + re.sub(r"\s*\n\s*", " ", body)
