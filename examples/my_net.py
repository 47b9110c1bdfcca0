import torch
from torch import nn

from methods.contract import Range
from methods.neural.method import NeuralMethod


class VisitGRU(nn.Module):
    def __init__(self, sizes, width):
        super().__init__()
        self.gru = nn.GRU(sizes.scales + sizes.mri + 1, width, batch_first=True)
        self.head = nn.Linear(width + sizes.static, sizes.classes)

    def forward(self, batch):
        years = batch.months[..., None] / 12
        states, _ = self.gru(torch.cat([batch.scales, batch.mri, years], dim=-1))
        last = states[torch.arange(len(states)), batch.seen.sum(1) - 1]  # before the padding
        return self.head(torch.cat([last, batch.static], dim=-1))


class MyNet(NeuralMethod):
    """A GRU over each visit's scales, MRI and time."""

    streams = ("mri",)
    defaults = {"width": 32}
    space = NeuralMethod.space | {"width": Range(8, 128, log=True)}

    def build(self, sizes):
        return VisitGRU(sizes, self.settings["width"])
