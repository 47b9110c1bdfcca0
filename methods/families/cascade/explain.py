"""What a fitted CASCADE-Net attends to, in time and in the brain."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from methods.families.cascade.alignment import Dynamics
from methods.families.cascade.network import CascadeNet
from methods.neural.batch import Batch, read_scans
from methods.neural.model import Model
from methods.neural.scans.encoders import VOXELS_A_READ
from methods.neural.switches import zeroed
from methods.neural.tensors import joined
from methods.storage.arrays import Arrays
from protocols.patients import Patients
from protocols.streams import Volumes

# The paper's visits, and how near to one a scan must be. All folds must map the same times.
MAP_MONTHS, WITHIN_MONTHS = np.array([0.0, 12.0, 24.0]), 3


def explain(model: Model, patients: Patients, brain_maps: bool) -> Arrays:
    """The arrays that `leaderboard.results.Explanation` lists for CASCADE-Net."""
    network = model.network
    assert isinstance(network, CascadeNet)
    if network.alignment is None:
        return {}
    streams = model.inputs.streams_of(patients) if brain_maps else {}
    volumes = {name: stream for name, stream in streams.items() if isinstance(stream, Volumes)}
    batches = [_attend(network, batch, list(volumes)) for batch in model.each_batch(patients)]
    parts, slopes = zip(*batches, strict=True)
    arrays = {name: joined([part[name] for part in parts]) for name in parts[0]}
    points = arrays["grid_attention"].shape[1]
    arrays["grid_months"] = np.arange(points) * float(network.alignment.grid_months)
    classes = arrays["probabilities"].argmax(1)[patients.owner]
    for name, stream in volumes.items():
        slope = torch.cat([part[name] for part in slopes])
        arrays |= _brain_maps(model, name, stream, slope, classes, patients)
    return arrays


@torch.enable_grad()
def _attend(
    network: CascadeNet, batch: Batch, streams: list[str]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The arrays with a row a patient, and each stream's slopes by visit.

    The slopes are the gradient of the attended features' evidence for the predicted class, which
    is that class's logit above the mean logit, with respect to the visit's embedding.
    """
    leaves = {name: getattr(batch, name).detach().requires_grad_() for name in streams}
    logits, attention = network.attend(replace(batch, **leaves))
    evidence = (logits.amax(1) - logits.mean(1)).sum()
    gradients = torch.autograd.grad(evidence, [*leaves.values()]) if leaves else ()
    slopes = {name: g[batch.seen] for name, g in zip(streams, gradients, strict=True)}
    with torch.no_grad(), zeroed(m for m in network.modules() if isinstance(m, Dynamics)):
        carried_forward = network(batch)
    arrays = {
        "grid_attention": attention.padded().detach().mean(2).where(attention.mask, math.nan),
        "probabilities": logits.detach().softmax(1),
        "without_ode": carried_forward.softmax(1),
    }
    return arrays, slopes


@torch.enable_grad()
def _brain_maps(
    model: Model, name: str, stream: Volumes, slope: Tensor, classes: np.ndarray, patients: Patients
) -> Arrays:
    """Backpropagate `slope` (visits, embedding) to the voxels, and average its magnitude."""
    near = np.abs(patients.months[:, None] - MAP_MONTHS) < WITHIN_MONTHS
    visits, times = np.nonzero(near & stream.available[:, None])
    if not len(visits):
        return {}
    store, encoder = stream.open(), model.scan_encoder(name)
    layout = (model.sizes.classes, len(MAP_MONTHS))
    panels = torch.tensor(
        np.ravel_multi_index((classes[visits], times), layout), device=model.device
    )
    sums = torch.zeros(math.prod(layout), *stream.shape, device=model.device)
    backdrop = torch.zeros(stream.shape, device=model.device)
    size = math.ceil(VOXELS_A_READ / store[0].size)
    for start in range(0, len(visits), size):
        part = slice(start, start + size)
        scans = read_scans(store, stream.rows[visits[part]], model.device).requires_grad_()
        (gradient,) = torch.autograd.grad(encoder(scans), scans, slope[visits[part]])
        sums.index_add_(0, panels[part], (gradient.abs() * (scans != 0))[:, 0])
        backdrop += scans.detach().sum((0, 1))
    counts = panels.bincount(minlength=len(sums))
    mapped = np.zeros((len(patients), *layout), bool)
    mapped[patients.owner[visits], classes[visits], times] = True
    return {
        f"{name}_patients": mapped.sum(axis=0),
        f"{name}_map": (sums / counts[:, None, None, None]).unflatten(0, layout).numpy(force=True),
        f"{name}_mean": (backdrop / len(visits)).numpy(force=True),
        "map_months": MAP_MONTHS,
    }
