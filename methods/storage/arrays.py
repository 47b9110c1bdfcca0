"""A module's weights as plain arrays, which hold no code and belong to no device."""

import torch
from torch import nn

from methods.storage.cache import Arrays


def arrays_of(module: nn.Module) -> Arrays:
    return {name: tensor.numpy(force=True).copy() for name, tensor in module.state_dict().items()}


def restore(module: nn.Module, arrays: Arrays) -> None:
    module.load_state_dict({name: torch.tensor(values) for name, values in arrays.items()})


def nest(groups: dict[str, Arrays]) -> Arrays:
    return {f"{group}/{name}": a for group, arrays in groups.items() for name, a in arrays.items()}


def part(arrays: Arrays, group: str) -> Arrays:
    """One of the groups that `nest` joined."""
    prefix = f"{group}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
