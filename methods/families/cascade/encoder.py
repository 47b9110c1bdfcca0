"""Equation 1: one latent for each visit, from whatever was measured at it."""

import math
from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.contract import STREAMS
from methods.families.cascade.series import Series
from methods.neural.batch import Batch, Sizes
from methods.neural.scans.encoders import Centred

# What every convolutional branch ends in, so that MRI and PET of different sizes can be joined.
CHANNELS, MAP = 32, (6, 7, 6)
MAP_WIDTH = CHANNELS * math.prod(MAP)


def _halving(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv3d(inputs, outputs, 3, 2, 1), nn.GELU())


class ScanBranch(nn.Module):
    """One modality's own convolutions, from scans (scans, 1, x, y, z) to flattened maps."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        depth = max(1, round(math.log2(max(shape) / max(MAP))))
        channels = [max(8, CHANNELS >> level) for level in reversed(range(depth))]
        layers = nn.Sequential(*map(_halving, [1, *channels], channels))
        for module in layers.modules():
            if isinstance(module, nn.Conv3d):
                nn.init.kaiming_normal_(module.weight)
        self.centre, self.layers = Centred(shape), layers

    def forward(self, scans: Tensor) -> Tensor:
        maps = self.layers(self.centre(scans))
        return (maps if maps.shape[2:] == MAP else F.adaptive_avg_pool3d(maps, MAP)).flatten(1)


class VisitEncoder(nn.Module):
    """Separate branches and then shared layers, for the visits at which any branch has input.

    The streams in `mapped` arrive from a `ScanBranch` and pass through shared convolutions. Other
    streams are vectors, with a dense branch each. A missing scan's branch gives zeros.
    """

    def __init__(
        self, sizes: Sizes, width: int, dropout: float, clinical: bool, mapped: Collection[str]
    ) -> None:
        super().__init__()
        self.mapped = sorted(mapped)
        inputs = {name: getattr(sizes, name) for name in STREAMS if name not in mapped}
        inputs["clinical"] = (sizes.scales + sizes.static) * clinical
        self.branches = nn.ModuleDict({k: nn.Linear(n, width) for k, n in inputs.items() if n})
        if mapped:
            self.convolutions = nn.Sequential(
                nn.Unflatten(1, (len(mapped) * CHANNELS, *MAP)),
                _halving(len(mapped) * CHANNELS, CHANNELS),
                _halving(CHANNELS, CHANNELS),
                nn.Flatten(),
                nn.Linear(CHANNELS * math.prod(math.ceil(side / 4) for side in MAP), width),
            )
        self.dropout = nn.Dropout(dropout)
        self.shared = nn.Linear(width * max(1, len(self.branches) + bool(mapped)), width)

    def forward(self, batch: Batch) -> Series:
        observed = batch.seen if "clinical" in self.branches else batch.has_mri | batch.has_pet
        visits = Series.of(batch.months.new_zeros(0, self.shared.in_features), observed)
        parts = [self._branch(name, batch, visits) for name in self.branches]
        if self.mapped:
            maps = [visits.rows.pack(getattr(batch, name)) for name in self.mapped]
            parts.append(self.convolutions(torch.cat(maps, 1)))
        joined = torch.cat(parts, 1) if parts else visits.values
        latents = self.shared(self.dropout(F.gelu(joined)))
        # Without a learned gain, shrinking the latents cannot lower the reconstruction loss.
        return visits.holding(F.layer_norm(latents, latents.shape[1:]))

    def _branch(self, name: str, batch: Batch, visits: Series) -> Tensor:
        if name == "clinical":
            inputs = torch.cat([visits.rows.pack(batch.scales), batch.static[visits.patient]], 1)
            return self.branches[name](inputs)
        present = visits.rows.pack(getattr(batch, f"has_{name}"))
        return self.branches[name](visits.rows.pack(getattr(batch, name))) * present[:, None]
