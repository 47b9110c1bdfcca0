"""AdamW and its schedule."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from methods.contract import Settings


def rate_factor(epoch: int, settings: Settings) -> float:
    """The share of the full learning rate in an epoch, counted from 1."""
    warmup = settings["warmup_epochs"]
    if epoch <= warmup:
        return epoch / warmup
    if settings["schedule"] == "constant":
        return 1.0
    return (1 + math.cos(math.pi * (epoch - 1 - warmup) / (settings["max_epochs"] - warmup))) / 2


class AdamW:
    """Torch's fused AdamW kernel over one group of parameters.

    `torch.optim.AdamW` computes the same, but imports the compiler, which takes longer than a whole
    quick fit, and spends a tenth of each small step on bookkeeping. Its functional form still takes
    twice as long on a small network. The kernel is private, so pyproject.toml bounds torch.
    """

    def __init__(self, parameters: Sequence[nn.Parameter], rate: float, decay: float) -> None:
        self.parameters, self.full_rate, self.decay = parameters, rate, decay
        # A tensor, so that a CUDA graph sees it change.
        self.rate = torch.tensor(rate, device=parameters[0].device)
        self.means = [torch.zeros_like(p) for p in parameters]
        self.squares = [torch.zeros_like(p) for p in parameters]
        self.steps = torch.zeros(len(parameters), device=self.rate.device)
        self._steps = self.steps.unbind()

    @property
    def state(self) -> list[Tensor]:
        return [self.steps, *self.means, *self.squares]

    def scale_rate(self, factor: float) -> None:
        self.rate.fill_(self.full_rate * factor)

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients and clear them. A parameter without one is left alone."""
        rows = zip(self.parameters, self.means, self.squares, self._steps, strict=True)
        used = [(p, p.grad, *state) for p, *state in rows if p.grad is not None]
        if not used:
            return
        parameters, gradients, means, squares, steps = zip(*used, strict=True)
        torch._foreach_add_([self.steps] if len(used) == len(self.parameters) else steps, 1)
        torch._fused_adamw_(
            parameters,
            gradients,
            means,
            squares,
            (),
            steps,
            lr=self.rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        for parameter in parameters:
            parameter.grad = None
