"""Censoring weights in training and in validation."""

import math

import numpy as np
import torch
from torch import Tensor

from protocols.metrics import weighted_scores


def epoch_order(size: int, weights: np.ndarray | None) -> Tensor:
    """The positions of one epoch's examples, shuffled. Each is drawn in proportion to its weight.

    Resampling weights any loss, also a user's, which returns only a batch's mean. It is systematic
    resampling, so an example's count differs from its expectation by less than one.
    """
    order = torch.randperm(size)
    if weights is None:
        return order
    draws = int(np.count_nonzero(weights))
    edges = torch.tensor(weights).double()[order].cumsum(0)
    points = (torch.arange(draws) + torch.rand(()).double()) * (edges[-1] / draws)
    return order[torch.searchsorted(edges, points, right=True)][torch.randperm(draws)]


def validation_metrics(
    probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray | None
) -> dict[str, float]:
    """The weighted log loss and macro F1 that pick the epoch."""
    if not np.isfinite(probabilities).all():
        return {"validation_loss": math.nan}
    weights = np.ones(len(labels)) if weights is None else weights
    known = weights > 0
    scores = weighted_scores(labels[known], probabilities[known], weights[known, None])
    # Macro F1 is undefined when a class is absent; then the loss alone picks the epoch.
    f1 = np.nan_to_num(scores["macro_f1"]).item()
    return {"validation_loss": scores["log_loss"].item(), "validation_macro_f1": f1}
