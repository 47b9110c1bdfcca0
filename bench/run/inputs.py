"""A study's groups of inputs, and which inputs each row must do without."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

from bench.options import INPUT_GROUPS
from bench.study import Study
from protocols.errors import InputError
from protocols.patients import Patients
from protocols.streams import Measures


def named_columns(study: Study) -> list[str]:
    """Every column that the study names, and that a reader must therefore read."""
    chosen = [name for row in study.rows.values() for name in (*(row.only or ()), *row.without)]
    names = [name for name in (*chosen, *study.require) if name not in study.inputs]
    names += [name for members in study.inputs.values() for name in members]
    return sorted(set(names) - set(INPUT_GROUPS))


@dataclass(frozen=True)
class InputGroups:
    """A cohort's `inputs`: its columns, and its streams of volumes. `groups` names sets of them."""

    inputs: tuple[str, ...]
    groups: dict[str, tuple[str, ...]]

    @classmethod
    def of(cls, patients: Patients, added: Iterable[str], study: Study) -> Self:
        """The columns that were `added` for the study belong to no built-in group."""
        sources = {"scales": patients.scales.names, "static": patients.static.names}
        for name, stream in patients.streams.items():
            sources[name] = stream.names if isinstance(stream, Measures) else (name,)
        inputs = tuple(name for names in sources.values() for name in names)
        groups = {g: tuple(n for n in sources.get(g, ()) if n not in added) for g in INPUT_GROUPS}
        built_in = cls(inputs, groups)
        own = {name: tuple(built_in.expand(members)) for name, members in study.inputs.items()}
        return cls(inputs, groups | own)

    def expand(self, names: Iterable[str]) -> Iterator[str]:
        """The inputs that these groups and columns stand for."""
        for name in names:
            if self.groups.get(name):
                yield from self.groups[name]
            elif name in self.inputs:
                yield name
            else:
                known = [*filter(self.groups.get, self.groups), *self.inputs]
                close = get_close_matches(name, known, n=1)
                hint = f" Did you mean {close[0]}?" if close else ""
                raise InputError(
                    f"The study names the input {name}, which the cohort lacks under this "
                    f"protocol.{hint} `bench data check` lists its inputs."
                )

    def withheld(self, only: Iterable[str] | None, without: Iterable[str]) -> tuple[str, ...]:
        kept = set(self.inputs if only is None else self.expand(only)) - set(self.expand(without))
        return tuple(name for name in self.inputs if name not in kept)
