"""Each full model against its ablation, on a cohort that needs the mechanism."""

import argparse

import numpy as np
import torch
from scipy.stats import ttest_rel

from benchmarks.mechanisms.controls import CONTROLS, auc


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mechanisms", nargs="*", default=[*CONTROLS], help="by default, all")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print("| Mechanism | Cohort | Ablation | Full | Ablated | Gain [95% CI] | Seeds won |")
    print("|---|---|---|---|---|---|---|")
    for name in options.mechanisms:
        control = CONTROLS[name]
        full, ablated = (
            np.array([auc(method, control.design, seed) for seed in range(options.seeds)])
            for method in (control.full, control.ablation)
        )
        low, high = ttest_rel(full, ablated).confidence_interval()
        print(
            f"| {name} | `{control.design.__name__}` | `{control.ablation.name}` "
            f"| {full.mean():.3f} | {ablated.mean():.3f} "
            f"| {(full - ablated).mean():+.3f} [{low:+.3f}, {high:+.3f}] "
            f"| {(full > ablated).sum()} of {options.seeds} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
