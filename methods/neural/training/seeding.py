"""Randomness that does not depend on what ran earlier in the process."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from protocols.hashing import derive_seed


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's global generators, and put them back afterwards."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def seed_by_name(network: nn.Module, seed: int) -> nn.Module:
    """Draw each layer's starting weights again, on the CPU, from a seed of the layer's own name.

    A variant that lacks a layer then starts all others as its full model does. A module with a
    start of its own defines `reset_parameters`, which runs after those of its children.
    """
    for name, module in reversed([*network.named_modules()]):
        if reset := getattr(module, "reset_parameters", None):
            with seeded(derive_seed(seed, name), torch.device("cpu")):
                reset()
    return network
