"""Fitted state as named arrays, which hold no code and belong to no device or library version."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import ClassVar, Self, get_type_hints

import numpy as np
from safetensors.numpy import load_file, save_file

from protocols.errors import InputError

Arrays = dict[str, np.ndarray]
REFIT = "To train it again, repeat its `bench run` with `--refit` and the row's name."


@dataclass(frozen=True)
class Fitted:
    """A dataclass of arrays and other `Fitted`, which flattens to what safetensors stores."""

    def state(self, prefix: str = "") -> Arrays:
        arrays: Arrays = {}
        for field in fields(self):
            value, name = getattr(self, field.name), prefix + field.name
            if isinstance(value, Fitted):
                arrays |= value.state(f"{name}.")
            else:
                arrays[name] = np.require(value, requirements="C")
        return arrays

    @classmethod
    def from_state(cls, arrays: Arrays, prefix: str = "") -> Self:
        def restore(name: str, kind: type) -> Fitted | np.ndarray:
            if issubclass(kind, Fitted):
                return kind.from_state(arrays, f"{prefix}{name}.")
            return arrays[prefix + name]

        kinds = get_type_hints(cls)
        return cls(**{f.name: restore(f.name, kinds[f.name]) for f in fields(cls)})


class Stored(Fitted):
    """Fitted state with a file of its own in a model's folder."""

    file: ClassVar[str]

    def save(self, folder: Path) -> None:
        save_file(self.state(), folder / self.file)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading(folder / cls.file):
            return cls.from_state(load_file(folder / cls.file))


def nest(groups: dict[str, Arrays]) -> Arrays:
    return {f"{group}/{name}": a for group, arrays in groups.items() for name, a in arrays.items()}


def part(arrays: Arrays, group: str) -> Arrays:
    """One of the groups that `nest` joined."""
    prefix = f"{group}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any exception raised while loading the saved model at `path` into one message."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is damaged, or was saved by another version of its library ({reason}). {REFIT}"
        ) from error
