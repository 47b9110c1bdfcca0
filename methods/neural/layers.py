"""Layers that AT-Attn and the fusion baselines share. Equation numbers are the AT-Attn paper's.

A sequence is a matrix (rows, width) together with the `Visits` that its rows stand for.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.neural.packing import Rows, Visits


def mlp(inputs: int, hidden: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    drop = [nn.Dropout(dropout)] if dropout else []
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), *drop, nn.Linear(hidden, outputs))


class ChangeAndTime(nn.Module):
    """Equations 2 to 5. The change is zero unless a visit and the one before it are both there."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = mlp(width + 1, width, width)
        self.time = mlp(1, width, width)
        self.merge = nn.Linear(3 * width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, states: Tensor, visits: Visits) -> Tensor:
        years = visits.pack(visits.years)[:, None]
        # Where both visits are there, the row above is the visit before.
        changes = Rows(visits.pack(visits.mask & F.pad(visits.mask[:, :-1], (1, 0))))
        gaps = (years - years.roll(1, 0)).clamp_(min=1 / 12)
        steps = changes.pack(torch.cat([states - states.roll(1, 0), gaps], 1))
        change = changes.pad_with_zeros(self.change(steps))
        return self.norm(self.merge(torch.cat([states, change, self.time(years)], 1)))


class ModalityEncoder(nn.Module):
    """One modality, from a batch's (patients, visits, inputs) to a sequence."""

    def __init__(self, inputs: int, width: int, change_and_time: bool = True) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU())
        self.change_and_time = ChangeAndTime(width) if change_and_time else None

    def forward(self, values: Tensor, visits: Visits) -> Tensor:
        states = self.project(visits.pack(values))
        return self.change_and_time(states, visits) if self.change_and_time else states


class AttentionPool(nn.Module):
    """Equation 13: a sequence to (patients, width); zero for a patient without such a visit."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, width // 2, bias=False)
        self.score = nn.Linear(width // 2, 1, bias=False)

    def weights(self, states: Tensor, visits: Visits) -> Tensor:
        """(patients, visits)"""
        scores = visits.pad(self.score(self.hidden(states).tanh())).squeeze(2)
        return (scores + visits.penalty).softmax(1) * visits.keep

    def forward(self, states: Tensor, visits: Visits) -> Tensor:
        return visits.total(visits.pack(self.weights(states, visits))[:, None] * states)


class Classifier(nn.Module):
    """Pooled vectors of `inputs` numbers in all, joined by the static branch, to logits."""

    STATIC_WIDTH = 32

    def __init__(self, inputs: int, static: int, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.static = mlp(static, self.STATIC_WIDTH, self.STATIC_WIDTH) if static else None
        self.head = mlp(inputs + (self.STATIC_WIDTH if static else 0), width, classes, dropout)

    def forward(self, pooled: list[Tensor], static: Tensor) -> Tensor:
        return self.head(torch.cat([*pooled, self.static(static)] if self.static else pooled, 1))
