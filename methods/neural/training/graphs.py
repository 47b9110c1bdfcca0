"""Replaying a training step on a GPU, where small batches are bound by kernel launches."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor


class Replayed:
    """Runs `step(patients)` as a CUDA graph, one for each batch size.

    The first step of a size runs eagerly, as the warm-up; the second is captured.
    So training takes exactly the steps that it would take without graphs.
    """

    def __init__(self, step: Callable[[Tensor], None], device: torch.device) -> None:
        self.step, self.device = step, device
        self.inputs: dict[int, Tensor] = {}
        self.graphs: dict[int, torch.cuda.CUDAGraph] = {}

    def __call__(self, patients: Tensor) -> None:
        size = len(patients)
        if size not in self.inputs:
            self.inputs[size] = patients.clone()
            self.step(patients)
            return
        self.inputs[size].copy_(patients)
        if size not in self.graphs:
            self.graphs[size] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graphs[size], stream=_recording_stream(self.device)):
                self.step(self.inputs[size])
        self.graphs[size].replay()


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all fits, since cuBLAS keeps a workspace for each stream that it has met."""
    return torch.cuda.Stream(device)
