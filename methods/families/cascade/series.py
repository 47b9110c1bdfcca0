"""Sequences of different lengths, packed so that nothing is computed for padding."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from methods.neural.packing import Rows


class _RealRows(Rows):
    """Without padding on a GPU too, since neighbouring rows must be neighbours in time."""

    @staticmethod
    def drops_padding(mask: Tensor) -> bool:
        return True


@dataclass(frozen=True)
class Series:
    """`values` (rows, width) has a row for each true entry of a mask (patients, points), in order.

    `patient` and `point` say which entry that is.
    """

    values: Tensor
    rows: Rows
    patient: Tensor
    point: Tensor

    @classmethod
    def of(cls, values: Tensor, mask: Tensor) -> Self:
        return cls(values, _RealRows(mask), *mask.nonzero(as_tuple=True))

    @property
    def mask(self) -> Tensor:
        return self.rows.mask

    def holding(self, values: Tensor) -> Self:
        return replace(self, values=values)

    def closed_up(self) -> Self:
        """The same rows at points 0, 1, 2..., which keeps their order and forgets the gaps."""
        points = torch.arange(self.mask.shape[1], device=self.mask.device)
        return self.of(self.values, points < self.mask.sum(1, keepdim=True))

    def padded(self) -> Tensor:
        """(patients, points, width), with zeros where there is no row."""
        return self.rows.pad_with_zeros(self.values)

    def first(self) -> Tensor:
        """(patients, width); zero for a patient without rows, as in `last` and `mean`."""
        return (self.padded() * (self.mask.cumsum(1) == 1)[..., None]).sum(1)

    def last(self) -> Tensor:
        final = self.mask.cumsum(1) == self.mask.sum(1, keepdim=True)
        return (self.padded() * final[..., None]).sum(1)

    def mean(self) -> Tensor:
        return self.padded().sum(1) / self.mask.sum(1, keepdim=True).clamp(min=1)
