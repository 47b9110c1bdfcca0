"""Does stopping early restore the epoch that all 100 would? The CASCADE family, `paper` preset.

The rate is constant and each epoch has its own seed, so a stopped fit is the start of a full one.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from bench.datasets.simulation import simulate, simulated_dataset
from bench.imaging.attach import attach_volumes
from bench.imaging.simulation.phantom import with_simulated_volumes
from methods.contract import Context
from methods.families.cascade import METHODS
from methods.neural.method import NeuralMethod
from protocols.folds import make_folds
from protocols.patients import Labelled
from protocols.protocol import load_protocol
from protocols.task import make_task

FAMILY = {method.name: method for method in METHODS}
SHAPE = (12, 14, 12)


def full_curve(method: type[NeuralMethod], train: Labelled, validation: Labelled) -> np.ndarray:
    losses: list[float] = []
    context = Context(report=lambda _, metrics: losses.append(metrics["validation_loss"]))
    method(method.defaults | {"patience": 100}, context).fit(train, validation)
    return np.array(losses)


def stop(losses: np.ndarray, patience: int) -> int:
    """The last epoch that a fit with this patience would train."""
    epochs = range(1, len(losses) + 1)
    return next((n for n in epochs if n - 1 - losses[:n].argmin() >= patience), len(losses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["cascade_net"])
    parser.add_argument("--volumes", action="store_true", help="in place of measures")
    parser.add_argument("--folds", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print("| Method | Fold | Best of 100 | Restored | Stopped at | Validation loss given up |")
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        simulation, cache = simulate(kind="conversion"), Path(scratch)
        dataset = simulated_dataset(simulation)
        cohort = attach_volumes(dataset, None, cache)
        if options.volumes:
            cohort = with_simulated_volumes(dataset, simulation.scans, cache, SHAPE, seed=0)
        data = make_task(cohort, load_protocol("cascade5fold"), 0).data
        for fold in make_folds(data, 0)[: options.folds]:
            for name in options.methods:
                losses = full_curve(FAMILY[name], *fold.split(data)[:2])
                kept = losses[: stop(losses, FAMILY[name].defaults["patience"])]
                epochs = f"{losses.argmin() + 1} | {kept.argmin() + 1} | {len(kept)}"
                lost = kept.min() - losses.min()
                print(f"| `{name}` | {fold.number} | {epochs} | {lost:.4f} |", flush=True)


if __name__ == "__main__":
    main()
