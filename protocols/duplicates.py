"""Recognising one person under two ids, who could be a training and a test patient at once.

Identical values prove nothing where columns are few and coarse. So each patient gets the number of
matches that chance would give among the patients whose values are at least as rare, and matches
are refused only where they far exceed it. Three records are compared: whole histories; the
measurements alone, which also match when one copy has other demographics or dates; and first
visits, which also match when one copy was followed for longer.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from protocols.errors import InputError, some_of
from protocols.hashing import fingerprint
from protocols.patients import Patients
from protocols.streams import Measures

LEVEL = 1e-6  # of the Poisson test that the matches are chance
EXCESS = 10  # and there must be this many times the matches expected
REDUNDANT = 0.9  # a column that correlates so with an earlier one makes no record rarer


def refuse_duplicates(patients: Patients) -> None:
    for record in _Records.each(patients):
        _, first, kind = np.unique(record.digests, return_index=True, return_inverse=True)
        copies = np.flatnonzero(first[kind] != np.arange(len(kind)))
        if len(copies) and len(copies := copies[_beyond_chance(record.expected()[copies])]):
            pairs = [f"{patients.ids[first[kind[copy]]]} = {patients.ids[copy]}" for copy in copies]
            raise InputError(
                f"{len(pairs)} of the patients repeat another's {record.name}, in too much detail "
                f"for chance: {some_of(pairs, 20)}. One person under two ids would be both trained "
                "and tested on. Keep one id for each."
            )


def chance_matches(patients: Patients) -> dict[str, float]:
    """By the digest of each patient's records, how many matches as rare chance would give."""
    return {
        digest: float(expected)
        for record in _Records.each(patients)
        for digest, expected in zip(record.digests, record.expected(), strict=True)
    }


def seen_before(patients: Patients, known: Mapping[str, float], cohort_size: int) -> list[str]:
    """The patients whose records are `known`, the `chance_matches` of another cohort."""
    seen: set[str] = set()
    for record in _Records.each(patients):
        (matched,) = np.nonzero([digest in known for digest in record.digests])
        expected = np.array([known[record.digests[patient]] for patient in matched])
        expected = expected * max(len(patients) / cohort_size, 1)
        seen.update(patients.ids[matched[_beyond_chance(expected)]].tolist())
    return sorted(seen)


def share_patients(one: Mapping[str, float], other: Mapping[str, float]) -> bool:
    """Whether two cohorts, given by their `chance_matches`, have any patient in common."""
    expected = [max(one[digest], other[digest]) for digest in one.keys() & other.keys()]
    return bool(_beyond_chance(np.array(expected)).any())


def baseline_digests(patients: Patients) -> list[str]:
    """A fingerprint of each patient's numeric static columns and first scales."""
    return list(map(fingerprint, _static_and_scales(patients)[patients.first]))


def _static_and_scales(patients: Patients) -> np.ndarray:
    static = patients.static
    numeric = static.select([name for name in static.names if name not in static.levels])
    return np.hstack([numeric.values[patients.owner], patients.scales.values])


@dataclass(frozen=True)
class _Records:
    """Each patient's digest, and `values` (visits, columns) with the `owner` of each visit."""

    name: str
    digests: list[str]
    values: np.ndarray
    owner: np.ndarray

    @classmethod
    def each(cls, patients: Patients) -> Iterator[Self]:
        baseline, owner = _static_and_scales(patients), patients.owner
        measures = [
            np.where(stream.available[:, None], stream.values, np.nan)
            for stream in patients.streams.values()
            if isinstance(stream, Measures)
        ]
        visits = np.column_stack([baseline, *measures, patients.months.round(2)])
        yield cls(
            "history", [*map(fingerprint, np.split(visits, patients.first[1:]))], visits, owner
        )
        measured = visits[:, baseline.shape[1] - len(patients.scales.names) : -1]
        digests = [
            fingerprint("measurements", own) for own in np.split(measured, patients.first[1:])
        ]
        yield cls("measurements", digests, measured, owner)
        first = baseline[patients.first]
        yield cls("first visit", baseline_digests(patients), first, np.arange(len(first)))

    def expected(self) -> np.ndarray:
        """For each patient, the matches that chance would give among those at least as rare.

        Column frequencies give one estimate. It is too low where columns are correlated, so the
        patients who match in all columns but one give another, and the larger counts.
        """
        _, first, kind = np.unique(self.digests, return_index=True, return_inverse=True)
        rows, size = np.isin(self.owner, first), len(kind)
        columns, owner = _informative(self.values[rows]).T, self.owner[rows]
        position = np.arange(len(owner)) - owner.searchsorted(owner)
        log_chance, keys = np.zeros(size), np.zeros((len(columns), size), np.uint64)
        generator = np.random.default_rng(0)
        for key, values in zip(keys, columns, strict=True):
            log_chance += np.bincount(owner, np.log(_frequencies(values, owner)), size)
            # A random number for each value at each visit, summed, identifies the sequence.
            code = np.unique(values, return_inverse=True)[1] * (position.max() + 1) + position
            code = np.unique(code, return_inverse=True)[1]
            np.add.at(key, owner, generator.integers(2**64, size=len(code), dtype=np.uint64)[code])
        keys, chance = keys[:, first], np.exp(log_chance[first])
        near = np.zeros(len(first), bool)
        for others in keys.sum(axis=0) - keys:
            _, group, counts = np.unique(others, return_inverse=True, return_counts=True)
            near |= counts[group] > 1
        order = np.argsort(chance)
        totals = np.maximum(size * chance[order].cumsum(), near[order].cumsum())
        return totals[chance[order].searchsorted(chance, "right") - 1][kind]


def _informative(values: np.ndarray) -> np.ndarray:
    """The columns that vary, less those that nearly repeat an earlier one, as a birth year does."""
    known = ~np.isnan(values)
    centred = np.where(known, values - np.nansum(values, 0) / np.maximum(known.sum(0), 1), 0)
    # Each pair's correlation is over the visits that have both.
    with threadpool_limits(1, "blas"):  # on a busy machine, its threads wait for each other
        squares, products = (centred**2).T @ known, centred.T @ centred
    repeats = products**2 > REDUNDANT**2 * squares * squares.T
    return values[:, (squares.diagonal() > 0) & ~np.triu(repeats, 1).any(axis=0)]


def _frequencies(values: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """How common each value is, or its step from the visit before if that is more common.

    Blanks, floors and ceilings count as certain, since they come together in many columns.
    """

    def share(numbers: np.ndarray) -> np.ndarray:
        _, code, counts = np.unique(numbers, return_inverse=True, return_counts=True)
        return np.where(np.isnan(numbers), 0, counts[code] / max((~np.isnan(numbers)).sum(), 1))

    steps = np.where(np.diff(owner, prepend=-1) == 0, np.diff(values, prepend=np.nan), np.nan)
    inside = (values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))
    return np.where(inside, np.maximum(share(values), share(steps.round(6))), 1)


def _beyond_chance(expected: np.ndarray) -> np.ndarray:
    """Which matches to refuse, given the number expected at the rarity of each."""
    from scipy.special import pdtrc

    ordered = np.sort(expected)
    found = ordered.searchsorted(ordered, "right")
    is_chance = not ((found >= EXCESS * ordered) & (pdtrc(found - 1, ordered) < LEVEL)).any()
    # Where there are copies, a match is named as long as it is more likely one than not.
    return (expected <= ordered[found >= 2 * ordered].max(initial=-1)) & (not is_chance)
