"""Conversions between NumPy arrays and torch's tensors and weights."""

import numpy as np
import torch
from torch import Tensor, nn

from methods.storage.arrays import Arrays


def as_tensor(values: np.ndarray, device: torch.device) -> Tensor:
    dtype = torch.float32 if values.dtype.kind == "f" else None
    return torch.tensor(values, dtype=dtype, device=device)


def arrays_of(module: nn.Module) -> Arrays:
    return {name: tensor.numpy(force=True).copy() for name, tensor in module.state_dict().items()}


def restore(module: nn.Module, arrays: Arrays) -> None:
    module.load_state_dict({name: torch.tensor(values) for name, values in arrays.items()})


def joined(parts: list[Tensor]) -> np.ndarray:
    """Concatenate tensors, padding their other dimensions with NaN to the largest."""
    largest = np.max([part.shape for part in parts], axis=0)
    padded = []
    for part in parts:
        padding = [(0, 0), *((0, short) for short in (largest - part.shape)[1:])]
        padded.append(np.pad(part.numpy(force=True), padding, constant_values=np.nan))
    return np.concatenate(padded)
