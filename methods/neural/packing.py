"""Packing a padded batch, so that layers run on its real entries only."""

from functools import cached_property

import torch
from torch import Tensor

MASKED = -1e9  # finite, so that a softmax over nothing is not NaN


class Rows:
    """The entries that a mask marks, as the rows of a matrix.

    On a GPU the padding stays among the rows: extra rows cost nothing at these sizes, and CUDA
    graphs need fixed shapes. So whatever combines rows must apply the mask itself.
    """

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask
        self.index = mask.flatten().nonzero()[:, 0] if self.drops_padding(mask) else None

    @staticmethod
    def drops_padding(mask: Tensor) -> bool:
        return mask.is_cpu

    def pack(self, padded: Tensor) -> Tensor:
        """(*mask.shape, ...) to (rows, ...)."""
        rows = padded.flatten(0, self.mask.dim() - 1)
        return rows if self.index is None else rows.index_select(0, self.index)

    def pad(self, rows: Tensor) -> Tensor:
        """(rows, width) to (*mask.shape, width). Padding is finite and means nothing."""
        if self.index is not None:
            zeros = rows.new_zeros(self.mask.numel(), rows.shape[1])
            rows = zeros.index_copy_(0, self.index, rows)
        return rows.view(*self.mask.shape, rows.shape[1])

    def pad_with_zeros(self, rows: Tensor) -> Tensor:
        return self.pad(rows) * self.keep[..., None] if self.index is None else self.pad(rows)

    @cached_property
    def keep(self) -> Tensor:
        return self.mask.float()

    @cached_property
    def penalty(self) -> Tensor:
        """Added to scores, it leaves the padding out of a softmax."""
        return torch.where(self.mask, 0.0, MASKED)


class Visits(Rows):
    """Some of a batch's visits, such as those with a scan, with their times in `years`."""

    def __init__(self, mask: Tensor, years: Tensor) -> None:
        super().__init__(mask)
        self.years = years

    def total(self, rows: Tensor) -> Tensor:
        """Each patient's sum of rows, which must be zero on padding."""
        if self.index is None:
            return self.pad(rows).sum(1)
        patients, visits = self.mask.shape
        return rows.new_zeros(patients, rows.shape[1]).index_add_(0, self.index // visits, rows)
