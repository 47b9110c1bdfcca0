"""The Med3D ResNet-18 without its segmentation head. Attribute names are the checkpoint's keys."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.med3d.fast import Stem, mixed_precision
from methods.med3d.weights import CHOICES
from protocols.errors import InputError

WIDTH = 512

# The stride and dilation of the last two stages.
GEOMETRIES = {"dilated": ((1, 2), (1, 4)), "strided": ((2, 1), (2, 1))}


class Block(nn.Module):
    """Two convolutions and a shortcut without weights, which subsamples and adds zero channels."""

    def __init__(self, inputs: int, outputs: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.stride, self.added = stride, outputs - inputs
        self.conv1 = nn.Conv3d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
        self.bn1 = nn.BatchNorm3d(outputs)
        self.conv2 = nn.Conv3d(outputs, outputs, 3, 1, dilation, dilation, bias=False)
        self.bn2 = nn.BatchNorm3d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        shortcut = x[:, :, :: self.stride, :: self.stride, :: self.stride]
        if self.added:
            shortcut = F.pad(shortcut, (0, 0, 0, 0, 0, 0, 0, self.added))
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + shortcut).relu_()


def _stage(inputs: int, outputs: int, stride: int, dilation: int) -> nn.Module:
    return nn.Sequential(
        Block(inputs, outputs, stride, dilation), Block(outputs, outputs, 1, dilation)
    )


class Med3D(nn.Module):
    """Scans (scans, 1, x, y, z) to embeddings (scans, 512).

    The weights were trained in the `dilated` geometry. `strided` takes the same weights and a fifth
    of the arithmetic, and computes other features.

    Args:
        geometry: "dilated" or "strided".
        precision: "auto" trains in bfloat16 where the hardware supports it; "float32" never does.
    """

    def __init__(self, geometry: str = "dilated", precision: str = "auto") -> None:
        super().__init__()
        self.precision = precision
        third, fourth = GEOMETRIES[geometry]
        self.stride = 8 * third[0] * fourth[0]
        self.conv1 = Stem(64)
        self.bn1 = nn.BatchNorm3d(64)
        self.layer1 = _stage(64, 64, 1, 1)
        self.layer2 = _stage(64, 128, 2, 1)
        self.layer3 = _stage(128, 256, *third)
        self.layer4 = _stage(256, WIDTH, *fourth)
        for module in self.modules():
            if isinstance(module, nn.Conv3d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out")

    def forward(self, scans: Tensor) -> Tensor:
        shortest_side = math.ceil(min(scans.shape[2:]) / self.stride)
        mixed = mixed_precision(self.precision, self.training, scans.device, shortest_side)
        with mixed:
            x = self.bn1(self.conv1(scans))
        # Autocast would widen the pool to float32. ReLU commutes with it, and is cheaper after it.
        x = F.max_pool3d(x, 3, 2, 1).relu()
        with mixed:
            x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return x.mean((2, 3, 4), dtype=self.conv1.weight.dtype)


def load_weights(trunk: Med3D, path: Path) -> None:
    """Load the MedicalNet checkpoint at `path` into `trunk`. No code in the file runs."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)["state_dict"]
        state = {name.removeprefix("module."): tensor for name, tensor in saved.items()}
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{path} is not a checkpoint of plain tensors under 'state_dict'. {CHOICES}"
        ) from error
    try:
        trunk.load_state_dict(state, strict=True)
    except RuntimeError as error:
        fault = str(error).splitlines()[1].strip()[:160]
        raise InputError(
            f"{path} does not hold the Med3D ResNet-18 ({fault}). {CHOICES}"
        ) from error
