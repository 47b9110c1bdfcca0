"""A small cut of Matplotlib's font.

Each PDF embeds the letters that it uses. Picking them out of the whole font's 6,000 takes longer
than drawing the figure.
"""

from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from fontTools import subset
from matplotlib.font_manager import FontEntry, fontManager

from protocols.atomic import atomically
from protocols.hashing import fingerprint

_FAMILY = "DejaVu Sans for dementia-bench"
_CHARACTERS = {*map(chr, range(0x100)), *"\N{EN DASH}\N{MINUS SIGN}…†‡≤≥Δβετ"}


def font_settings(text: str) -> dict[Any, Any]:
    """The settings that choose the small font, if it has every character of `text`."""
    return {"font.sans-serif": [_small_font()]} if set(text) <= _CHARACTERS else {}


@cache
def _small_font() -> str:
    """Its family. The file is made once, and kept beside Matplotlib's own list of fonts."""
    key = fingerprint(matplotlib.__version__, sorted(_CHARACTERS))
    path = Path(matplotlib.get_cachedir(), f"dementia-bench-{key}.ttf")
    if not path.exists():
        options = subset.Options(glyph_names=True, legacy_kern=True, notdef_outline=True)
        options.drop_tables += ["FFTM", "MATH"]
        whole = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
        with subset.load_font(whole, options) as font, atomically(path) as draft:
            cutter = subset.Subsetter(options)
            cutter.populate(text="".join(_CHARACTERS))
            cutter.subset(font)
            font.save(draft)
    fontManager.ttflist.append(FontEntry(str(path), name=_FAMILY, size="scalable"))
    return _FAMILY
