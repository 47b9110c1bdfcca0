"""Figures as SVG and PDF."""

import io
import re
from dataclasses import dataclass

import matplotlib

from leaderboard.figures.font import font_settings
from leaderboard.figures.sheet import Drawing
from leaderboard.figures.style import style
from leaderboard.text.escape import plain


@dataclass(frozen=True)
class Exported:
    """A `Drawing`, with the content of its files in place of its figure."""

    name: str
    title: str
    caption: str
    csv: str
    paths: list[dict[str, str]]
    svg: bytes
    pdf: bytes

    @property
    def inline(self) -> str:
        """The SVG for the page."""
        head, _, body = self.svg.decode().partition("</metadata>")
        # Group ids repeat from figure to figure, and a page may not repeat an id.
        body = re.sub(r"\s*\n\s*", " ", body.replace('<g id="', '<g class="'))
        box = re.findall('viewBox="[^"]*"', head)[0]
        return f"<svg {box}>{body}"


def export(drawing: Drawing, about: str) -> Exported:
    """The files have no date, so that a rebuild changes nothing.

    The title and `about` go into their metadata, since a journal sets captions itself.
    """
    svg, pdf, text = io.BytesIO(), io.BytesIO(), plain(f"{drawing.title}. {about}")
    with style():
        drawing.figure.savefig(svg, format="svg", metadata={"Date": None, "Description": text})
        with matplotlib.rc_context(font_settings(svg.getvalue().decode())):
            metadata = {"CreationDate": None, "Subject": text}
            drawing.figure.savefig(pdf, format="pdf", metadata=metadata)
    texts = drawing.name, drawing.title, drawing.caption, drawing.csv
    return Exported(*texts, drawing.paths, svg.getvalue(), pdf.getvalue())
