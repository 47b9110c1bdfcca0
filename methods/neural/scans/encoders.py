"""Networks from scans (scans, 1, x, y, z) to embeddings (scans, width)."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from methods.contract import Settings
from methods.med3d import trunk, weights
from methods.neural.batch import read_scans

# Med3D keeps about 160 bytes a voxel for its backward pass: 40 scans of 96x112x96 take 7 GB.
VOXELS_AT_ONCE = 40 * 96 * 112 * 96
VOXELS_A_READ = 2_000_000


class Centred(nn.Module):
    """A registered scan's difference from the training mean, which `start_encoder` sets."""

    mean: Tensor
    spread: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("spread", torch.ones(()))

    def centre_on(self, store: np.ndarray, rows: np.ndarray) -> None:
        sample = torch.from_numpy(store[rows[:: math.ceil(len(rows) / 128)]]).float()
        self.mean.copy_(sample.mean(0))
        self.spread.fill_((sample - sample.mean(0)).std().item() or 1.0)

    def forward(self, scans: Tensor) -> Tensor:
        return (scans - self.mean).div_(self.spread)


class SmallEncoder(nn.Sequential):
    """A strided convolution, whose map is flattened, not averaged: atrophy is a matter of where."""

    WIDTH, CHANNELS, PATCH, LONGEST_MAP = 32, 16, 4, 8

    def __init__(self, shape: tuple[int, ...]) -> None:
        x, y, z = patch = [min(self.PATCH, side) for side in shape]
        sides = [side // step for side, step in zip(shape, patch, strict=True)]
        kept = [min(side, self.LONGEST_MAP) for side in sides]
        super().__init__(
            Centred(shape),
            nn.Conv3d(1, self.CHANNELS, (x, y, z), stride=(x, y, z)),
            nn.ReLU(),
            nn.Identity() if kept == sides else nn.AdaptiveAvgPool3d((kept[0], kept[1], kept[2])),
            nn.Flatten(),
            nn.Linear(self.CHANNELS * math.prod(kept), self.WIDTH),
        )


def encoder_width(settings: Settings) -> int:
    return SmallEncoder.WIDTH if settings["encoder"] == "small" else trunk.WIDTH


def new_encoder(settings: Settings, shape: tuple[int, ...]) -> nn.Module:
    if settings["encoder"] == "small":
        return SmallEncoder(shape)
    return trunk.Med3D(settings["geometry"], settings["precision"])


def start_encoder(
    encoder: nn.Module, settings: Settings, store: np.ndarray, rows: np.ndarray
) -> None:
    """Initialise a new encoder: centre it on the training scans in `rows`, or load its weights."""
    for module in encoder.modules():
        if isinstance(module, Centred):
            module.centre_on(store, rows)
        elif isinstance(module, trunk.Med3D) and settings["weights"] != weights.RANDOM:
            trunk.load_weights(module, weights.locate(settings["weights"])[0])


def encode(encoder: nn.Module, scans: Tensor) -> Tensor:
    """Embed any number of scans in bounded memory.

    Past `VOXELS_AT_ONCE` the scans go through in equal parts, each with its own batch-norm
    statistics, and all parts but the last are computed again in the backward pass.
    """
    parts = min(len(scans), math.ceil(scans.numel() / VOXELS_AT_ONCE))
    if parts == 1:
        return encoder(scans)
    *early, last = scans.tensor_split(parts)
    embeddings = [
        checkpoint(
            encoder,
            part,
            use_reentrant=False,
            context_fn=lambda: (nullcontext(), _frozen_buffers(encoder)),
        )
        for part in early
    ]
    return torch.cat([*embeddings, encoder(last)])


@torch.no_grad()
def encode_stored(
    encoder: nn.Module, store: np.ndarray, rows: np.ndarray, device: torch.device
) -> Tensor:
    """Embed those rows of a store, a few at a time and without gradients."""
    size = math.ceil(VOXELS_A_READ / store[0].size)
    parts = np.split(rows, range(size, len(rows), size))
    return torch.cat([encoder(read_scans(store, part, device)) for part in parts])


@contextmanager
def _frozen_buffers(encoder: nn.Module) -> Iterator[None]:
    """Keep a recomputed forward pass from updating the batch-norm running statistics again."""
    before = [buffer.clone() for buffer in encoder.buffers()]
    try:
        yield
    finally:
        for buffer, value in zip(encoder.buffers(), before, strict=True):
            buffer.data.copy_(value)
