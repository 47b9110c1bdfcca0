"""Equations 5 to 8: from a sequence of latents to class logits. Every width is the latents'.

There is no dropout here. It would make the counterfactual pass differ by more than its noise.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.families.cascade.series import Series
from methods.neural.layers import mlp

TAPS = 3


class TemporalConvolution(nn.Module):
    """One residual, causal, dilated layer of the TCN (Bai, Kolter and Koltun 2018).

    A patient's rows must lie at consecutive points.
    """

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation, self.kernel = dilation, nn.Linear(TAPS * width, width)

    def forward(self, series: Series) -> Series:
        x, device = series.values, series.values.device
        lags = torch.arange(TAPS - 1, -1, -1, device=device) * self.dilation
        rows = torch.arange(len(x), device=device)[:, None] - lags
        own = (rows >= 0) & (series.patient[rows.clamp(min=0)] == series.patient[:, None])
        # Taps from before a patient's first point read a row of zeros.
        taps = F.pad(x, (0, 0, 1, 0)).index_select(0, ((rows + 1) * own).flatten())
        return series.holding(x + self.kernel(taps.view(len(x), self.kernel.in_features)).relu())


class TransformerLayer(nn.Module):
    """`nn.TransformerEncoderLayer` with its norms first, but only attention sees the padding."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))

    def forward(self, series: Series) -> Series:
        projected = series.holding(self.project(series.values)).padded()
        query, key, value = projected.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        # A patient without any point attends to padding, and none of that is kept.
        keys = series.mask | ~series.mask.any(1, keepdim=True)
        mixed = F.scaled_dot_product_attention(query, key, value, keys[:, None, None])
        x = series.values + self.merge(series.rows.pack(mixed.transpose(1, 2)).flatten(1))
        return series.holding(x + self.feed(x))


def position_code(points: Tensor, width: int) -> Tensor:
    """The sines and cosines of Vaswani et al. 2017, (rows, width)."""
    dimension = torch.arange(width, device=points.device)
    angles = points[:, None] / 10_000 ** (dimension // 2 * 2 / width)
    return torch.where(dimension % 2 == 0, angles.sin(), angles.cos())


class Predictor(nn.Module):
    def __init__(
        self, width: int, classes: int, tcn_layers: int, transformer_layers: int, heads: int
    ) -> None:
        super().__init__()
        self.tcn = nn.Sequential(*(TemporalConvolution(width, 2**i) for i in range(tcn_layers)))
        self.transformer = nn.Sequential(
            *(TransformerLayer(width, heads) for _ in range(transformer_layers))
        )
        self.norm = nn.LayerNorm(width)
        self.attention = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, width))
        self.classifier = nn.Linear(width, classes)

    def forward(self, latents: Series) -> tuple[Tensor, Series]:
        """The logits (patients, classes), and the attention for each point and dimension."""
        local = self.tcn(latents).values
        placed = latents.holding(local + position_code(latents.point, local.shape[1]))
        features = self.norm(self.transformer(placed).values)
        attention = self.attention(features).sigmoid()
        pooled = latents.holding(attention * features).mean()
        return self.classifier(pooled), latents.holding(attention)
