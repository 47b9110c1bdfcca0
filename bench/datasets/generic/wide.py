"""Wide tables, with a row a person and columns such as `mmse_1`, `mmse_2` or `bl_mmse`."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.datasets.generic.description import Description
from bench.datasets.generic.times import month_named
from bench.datasets.tables.sheets import key
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError

# The column that holds each visit's suffix or prefix once the table is long.
WAVE = "wave"
Waves = dict[str, dict[str, str]]


def find_waves(table: TextTable, description: Description, names: Sequence[str]) -> Waves:
    """For each wave, the table's column for each of the `names`. Empty unless the table is wide.

    The waves are the affixes of the time column or, if that is `wave`, those that give a time.
    """
    time = description.time
    # With `day` and `day_2`, the first wave has no affix. A long table can have such a pair too.
    bare = table.has(time.column)
    if bare and (
        time.column == WAVE or table.text(description.patient).dropna().duplicated().any()
    ):
        return {}
    # A static column that stands once needs no waves.
    once = description.per_patient.values()
    stems = {key(n): n for n in names if not (n in once and table.has(n))}
    found: Waves = {}
    for column in table.header:
        whole = key(column)
        for stem, name in stems.items():
            affix = whole.removeprefix(stem) if whole.startswith(stem) else whole.removesuffix(stem)
            if affix not in (whole, ""):
                found.setdefault(affix, {})[name] = column

    def is_wave(affix: str) -> bool:
        if time.column != WAVE:
            return time.column in found[affix] and len(found[affix]) > 1
        return affix in map(key, time.codes) if time.codes else month_named(affix) is not None

    waves = {affix: columns for affix, columns in found.items() if is_wave(affix)}
    if bare:
        # So that `day_of_birth` is no wave.
        waves = {a: c for a, c in waves.items() if re.search(r"\d|^f(ollow)?u", a)}
    if bare and waves:
        waves = {"": {n: n for columns in waves.values() for n in columns if table.has(n)}} | waves
    if len(waves) < 2:
        return {}
    both = [name for columns in waves.values() for name in columns if table.has(name)]
    if both and not bare:
        raise InputError(f"{table.name} has {both[0]} with and without a wave. Add its wave.")
    taken = {*names, *(column for columns in waves.values() for column in columns.values())}
    for affix, columns in found.items():
        stray = [column for column in columns.values() if column not in taken]
        if stray and affix not in waves and _shape(affix) in map(_shape, waves):
            remedy = "its time to time.codes" if time.column == WAVE else f"its {time.column}"
            raise InputError(
                f"{table.name}: {stray[0]} is of a wave without a time. Add {remedy}, or drop it."
            )
    return waves


def to_long(table: TextTable, description: Description, waves: Waves) -> TextTable:
    """A row for each person and wave that took place, with the columns that have waves."""
    parts = []
    for wave, columns in waves.items():
        cells = {name: table.column(column) for name, column in columns.items()}
        cells[description.patient] = table.column(description.patient)
        part = pd.DataFrame(cells, table.cells.index + f", wave {wave}" * bool(wave), dtype=object)
        held = np.zeros(len(table), bool)
        for name in columns.keys() - description.per_patient.values():
            held |= table.text(columns[name]).notna().to_numpy()
        parts.append(part.assign(**{WAVE: wave})[held])
    cells = pd.concat(parts).astype(object).fillna("")
    return TextTable(table.name, list(cells), cells, table.semicolons)


def _shape(affix: str) -> str:
    return re.sub(r"\d", "0", affix)
