"""The Med3D trunk's training step beside the yardstick's, on the same scans of 96x112x96.

This leaves out the gain from skipping empty visit slots, which `benchmarks.at_attn` includes.
"""

import argparse
import time
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks import yardstick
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
    parser.add_argument("--yardstick", type=Path, default=yardstick.DEFAULT)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    if not options.yardstick.is_file():
        parser.exit(message=f"Skipped: there is no yardstick at {options.yardstick}.\n")
    count, repeats = (4, 1) if options.device == "cpu" else (25, 5)
    scans = torch.randn(count, 1, 96, 112, 96, device=options.device)
    plain = seconds_a_scan(yardstick.load(options.yardstick).resnet18(), scans, repeats)
    print(f"| Precision, {count} scans | Yardstick, ms a scan | Ours | Speed-up |")
    print("|---|---|---|---|")
    for precision in ("float32", "auto"):
        ours = seconds_a_scan(Med3D(precision=precision), scans, repeats)
        print(f"| {precision} | {plain * 1e3:.4g} | {ours * 1e3:.4g} | {plain / ours:.1f}x |")


if __name__ == "__main__":
    main()
