"""Figures as SVG and PDF."""

import io
import re

from leaderboard.figures.sheet import WIDTH, Drawing
from leaderboard.figures.style import style
from leaderboard.text.escape import plain


def export(drawing: Drawing, suffix: str, about: str) -> bytes:
    """The content of an `svg` or `pdf` file, without a date, so that a rebuild changes nothing.

    The title and `about` go into its metadata, since a journal sets captions itself.
    """
    date, description = {"svg": ("Date", "Description"), "pdf": ("CreationDate", "Subject")}[suffix]
    file, text = io.BytesIO(), plain(f"{drawing.title}. {about}")
    with style():
        drawing.figure.savefig(file, format=suffix, metadata={date: None, description: text})
    return file.getvalue()


def inline(drawing: Drawing, svg: bytes) -> str:
    """The SVG for the page."""
    # Group ids repeat from figure to figure, and a page may not repeat an id.
    body = svg.decode().partition("</metadata>")[2].replace('<g id="', '<g class="')
    box = f"0 0 {WIDTH * 72} {drawing.figure.get_figheight() * 72:.1f}"
    return f'<svg viewBox="{box}">' + re.sub(r"\s*\n\s*", " ", body)
