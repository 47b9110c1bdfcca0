"""ADNI's measures and words, under ADNIMERGE's names."""

from itertools import product

import numpy as np
import pandas as pd

from bench.datasets.assemble import Layout
from bench.datasets.generic.missing import suspected_codes
from bench.datasets.named import holds_text
from bench.datasets.notes import Notes
from bench.datasets.tables.sheets import key
from bench.datasets.tables.table import TextTable, plain

SCALES = (
    "ADAS11",
    "ADAS13",
    "RAVLT_immediate",
    "RAVLT_learning",
    "RAVLT_forgetting",
    "RAVLT_perc_forgetting",
)
STATIC = ("AGE", "PTEDUCAT", "PTGENDER", "PTETHCAT", "PTRACCAT", "PTMARRY", "APOE4")
MRI = ("Ventricles", "Hippocampus", "WholeBrain", "Entorhinal", "Fusiform", "MidTemp", "ICV")
RAVLT_ITEMS = ("AVTOT1", "AVTOT2", "AVTOT3", "AVTOT4", "AVTOT5", "AVDEL30MIN")

# Each category, then its code in the raw tables and its other spellings.
CATEGORIES: dict[str, dict[str, tuple[str, ...]]] = {
    "PTGENDER": {"Male": ("1", "M"), "Female": ("2", "F")},
    "PTETHCAT": {
        "Hisp/Latino": ("1", "Hispanic or Latino"),
        "Not Hisp/Latino": ("2", "Not Hispanic or Latino"),
        "Unknown": ("3",),
    },
    "PTRACCAT": {
        "Am Indian/Alaskan": ("1", "American Indian or Alaskan Native"),
        "Asian": ("2",),
        "Hawaiian/Other PI": (
            *("3", "Native Hawaiian or Other Pacific Islander"),
            *("8", "Native Hawaiian", "9", "Other Pacific Islander"),
        ),
        "Black": ("4", "Black or African American"),
        "White": ("5",),
        "More than one": ("6", "More than one race"),
        "Unknown": ("7",),
    },
    "PTMARRY": {
        "Married": ("1",),
        "Widowed": ("2",),
        "Divorced": ("3",),
        "Never married": ("4",),
        "Unknown": ("5",),
        "Domestic partnership": ("6",),
    },
}
LAYOUT = Layout(
    ("CN", "MCI", "DEM"),
    SCALES,
    STATIC,
    MRI,
    ("FDG",),
    {name: tuple(sorted(categories)) for name, categories in CATEGORIES.items()},
)

MISSING_CODES = {"-4": np.nan, "-1": np.nan}
_STAGES = {"CN": 0, "NL": 0, "MCI": 1, "Dementia": 2, "DEM": 2, "AD": 2}
_CHANGES = {
    f"{before} to {now}": _STAGES[now]
    for before, now in product(("NL", "MCI", "Dementia"), repeat=2)
}

_RANGES = {
    "ADAS11": (0, 70),
    "ADAS13": (0, 85),
    "RAVLT_immediate": (0, 75),
    "RAVLT_learning": (-15, 15),
    "RAVLT_forgetting": (-15, 15),
    "RAVLT_perc_forgetting": (-1400, 100),
    **dict.fromkeys(RAVLT_ITEMS, (0, 15)),
    "AGE": (18, 120),
    "PTEDUCAT": (0, 30),
    "APOE4": (0, 2),
    "ICV": (0.8e6, 2.6e6),
    **dict.fromkeys(("MMSE", "MMSCORE", "MOCA", "FAQ", "FAQTOTAL"), (0, 30)),
    **dict.fromkeys(("LDELTOTAL", "LIMMTOTAL"), (0, 25)),
    "CDRSB": (0, 18),
    "CDGLOBAL": (0, 3),
    "CENTILOIDS": (-100, 500),
}


def read_stage(table: TextTable, column: str, codes: dict[str, int] | None = None) -> pd.Series:
    """The diagnosis at the visit. In `MCI to Dementia` it is the last word."""
    meanings = _STAGES | _CHANGES | (codes or {}) | MISSING_CODES
    prefixes = ("", "Stable: ", "Conversion: ", "Reversion: ")
    meanings = {prefix + word: meanings[word] for prefix, word in product(prefixes, meanings)}
    return table.words(column, meanings, float, "the diagnosis CN, MCI or Dementia,")


def _read_category(table: TextTable, name: str, column: str) -> pd.Series:
    categories = CATEGORIES[name]
    known = {plain(w): label for label, words in categories.items() for w in (label, *words)}

    def category(cell: str) -> str | None:
        words = {*map(plain, cell.split("|"))} - MISSING_CODES.keys()
        if words - known.keys() or (len(words) > 1 and name != "PTRACCAT"):
            raise ValueError(f"which is unknown. Use {', '.join(categories)} or a blank cell")
        labels = {known[word] for word in words}
        return "More than one" if len(labels) > 1 else next(iter(labels), None)

    return table.convert(column, category)


def read_measure(table: TextTable, name: str, notes: Notes, column: str | None = None) -> pd.Series:
    """Read the measure or category `name`. -1 and -4 are missing unless they are legal values."""
    column = column or name
    if name in CATEGORIES:
        return _read_category(table, name, column)
    values = table.measurements(column, notes)
    low, high = _RANGES.get(name, (0, np.inf))
    coded = values.isin((-1, -4)) & (low >= 0)
    notes.tally("Missing codes (-1, -4), read as blank", coded.sum())
    values = values.mask(coded)
    impossible = (values < low) | (values > high)
    if name == "ICV" and impossible.sum() > values.count() / 2:
        return values  # Another unit, which standardisation cancels.
    # A few are ADNI's own typing errors. Many mean that the column is something else.
    if impossible.sum() > values.count() / 20 and name != "ICV":
        problem = f"outside {low:,.0f} to {high:,.0f}. Give ADNI's values in their own units"
        table.refuse(impossible, column, problem)
    notes.tally(f"Impossible values of {column}, read as blank", impossible.sum())
    return values.mask(impossible)


def read_any(table: TextTable, name: str, notes: Notes, column: str) -> pd.Series:
    """Read a column that may be text, or a measure of unknown range and sign."""
    if holds_text(table, column):
        return table.convert(column, lambda c: None if plain(c) in MISSING_CODES else plain(c))
    if known := [measure for measure in _RANGES if key(measure) in (key(name), key(column))]:
        return read_measure(table, known[0], notes, column)
    values = table.measurements(column, notes)
    others = values[~values.isin((-1, -4))].dropna()
    # Only in a signed column of round numbers are -1 and -4 likely to be values.
    legal = (others < 0).any() and (others % 1 == 0).mean() > 0.05
    coded = values.isin([*suspected_codes(values), *(() if legal else (-1, -4))])
    listed = ", ".join(f"{code:g}" for code in sorted({*values[coded]}))
    notes.tally(f"Missing codes ({listed}) in {name}, read as blank", coded.sum())
    return values.mask(coded)


def ravlt_scores(items: pd.DataFrame) -> pd.DataFrame:
    """The four scores from the five learning trials and the delayed recall."""
    first, *_, last, delayed = (items[name] for name in RAVLT_ITEMS)
    scores = {
        "RAVLT_immediate": items[list(RAVLT_ITEMS[:5])].sum(axis=1, skipna=False),
        "RAVLT_learning": last - first,
        "RAVLT_forgetting": last - delayed,
        "RAVLT_perc_forgetting": (100 * (last - delayed) / last.where(last > 0)).round(4),
    }
    return pd.DataFrame(scores)
