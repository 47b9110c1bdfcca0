"""Switching part of a trained network off, to see whether its predictions depend on it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import torch
from torch import Tensor, nn


@contextmanager
def replaced(modules: Iterable[nn.Module], output: Callable[[Tensor], Tensor]) -> Iterator[None]:
    """Within the block, each of these modules returns `output` of what it would have."""
    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(lambda _, __, own: output(own)))
        yield


def zeroed(modules: Iterable[nn.Module]) -> AbstractContextManager[None]:
    return replaced(modules, torch.zeros_like)
