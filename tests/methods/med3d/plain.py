"""The published network, calculated the plain way from a checkpoint's tensors."""

import torch
from torch.nn import functional as F

DILATED = [(1, 1), (2, 1), (1, 2), (1, 4)]
STRIDED = [(1, 1), (2, 1), (2, 1), (2, 1)]


def checkpoint_tensors():
    """Random values under the 102 names and shapes of resnet_18_23dataset.pth."""
    generator = torch.Generator().manual_seed(0)
    tensors = {}

    def add(conv, norm, outputs, inputs, kernel):
        weight = torch.randn(outputs, inputs, *[kernel] * 3, generator=generator)
        tensors[f"module.{conv}.weight"] = weight / (inputs * kernel**3) ** 0.5
        for name, centre in [("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)]:
            noise = torch.rand(outputs, generator=generator) - 0.5
            tensors[f"module.{norm}.{name}"] = centre + 0.4 * noise
        tensors[f"module.{norm}.num_batches_tracked"] = torch.tensor(7)

    add("conv1", "bn1", 64, 1, 7)
    inputs = 64
    for stage, outputs in enumerate([64, 128, 256, 512], 1):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            add(f"{block}.conv1", f"{block}.bn1", outputs, inputs, 3)
            add(f"{block}.conv2", f"{block}.bn2", outputs, outputs, 3)
            inputs = outputs
    return tensors


def features(tensors, scans, stages, training=False):
    def layer(x, conv, norm, stride, padding, dilation):
        x = F.conv3d(x, tensors[f"module.{conv}.weight"], None, stride, padding, dilation)
        names = ("running_mean", "running_var", "weight", "bias")
        mean, variance, weight, bias = (tensors[f"module.{norm}.{name}"] for name in names)
        return F.batch_norm(x, mean.clone(), variance.clone(), weight, bias, training)

    x = F.max_pool3d(layer(scans, "conv1", "bn1", 2, 3, 1).relu(), 3, 2, 1)
    for stage, (first_stride, dilation) in enumerate(stages, 1):
        for block, stride in [(f"layer{stage}.0", first_stride), (f"layer{stage}.1", 1)]:
            y = layer(x, f"{block}.conv1", f"{block}.bn1", stride, dilation, dilation).relu()
            y = layer(y, f"{block}.conv2", f"{block}.bn2", 1, dilation, dilation)
            kept = F.avg_pool3d(x, 1, stride)
            x = (y + torch.cat([kept, torch.zeros_like(y[:, x.shape[1] :])], 1)).relu()
    return x.mean((2, 3, 4))
