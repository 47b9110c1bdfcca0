"""Missing codes: blank those that are listed, and refuse those that seem to have been forgotten."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from bench.datasets.notes import Notes
from bench.datasets.tables.table import TextTable, plain

_NINES = (9, 99, 999, 9999, 99999, 999999, 99.9, 999.9, 99.99, 999.99)
_LONG = [
    *_NINES[1:],
    *(88.8, 888.8, 666, 6666),
    *(int(digit * length) for digit in "78" for length in range(2, 6)),
    *(10**length - below for length in range(2, 6) for below in range(2, 6)),  # 95 to 98, 995 ...
]
USUAL_CODES = frozenset({8, 9, *_LONG, *range(-9, 0), -66, *(-code for code in _LONG)})
# A time can well be day -7 or day 998.
TIME_CODES = frozenset({-1, -4, -9, -99, -999, 99, 999, 9999})


def blank_listed(
    table: TextTable, missing: Mapping[str, Sequence[float | str]], notes: Notes
) -> TextTable:
    """The table with each column's codes blanked. A code is a number, a text or a value label."""
    blanked = {}
    for name, codes in missing.items():
        if codes and table.has(name):
            cells = table.column(name)
            found = {cell for cell in set(cells) if _is_listed(cell, codes, table)}
            listed = pd.Series(cells, dtype=object).isin(found).to_numpy()
            notes.tally(f"Missing codes in {name}, read as blank", listed.sum())
            blanked[name] = np.where(listed, "", cells)
    return table.assign(**blanked) if blanked else table


def _is_listed(cell: str, codes: Sequence[float | str], table: TextTable) -> bool:
    words = {plain(str(code)) for code in codes}
    with suppress(ValueError):
        if table.style.parse(cell.strip()) in codes:
            return True
    return plain(cell) in words or plain(getattr(cell, "label", cell)) in words


def refuse_unlisted(table: TextTable, name: str, values: pd.Series, codes: list[float]) -> None:
    listed = ", ".join(f"{code:g}" for code in codes)
    data = values[~values.isin(codes)]
    look = "looks like a missing code" if len(codes) == 1 else "look like missing codes"
    problem = (
        f"and {listed} {look}: the other values run from {data.min():g} to {data.max():g}. In a "
        f'cohort.toml, add {listed} to missing = {{ "{name}" = [...] }} or, if real, to not_missing'
    )
    table.refuse(values.isin(codes), name, problem)


def suspected_codes(
    values: pd.Series, usual: Collection[float] = USUAL_CODES, factor: float = 4 / 3
) -> list[float]:
    """The usual codes among the values that lie apart from the rest, by `factor` if above them."""
    counts = values.value_counts()
    found = counts.index[counts.index.isin(usual)].to_numpy(float)
    data = counts.index[~counts.index.isin(usual)].to_numpy(float)
    if not len(found) or not len(data):
        return []
    low, high, reach = data.min(), data.max(), np.abs(data).max()

    above = found[(found > factor * reach) & (found - high > (high - low) / 3)]
    above = above[(above > 9) | (above >= 2 * reach)]
    # One moderate outlier that happens to be 88 or 97 is no cluster.
    if counts.loc[above].sum() == 1 and above[0] not in _NINES and above[0] <= 2 * reach:
        above = above[:0]

    below = found[(found < low / 3) & ((found < 0) | ((found > 9) & (len(data) >= 5)))]
    # In z-scores and differences, small negative numbers are data.
    if low < 0 or any(low - 3 <= small for small in found[np.isin(found, (-2, -3))]):
        low = min([low, *found[(found < 0) & (found > -8)]])
        below = below[(below < 2 * low) & (low - below > (high - low) / 2)]
    return sorted([*below.tolist(), *above.tolist()])
