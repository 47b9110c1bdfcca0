"""Refusing an input that gives the label away, such as a recoded diagnosis or an age at onset."""

from collections.abc import Collection, Iterator
from math import lgamma, log

import numpy as np

from protocols.errors import InputError
from protocols.patients import Labelled, Patients
from protocols.streams import Measures

NEARLY_ALL = 0.98
STRICT = NEARLY_ALL, NEARLY_ALL  # a sensitivity and a specificity
LEVEL = 1e-3  # the chance of refusing a cohort whose inputs say nothing


def refuse_giveaways(data: Labelled, allowed: Collection[str] = ()) -> list[str]:
    """Raise if a column's values or blanks alone tell a class from the others.

    Returns:
        A note for the report on each such column that is `allowed`.
    """
    columns = list(_columns(data.patients))
    faults = {
        name: fault
        for name, kind, values, present in columns
        if (fault := _fault(data, kind, values, present, log(LEVEL / len(columns))))
    }
    if refused := [name for name in faults if name not in allowed]:
        listed = ", ".join(f'"{name}"' for name in refused)
        raise InputError(
            f"An input gives the label away: {'; '.join(f'{n} {faults[n]}' for n in refused)}. "
            "Any method would score well on it, and learn nothing about the disease. Leave it out "
            f"of the inputs. If you mean it, add allow_leakage = [{listed}] to a protocol file."
        )
    return [f"Kept though it gives the label away: {n} {fault}." for n, fault in faults.items()]


def _columns(patients: Patients) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """Each input's name and kind, its latest values, and whether the last visit has one."""
    for name, values in zip(patients.static.names, patients.static.values.T, strict=True):
        yield name, "static", values, ~np.isnan(values)
    tables = [(patients.scales.names, patients.scales.values)]
    for name, stream in patients.streams.items():
        scanned = np.where(stream.available, 0, np.nan)[:, None]
        if isinstance(stream, Measures):
            tables.append((stream.names, stream.values + scanned))
        else:
            tables.append(((name,), scanned))
    for names, table in tables:
        latest, last = patients.carry_forward(table)[patients.last], table[patients.last]
        for column, name in enumerate(names):
            yield name, "per visit", latest[:, column], ~np.isnan(last[:, column])


def _fault(
    data: Labelled, kind: str, values: np.ndarray, at_last: np.ndarray, log_level: float
) -> str | None:
    ever = ~np.isnan(values)
    for label, name in enumerate(data.classes):
        members = data.labels == label
        # An age at onset has gaps, and is also there for those who convert after the horizon.
        loose = [(0.5, NEARLY_ALL), (NEARLY_ALL, 0.5)] if kind == "static" else [STRICT]
        for state, side, rules in (
            ("is filled in", ever, loose),
            ("is blank", ~ever, [STRICT]),
            ("is filled in at the last visit", at_last, [STRICT]),
            ("is blank at the last visit", ~at_last, [STRICT]),
        ):
            if any(_separates(side, members, log_level, *rule) for rule in rules):
                return f"{state} for {_counts(side, members, name)}"
        # A value carried forward from before the diagnosis would hide the match.
        for known in (ever, at_last):
            if not known.any() or known.mean() < 0.25:
                continue
            for side, log_tries in _splits(values[known], members[known]):
                if _separates(side, members[known], log_level - log_tries, *STRICT):
                    return f"has values that single out {_counts(side, members[known], name)}"
    return None


def _splits(values: np.ndarray, members: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """The class's side of the best set of codes and of the best threshold, with the logarithm of
    how many such splits there are."""
    _, code = np.unique(values, return_inverse=True)
    inside, outside = np.bincount(code, members), np.bincount(code, ~members)
    excess = inside / max(inside.sum(), 1) - outside / max(outside.sum(), 1)
    yield (excess > 0)[code], len(excess) * log(2)
    cut = np.abs(excess.cumsum()).argmax()
    yield (code <= cut) == (excess.cumsum()[cut] > 0), log(2 * len(excess))


def _separates(
    side: np.ndarray, members: np.ndarray, log_level: float, sensitivity: float, specificity: float
) -> bool:
    """Whether `side` finds the members at least so well, and beyond what chance would do."""
    size, hits, on_side = members.sum(), (side & members).sum(), side.sum()
    others = len(members) - size
    if not size or not others or hits < sensitivity * size:
        return False
    if others - (on_side - hits) < specificity * others:
        return False
    chance = _log_choose(size, hits) + _log_choose(others, on_side - hits)
    return chance - _log_choose(len(members), on_side) < log_level


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _counts(side: np.ndarray, members: np.ndarray, name: str) -> str:
    return (
        f"{(side & members).sum():,} of {members.sum():,} patients of class {name}, and "
        f"{(side & ~members).sum():,} of the {(~members).sum():,} others"
    )
