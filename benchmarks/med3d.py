"""The Med3D trunk's training step beside a plain ResNet-18's, on the same scans of 96x112x96.

This leaves out the gain from skipping empty visit slots, which `benchmarks.at_attn` includes.
"""

import argparse
import time

import torch
from torch import Tensor, nn

from benchmarks.plain_network import med3d_resnet18
from methods.med3d.trunk import Med3D


def seconds_a_scan(trunk: nn.Module, scans: Tensor, repeats: int) -> float:
    def step(batch: Tensor) -> float:
        start = time.perf_counter()
        trunk(batch).square().mean().backward()
        next(trunk.parameters()).sum().item()  # waits for a GPU
        return time.perf_counter() - start

    trunk.to(scans.device)
    step(scans if scans.is_cuda else scans[..., :32, :32, :32])
    return min(step(scans) for _ in range(repeats)) / len(scans)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    count, repeats = (4, 1) if options.device == "cpu" else (25, 5)
    scans = torch.randn(count, 1, 96, 112, 96, device=options.device)
    plain = seconds_a_scan(med3d_resnet18(), scans, repeats)
    print(f"| Precision, {count} scans | Plain, ms a scan | Ours | Speed-up |")
    print("|---|---|---|---|")
    for precision in ("float32", "auto"):
        ours = seconds_a_scan(Med3D(precision=precision), scans, repeats)
        print(f"| {precision} | {plain * 1e3:.4g} | {ours * 1e3:.4g} | {plain / ours:.1f}x |")


if __name__ == "__main__":
    main()
