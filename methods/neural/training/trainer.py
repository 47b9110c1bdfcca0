"""The training loop of every neural method."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from methods.contract import Context, Settings
from methods.neural.training.checkpoint import Checkpoint
from methods.neural.training.graphs import Replayed
from methods.neural.training.optimiser import AdamW, rate_factor
from methods.neural.training.seeding import seeded
from methods.neural.training.weighting import epoch_order
from protocols.hashing import derive_seed

Losses = Mapping[str, Tensor]


class Diverged(ArithmeticError):
    """A loss stopped being finite."""


class Group(NamedTuple):
    """A submodule with a learning rate and weight decay of its own."""

    module: nn.Module
    rate: float
    decay: float


@dataclass(frozen=True)
class Problem:
    """What to train.

    `losses` maps positions among the `size` training examples to named batch means, of which
    `loss` is minimised. `validate` returns an epoch's `validation_metrics`. The examples are
    resampled by their `weights`. `start_epoch` gets an epoch's positions, and returns metrics.
    """

    model: nn.Module
    size: int
    losses: Callable[[Tensor], Losses]
    validate: Callable[[], dict[str, float]]
    weights: np.ndarray | None = None
    groups: Sequence[Group] = ()
    start_epoch: Callable[[Tensor], Mapping[str, float]] = lambda order: {}
    cuda_graph: bool = False


class Trainer:
    def __init__(self, problem: Problem, settings: Settings, context: Context) -> None:
        self.problem, self.settings, self.context = problem, settings, context
        self.model, self.device = problem.model, torch.device(context.device)
        self.optimisers = list(_optimisers(problem, settings))
        self.replays = problem.cuda_graph and self.device.type == "cuda"
        self.order_device = self.device if self.replays else torch.device("cpu")
        self.epoch_size = problem.size if problem.weights is None else (problem.weights > 0).sum()
        self.totals: dict[str, Tensor] = {}
        self.curve: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}

    def fit(self) -> None:
        """Train to `max_epochs` or until early stopping, then restore the best epoch."""
        checkpoint = Checkpoint(self.context.checkpoint)
        if saved := checkpoint.read():
            self._restore(saved)
        for epoch, metrics in enumerate(self.curve, 1):
            self.context.report(epoch, metrics)
        step = self.stepper()
        while not self._finished():
            epoch = len(self.curve) + 1
            # A seed an epoch, so that a resumed fit needs no generator's state.
            with seeded(derive_seed(self.context.seed, epoch), self.device):
                self.curve.append(self._epoch(epoch, step))
            if self._best_epoch() == epoch:
                self.best = {name: t.clone() for name, t in self.model.state_dict().items()}
            checkpoint.write_if_due(self._state)
            self.context.report(epoch, self.curve[-1])
        self.model.load_state_dict(self.best)

    def stepper(self) -> Callable[[Tensor], None]:
        """One training step on the examples at some positions, given on `order_device`."""
        return Replayed(self._step, self.device) if self.replays else self._step

    def _step(self, examples: Tensor) -> None:
        losses = self.problem.losses(examples)
        losses["loss"].backward()
        for optimiser in self.optimisers:
            optimiser.step()
        for name, value in losses.items():
            if name not in self.totals:
                self.totals[name] = torch.zeros((), device=self.device)
            self.totals[name].add_(value.detach(), alpha=len(examples) / self.epoch_size)

    def _epoch(self, epoch: int, step: Callable[[Tensor], None]) -> dict[str, float]:
        for optimiser in self.optimisers:
            optimiser.scale_rate(rate_factor(epoch, self.settings))
        for total in self.totals.values():
            total.zero_()
        order = epoch_order(self.problem.size, self.problem.weights).to(self.order_device)
        started = self.problem.start_epoch(order)
        self.model.train()
        size = self.settings["batch_size"]
        # A lone last example joins the batch before it, since batch norm cannot train on one.
        for examples in order.tensor_split(list(range(size, len(order) - (size > 1), size))):
            step(examples)
        self.model.eval()
        metrics = {f"train_{name}": total.item() for name, total in self.totals.items()}
        metrics |= {**started, **self.problem.validate()}
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise Diverged(
                    f"{name} is {value} in epoch {epoch}. Lower learning_rate, which is "
                    f"{self.settings['learning_rate']:g}, or look for extreme values in the data."
                )
        return metrics

    def _best_epoch(self) -> int:
        """The best epoch by `stop_on`. The loss breaks ties in macro F1, which is discrete."""
        by_f1 = self.settings["stop_on"] == "macro_f1"
        ranks = [(-m["validation_macro_f1"] * by_f1, m["validation_loss"]) for m in self.curve]
        return ranks.index(min(ranks)) + 1

    def _finished(self) -> bool:
        done = len(self.curve)
        stale = done > 0 and done - self._best_epoch() >= self.settings["patience"]
        return stale or done >= self.settings["max_epochs"]

    def _moments(self) -> list[Tensor]:
        return [tensor for optimiser in self.optimisers for tensor in optimiser.state]

    def _state(self) -> dict[str, Any]:
        model, moments = self.model.state_dict(), self._moments()
        return {"model": model, "moments": moments, "best": self.best, "curve": self.curve}

    def _restore(self, saved: dict[str, Any]) -> None:
        self.model.load_state_dict(saved["model"])
        for moment, value in zip(self._moments(), saved["moments"], strict=True):
            moment.copy_(value)
        self.best, self.curve = saved["best"], saved["curve"]


def _optimisers(problem: Problem, settings: Settings) -> Iterator[AdamW]:
    taken: set[nn.Parameter] = set()
    rest = Group(problem.model, settings["learning_rate"], settings["weight_decay"])
    for module, rate, decay in [*problem.groups, rest]:
        parameters = [p for p in module.parameters() if p.requires_grad and p not in taken]
        taken.update(parameters)
        if parameters:
            yield AdamW(parameters, float(rate), decay)
