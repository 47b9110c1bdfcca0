"""A cohort as it was read, before any protocol."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from protocols.patients import Patients
from protocols.streams import Columns

UNDIAGNOSED = -1


@dataclass(frozen=True)
class Source:
    """Where a cohort came from, in words that are safe to share.

    `kind` is adni, paquid, oasis2, nacc or table. `notes` count what the reader dropped or
    changed, and name no patient.
    """

    name: str
    kind: str
    simulated: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cohort:
    """Patients, sorted by id, with their whole history.

    Per visit, `diagnoses` is a position in `classes` (mildest first) or `UNDIAGNOSED`, and
    `scheduled` is the month that the visit's code names, or NaN where it has no such code.
    `static_months` gives the month at which each static value was recorded; None means baseline.
    `attributes` are known of each patient, but are no inputs: `site` and `phase` as text, blank if
    unknown, and `death` in months, NaN if none is recorded. `added` names the columns that were
    read only because a study named them.
    """

    patients: Patients
    diagnoses: np.ndarray
    scheduled: np.ndarray
    classes: tuple[str, ...]
    source: Source = field(compare=False)
    static_months: Columns | None = field(default=None, compare=False)
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict, compare=False)
    added: tuple[str, ...] = field(default=(), compare=False)

    def with_notes(self, *notes: str) -> Self:
        return replace(self, source=replace(self.source, notes=(*self.source.notes, *notes)))

    def keep_visits(self, visits: np.ndarray) -> Self:
        remaining = self.patients.count(visits) > 0
        return replace(
            self,
            patients=self.patients.keep_visits(visits),
            diagnoses=self.diagnoses[visits],
            scheduled=self.scheduled[visits],
            static_months=self.static_months and self.static_months.take(remaining),
            attributes={name: values[remaining] for name, values in self.attributes.items()},
        )

    def recorded_after(self, months: np.ndarray) -> np.ndarray:
        """Mask the static values (patients, columns) recorded after each patient's given month."""
        static = self.patients.static
        if self.static_months is None:
            return np.zeros(static.values.shape, bool)
        return self.static_months.select(static.names).values > months[:, None]

    def keep_patients(self, mask: np.ndarray) -> Self:
        return self.keep_visits(mask[self.patients.owner])
