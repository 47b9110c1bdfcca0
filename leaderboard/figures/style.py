"""The colours and Matplotlib settings of all figures."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
BLUE, VERMILION, GREEN, ORANGE, PINK, SKY = PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"),
)
INK, GREY, PALE = "#1c2733", "#66727f", "#cfd6dd"
# The colour and dashes of each method in a figure of curves. There is room for no more.
LOOKS = list(
    zip(
        (INK, *PALETTE, "#7b2fbe", "#8c5a2b"),
        [(), (), (4, 1.5), (1, 1.2), (5, 1, 1, 1), (), (4, 1.5), (1, 1.2), (5, 1, 1, 1)],
        strict=True,
    )
)
Look = dict[str, Any]  # keyword arguments of an artist
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titley": 1,
    "axes.titlepad": 4,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.edgecolor": GREY,
    "xtick.labelsize": 7.5,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    "text.parse_math": False,  # dollar signs in a name must not start a formula
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "dementia-bench",
}


@contextmanager
def style() -> Iterator[None]:
    """Our style, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield
