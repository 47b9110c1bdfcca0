"""Dropout for large tensors, on which torch's spends a quarter of a CPU step drawing numbers."""

import torch
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Dropout):
    """On a CPU, each 64-bit random word decides four entries, with `p` rounded to 1 / 65,536."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and values.is_cpu and self.p):
            return super().forward(values)
        words = torch.empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: values.numel()].view_as(values).float()
        dropped = round(self.p * LEVELS)
        return values * draws.ge_(dropped - LEVELS // 2).mul_(LEVELS / (LEVELS - dropped))


def with_fast_dropout(network: nn.Module) -> nn.Module:
    for name, module in [*network.named_modules()]:
        if type(module) is nn.Dropout:
            network.set_submodule(name, Dropout(module.p))
    return network
