"""A linear layer for few rows and many weights, as in a batch of eight patients."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

# Torch's usual matrix library leaves AVX-512 unused on AMD processors, and oneDNN does not.
HAS_FASTER_PRODUCT = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
# In smaller layers the call costs more than it saves.
FEWEST_WEIGHTS = 2**17
FEWEST_ROWS = 12


class Linear(nn.Linear):
    """`nn.Linear` for a matrix (rows, inputs)."""

    def forward(self, rows: Tensor) -> Tensor:
        large = self.in_features * self.out_features >= FEWEST_WEIGHTS and len(rows) >= FEWEST_ROWS
        if large and HAS_FASTER_PRODUCT and rows.is_cpu and rows.dtype == torch.float32:
            return _OneDnn.apply(rows, self.weight, self.bias)
        return nn.functional.linear(rows, self.weight, self.bias)


class _OneDnn(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows, weight)
        return _linear(rows, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), wanted = context.saved_tensors, context.needs_input_grad
        return (
            _linear(gradient, weight.T) if wanted[0] else None,
            _linear(gradient.T, rows.T) if wanted[1] else None,
            gradient.sum(0) if wanted[2] else None,
        )


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(rows, weight, bias, "none", [], "")
