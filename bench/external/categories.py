"""Giving a new cohort's categories the spelling and the numbers that they had in training."""

from collections.abc import Mapping

import numpy as np

from protocols.errors import InputError, some_of
from protocols.streams import Columns


def with_training_categories(
    static: Columns, trained: Mapping[str, tuple[str, ...]]
) -> tuple[Columns, list[str]]:
    """Letter case does not count. Unknown categories follow the known ones, and get a note."""
    values, levels, notes = static.values.copy(), {}, []
    for name, column in zip(static.names, values.T, strict=True):
        ours, theirs = trained.get(name, ()), static.levels.get(name, ())
        known = ~np.isnan(column)
        spelling = {level.casefold(): level for level in ours}
        respelt = [own if own in ours else spelling.get(own.casefold(), own) for own in theirs]
        if known.any() and (ours or theirs) and set(ours).isdisjoint(respelt):
            raise InputError(
                f"Column {name} held {some_of(ours) or 'numbers'} in training, but holds "
                f"{some_of(theirs) or 'numbers'} in the new data. Code it the same way."
            )
        if ours:
            levels[name] = tuple(dict.fromkeys([*ours, *respelt]))
            column[known] = [levels[name].index(respelt[int(code)]) for code in column[known]]
            if known.any() and (unknown := len(levels[name]) - len(ours)):
                notes.append(f"{unknown} categories of {name} were not seen in training.")
    return Columns(static.names, values, levels), sorted(notes)
