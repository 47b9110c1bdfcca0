"""AT-Attn written plainly from the paper's equations, as the baseline for our implementation.

Stock float32 modules on padded batches, neither slowed nor tuned. It imports nothing of ours.
Sequences are (patients, visits, width), and the comments give the paper's equation numbers.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH, HEADS, EMBEDDING, SCALES, STATIC, CLASSES = 256, 4, 512, 6, 7, 3


class Padded(NamedTuple):
    """Patients on the shared grid of visits. `mri` holds volumes or embeddings, zero if missing."""

    mri: Tensor
    scales: Tensor
    static: Tensor
    months: Tensor
    attended: Tensor
    scanned: Tensor
    labels: Tensor


class BasicBlock(nn.Module):
    def __init__(self, before: int, after: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv3d(before, after, 3, stride, dilation, dilation, bias=False)
        self.conv2 = nn.Conv3d(after, after, 3, 1, dilation, dilation, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm3d(after), nn.BatchNorm3d(after)

    def forward(self, maps: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu()))
        step, added = self.conv1.stride[0], residual.shape[1] - maps.shape[1]
        shortcut = F.pad(maps[:, :, ::step, ::step, ::step], (0, 0, 0, 0, 0, 0, 0, added))
        return (residual + shortcut).relu()


def med3d_resnet18() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(1, 64, 7, stride=2, padding=3, bias=False),
        nn.BatchNorm3d(64),
        nn.ReLU(),
        nn.MaxPool3d(3, stride=2, padding=1),
        *(BasicBlock(64, 64), BasicBlock(64, 64)),
        *(BasicBlock(64, 128, stride=2), BasicBlock(128, 128)),
        *(BasicBlock(128, 256, dilation=2), BasicBlock(256, 256, dilation=2)),
        *(BasicBlock(256, 512, dilation=4), BasicBlock(512, 512, dilation=4)),
        nn.AdaptiveAvgPool3d(1),
        nn.Flatten(),
    )


def two_layers(*sizes: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    return nn.Sequential(nn.Linear(*sizes[:2]), activation(), nn.Linear(*sizes[1:]))


class Branch(nn.Module):
    """One modality's projection and its Change-and-Time encoder (2 to 5)."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.embed, self.embed_norm = nn.Linear(features, WIDTH), nn.LayerNorm(WIDTH)
        self.mlp_change = two_layers(WIDTH + 1, WIDTH, WIDTH)
        self.mlp_time = two_layers(1, WIDTH, WIDTH)
        self.mix, self.mix_norm = nn.Linear(3 * WIDTH, WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, features: Tensor, years: Tensor, present: Tensor) -> Tensor:
        state, years = self.embed_norm(self.embed(features)).relu(), years.unsqueeze(2)
        elapsed = (years - years.roll(1, 1)).clamp_min(1 / 12)
        change = self.mlp_change(torch.cat([state - state.roll(1, 1), elapsed], 2))
        transition = present & present.roll(1, 1)
        transition[:, 0] = False
        signals = [state, change * transition.unsqueeze(2), self.mlp_time(years)]
        return self.mix_norm(self.mix(torch.cat(signals, 2)))


class Fusion(nn.Module):
    """Time-biased cross-attention from MRI to the scales (6 to 9), and the gate (10 to 12)."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.raw_tau = nn.Parameter(3 * torch.ones(HEADS, 1, 1))
        self.dropout, self.residual_norm = nn.Dropout(0.1), nn.LayerNorm(WIDTH)
        self.mri_norm, self.cross_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.gate, self.out_norm = two_layers(2 * WIDTH, WIDTH // 2, 1), nn.LayerNorm(WIDTH)

    def forward(self, mri: Tensor, scales: Tensor, years: Tensor, attended: Tensor) -> Tensor:
        apart = (years[:, None, :, None] - years[:, None, None, :]).abs()
        penalty = (apart / (F.softplus(self.raw_tau) + 0.001)).exp()
        mask = torch.where(attended[:, None, None, :], -penalty, -torch.inf).flatten(0, 1)
        context, _ = self.attention(mri, scales, scales, attn_mask=mask, need_weights=False)
        direct = self.mri_norm(mri)
        cross = self.cross_norm(self.residual_norm(mri + self.dropout(context)))
        gate = torch.sigmoid(self.gate(torch.cat([direct, cross], 2)))
        return self.out_norm(torch.lerp(cross, direct, gate) + mri)


class PlainATAttn(nn.Module):
    def __init__(self, end_to_end: bool) -> None:
        super().__init__()
        self.trunk = med3d_resnet18() if end_to_end else nn.Identity()
        self.mri, self.scales, self.fusion = Branch(EMBEDDING), Branch(SCALES), Fusion()
        self.scorers = nn.ModuleList(
            two_layers(WIDTH, WIDTH // 2, 1, activation=nn.Tanh) for _ in range(3)
        )
        self.static = two_layers(STATIC, 32, 32)
        self.classifier = two_layers(3 * WIDTH + 32, WIDTH, CLASSES)

    def forward(self, batch: Padded) -> Tensor:
        # As in the paper, visits without a scan are zero-filled, encoded and then masked.
        embeddings = self.trunk(batch.mri.flatten(0, 1)).view(*batch.months.shape, EMBEDDING)
        years = batch.months / 12
        mri = self.mri(embeddings, years, batch.scanned)
        scales = self.scales(batch.scales, years, batch.attended)
        fused = self.fusion(mri, scales, years, batch.attended)
        sequences = [(mri, batch.scanned), (fused, batch.scanned), (scales, batch.attended)]
        summary = []
        for scorer, (sequence, present) in zip(self.scorers, sequences, strict=True):  # 13 to 15
            weights = torch.where(present.unsqueeze(2), scorer(sequence), -torch.inf).softmax(1)
            summary.append((weights * sequence).sum(1))
        return self.classifier(torch.cat([*summary, self.static(batch.static)], 1))
