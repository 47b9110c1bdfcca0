"""Faster ways to do the same 3D convolutions."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# On a map with a shorter side, oneDNN's bfloat16 gradients can hold uninitialised memory.
SHORTEST_CPU_SIDE = 3


def mixed_precision(
    precision: str, training: bool, device: torch.device, shortest_side: int
) -> torch.autocast:
    """`auto` trains in bfloat16 where the hardware has it; emulated, it is slower than float32.

    Prediction is never in bfloat16, so a saved model gives the same answers on every machine.
    """
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
        native = native and shortest_side >= SHORTEST_CPU_SIDE
    return torch.autocast(
        device.type, torch.bfloat16, enabled=native and training and precision == "auto"
    )


class Stem(nn.Conv3d):
    """The 7x7x7 convolution of stride 2 over one channel, with its output laid out channels last.

    Matrix units are underused on one channel. So blocks of 2x2x8 voxels become 32 channels, of the
    scan and of the kernel alike, and a 4x4x1 convolution over them forms the same sums.
    """

    def __init__(self, outputs: int) -> None:
        super().__init__(1, outputs, 7, stride=2, padding=3, bias=False)

    def forward(self, scans: Tensor) -> Tensor:
        return F.conv3d(_fold(F.pad(scans, (3, 4) * 3)), _fold(F.pad(self.weight, (0, 1) * 3)))


def _fold(volumes: Tensor) -> Tensor:
    blocks = volumes[:, 0].unfold(1, 2, 2).unfold(2, 2, 2).unfold(3, 8, 2)
    return blocks.flatten(4).permute(0, 4, 1, 2, 3)
