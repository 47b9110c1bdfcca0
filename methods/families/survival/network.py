"""A perceptron for the hazard in each interval of follow-up."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from methods.limits import Allowed
from methods.steps import CUTS, Intervals
from methods.vector_networks import MLP
from protocols.patients import Labelled

if TYPE_CHECKING:
    from torch import Tensor, nn

    from methods.neural.batch import Batch, Sizes


class HazardMLP(MLP):
    """A discrete-time hazard network on the history summary."""

    name = "hazard_mlp"
    group = "survival"
    citation = "Gensheimer and Narasimhan, PeerJ 2019"
    survival = True
    defaults = {"cuts": CUTS, "stop_on": "loss"}
    limits = {"cuts": Allowed(0, 100)}

    def fit_features(self, train: Labelled) -> None:
        assert train.follow_up
        super().fit_features(train)
        self.intervals = Intervals.fit(train.follow_up, self.settings["cuts"])

    def build(self, sizes: Sizes) -> nn.Module:
        """One logit an interval, of getting through it without the event."""
        return super().build(replace(sizes, classes=len(self.intervals.ends)))

    def targets(self, part: Labelled) -> np.ndarray:
        assert part.follow_up
        steps = self.intervals.steps(part.follow_up)
        return np.stack([steps.passed, steps.weights], axis=1)

    def losses(self, network: nn.Module, batch: Batch, labels: Tensor) -> Mapping[str, Tensor]:
        from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

        passed, weights = labels.unbind(1)
        total = cross_entropy(network(batch), passed, weights, reduction="sum")
        return {"loss": total / len(labels)}

    def probabilities(self, network: nn.Module, batch: Batch) -> Tensor:
        import torch

        passing = network(batch).double().sigmoid().numpy(force=True)
        return torch.from_numpy(self.intervals.probabilities(passing))

    def save(self, folder: Path) -> None:
        self.intervals.save(folder)
        super().save(folder)

    def load(self, folder: Path) -> None:
        self.intervals = Intervals.load(folder)
        super().load(folder)
