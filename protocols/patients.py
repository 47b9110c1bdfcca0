"""What a method may see."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from protocols.censoring import CENSORED, FollowUp
from protocols.streams import Columns, Measures, Stream


@dataclass(frozen=True)
class Patients:
    """The inputs of some patients, with no label and no diagnosis.

    Visits are ragged: per-visit arrays hold each patient's visits in time order, one patient after
    another, `counts` of each (at least one). `months` is real time since the patient's baseline and
    `slots` the visit's position on the protocol's grid. `static` has one row a patient.
    `streams` holds the cohort's imaging by name, `mri` or `pet`.
    """

    ids: np.ndarray
    counts: np.ndarray
    months: np.ndarray
    slots: np.ndarray
    scales: Columns
    static: Columns
    streams: Mapping[str, Stream] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def first(self) -> np.ndarray:
        """Each patient's first visit."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def last(self) -> np.ndarray:
        """Each patient's last visit."""
        return np.cumsum(self.counts) - 1

    @cached_property
    def owner(self) -> np.ndarray:
        """Each visit's patient."""
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def order(self) -> np.ndarray:
        """Each visit's position in its patient's history, from 0."""
        return np.arange(len(self.months)) - self.first[self.owner]

    @property
    def mri(self) -> Stream | None:
        return self.streams.get("mri")

    @property
    def pet(self) -> Stream | None:
        return self.streams.get("pet")

    def with_streams(self, **changes: Stream | None) -> Self:
        """These patients with some streams added or replaced. None removes a stream."""
        streams = sorted({**self.streams, **changes}.items())
        return replace(self, streams={name: stream for name, stream in streams if stream})

    def without(self, inputs: Collection[str]) -> Self:
        """These patients without some columns, imaging measures or whole streams."""
        streams = {
            name: stream.without(inputs) if isinstance(stream, Measures) else stream
            for name, stream in self.streams.items()
            if name not in inputs
        }
        scales, static = self.scales.without(inputs), self.static.without(inputs)
        return replace(self, scales=scales, static=static, streams={}).with_streams(**streams)

    def has(self, name: str) -> np.ndarray:
        """Which patients have any value of a column, or any scan of a stream."""
        if name in self.static.names:
            return ~np.isnan(self.static.select([name]).values[:, 0])
        visits = np.zeros(len(self.months), bool)
        if name in self.scales.names:
            visits = ~np.isnan(self.scales.select([name]).values[:, 0])
        for title, stream in self.streams.items():
            if name == title:
                visits = stream.available
            elif isinstance(stream, Measures) and name in stream.names:
                visits = stream.available & ~np.isnan(stream.values[:, stream.names.index(name)])
        return self.count(visits) > 0

    def count(self, visits: np.ndarray) -> np.ndarray:
        """How many of the masked visits each patient has."""
        return np.bincount(self.owner[visits], minlength=len(self))

    def carry_forward(self, values: np.ndarray) -> np.ndarray:
        """Fill NaN in `values` (visits, columns) from the same patient's earlier visits."""
        keep = ~np.isnan(values) | (self.order == 0)[:, None]
        source = np.maximum.accumulate(np.where(keep, np.arange(len(values))[:, None], 0), axis=0)
        return np.take_along_axis(values, source, axis=0)

    def visits_of(self, patients: np.ndarray) -> np.ndarray:
        """The visits of the patients at these positions, in that order."""
        counts = self.counts[patients]
        shift = self.first[patients] - (np.cumsum(counts) - counts)
        return np.repeat(shift, counts) + np.arange(counts.sum())

    def take(self, patients: np.ndarray) -> Self:
        """Whole patients, by position or mask."""
        return self._subset(patients, self.counts[patients], self.visits_of(patients))

    def keep_visits(self, visits: np.ndarray) -> Self:
        """Only the masked visits. A patient left with none is dropped."""
        counts = self.count(visits)
        return self._subset(counts > 0, counts[counts > 0], visits)

    def _subset(self, patients: np.ndarray, counts: np.ndarray, visits: np.ndarray) -> Self:
        return replace(
            self,
            ids=self.ids[patients],
            counts=counts,
            months=self.months[visits],
            slots=self.slots[visits],
            scales=self.scales.take(visits),
            static=self.static.take(patients),
            streams={name: stream.take(visits) for name, stream in self.streams.items()},
        )


@dataclass(frozen=True)
class Labelled:
    """Patients with their outcomes.

    Attributes:
        patients: Their inputs.
        labels: Each one's position in `classes`. Only survival methods meet `CENSORED`.
        classes: The names of the classes, mildest first.
        follow_up: Their times and events, in a forecast that keeps censored patients.
        weights: Their inverse-probability-of-censoring weights; None where nobody is censored.
    """

    patients: Patients
    labels: np.ndarray
    classes: tuple[str, ...]
    follow_up: FollowUp | None = None
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.patients)

    @property
    def class_counts(self) -> np.ndarray:
        return np.bincount(self.labels[self.labels != CENSORED], minlength=len(self.classes))

    def take(self, patients: np.ndarray) -> Self:
        return replace(
            self,
            patients=self.patients.take(patients),
            labels=self.labels[patients],
            follow_up=self.follow_up and self.follow_up.take(patients),
            weights=None if self.weights is None else self.weights[patients],
        )

    def uncensored(self) -> Self:
        """The patients whose outcome is known."""
        return self if self.follow_up is None else self.take(self.labels != CENSORED)
