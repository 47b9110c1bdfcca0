"""Figures as SVG and PDF."""

import io
import re
from dataclasses import dataclass

from matplotlib.backends.backend_pdf import PdfPages
from pypdf import PdfReader, PdfWriter

from leaderboard.figures.sheet import WIDTH, Drawing, style


@dataclass(frozen=True)
class Picture:
    """`inline` is the SVG for the page, which shows the run's notes once, not under each figure."""

    svg: str
    inline: str
    pdf: bytes


def export(drawings: list[Drawing]) -> dict[str, Picture]:
    # The pages of a document share their images, so each figure with images gets its own.
    alone = [one for one in drawings if any(axes.images for axes in one.figure.axes)]
    documents = [[one for one in drawings if one not in alone], *([one] for one in alone)]
    with style():
        return {
            drawing.name: Picture(*_svgs(drawing), pdf)
            for pages in filter(None, documents)
            for drawing, pdf in zip(pages, _pdfs(pages), strict=True)
        }


def _svgs(drawing: Drawing) -> tuple[str, str]:
    svg = io.StringIO()
    drawing.figure.savefig(svg, format="svg", metadata={"Date": None})
    # Groups' ids repeat from figure to figure, and a page may not repeat an id.
    body = svg.getvalue().partition("</metadata>")[2].replace('<g id="', '<g class="')
    box = f"0 0 {WIDTH * 72} {drawing.height_above_notes * 72:.1f}"
    return svg.getvalue(), f'<svg viewBox="{box}">' + re.sub(r"\s*\n\s*", " ", body)


def _pdfs(drawings: list[Drawing]) -> list[bytes]:
    """Pages of one document, then split: embedding the font costs more than drawing a figure."""
    document = io.BytesIO()
    with PdfPages(document) as pages:
        for drawing in drawings:
            pages.savefig(drawing.figure)
    files = []
    for page in PdfReader(document).pages:
        writer, file = PdfWriter(), io.BytesIO()
        writer.add_page(page)
        writer.write(file)
        files.append(file.getvalue())
    return files
