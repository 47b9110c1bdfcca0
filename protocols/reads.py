"""Which of a cohort's inputs a method reads."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from protocols.patients import Patients


@dataclass(frozen=True)
class Reads:
    """The inputs that can affect a method's predictions, by name.

    Attributes:
        scales, static: The columns whose values it reads, and so their blanks too.
        streams: The imaging whose measures or volumes it reads.
        schedule: Whether it reads the times of visits. Their order does not count.
        blanks: Further columns and streams, of which it reads only where they are missing.
        measures: The imaging measures in its `streams`.
    """

    scales: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    streams: tuple[str, ...] = ()
    schedule: bool = False
    blanks: tuple[str, ...] = ()
    measures: tuple[str, ...] = ()

    @property
    def names(self) -> set[str]:
        return {*self.scales, *self.static, *self.streams, *self.measures, *self.blanks}

    @classmethod
    def of(cls, patients: Patients, sources: Collection[str]) -> Self:
        """The inputs of these patients that `sources` covers; see `Method.sources`."""
        scales, static = patients.scales.names, patients.static.names
        scanned = [name for name, stream in patients.streams.items() if stream.available.any()]
        inputs = {"scales": scales, "static": static} | {name: (name,) for name in scanned}
        blanks = inputs if "blanks" in sources else scanned if "scan_times" in sources else ()
        return cls(
            scales if "scales" in sources else (),
            static if "static" in sources else (),
            tuple(name for name in scanned if name in sources),
            "schedule" in sources,
            tuple(name for source in blanks if source not in sources for name in inputs[source]),
            tuple(
                m
                for n in scanned
                if n in sources
                for m in getattr(patients.streams[n], "names", ())
            ),
        )
