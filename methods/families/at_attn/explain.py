"""What a trained AT-Attn attends to, and whether each of its mechanisms is at work."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from methods.contract import Settings
from methods.families.at_attn.attention import CrossAttention, Gate, TimeBias, raw_tau
from methods.families.at_attn.network import Network
from methods.neural.batch import Batch
from methods.neural.layers import ChangeAndTime
from methods.neural.model import Model
from methods.neural.switches import replaced, zeroed
from methods.storage.arrays import Arrays
from protocols.patients import Patients

SCALES_SHOWN = 7
Layer = TypeVar("Layer", bound=nn.Module)


def explain(model: Model, patients: Patients) -> Arrays:
    """The arrays that `leaderboard.results.Explanation` lists for AT-Attn."""
    network, settings = model.network, model.method.settings
    assert isinstance(network, Network)
    arrays = model.collect(
        patients, lambda batch: network.explain(batch) | _switched_off(network, settings, batch)
    )
    if taus := [bias.tau.flatten() for bias in _every(network, TimeBias)]:
        arrays["tau_years"] = torch.cat(taus).numpy(force=True)
    columns = {"slots": patients.slots, "months": patients.months}
    scales = zip(patients.scales.names[:SCALES_SHOWN], patients.scales.values.T, strict=False)
    for name, values in (columns | {f"scale_{name}": own for name, own in scales}).items():
        arrays[name] = np.full((len(patients), patients.counts.max()), np.nan, np.float32)
        arrays[name][patients.owner, patients.order] = values
    return arrays


@torch.no_grad()
def _switched_off(network: Network, settings: Settings, batch: Batch) -> dict[str, Tensor]:
    """`probabilities`, and `without_<mechanism>` for each mechanism that the network has."""
    logits = {"times": network(_reversed_times(batch))}
    for name, switch in _switches(network):
        with switch:
            logits[name] = network(batch)
    if network.mri:
        logits["mri"] = network(replace(batch, has_mri=torch.zeros_like(batch.has_mri)))
    if learned := {n: p for n, p in network.named_parameters() if n.endswith("raw_tau")}:
        start = raw_tau(settings["tau_years"])
        unlearned = {name: torch.full_like(tau, start) for name, tau in learned.items()}
        logits["learned_tau"] = functional_call(network, unlearned, batch)
    without = {f"without_{name}": values.softmax(1) for name, values in logits.items()}
    return {"probabilities": network(batch).softmax(1), **without}


def _switches(network: Network) -> Iterator[tuple[str, AbstractContextManager[None]]]:
    silenced: dict[str, list[nn.Module]] = {
        "time_bias": [*_every(network, TimeBias)],
        "cross_attention": [one.key_value for one in _every(network, CrossAttention)],
        "change_and_time": [
            m for one in _every(network, ChangeAndTime) for m in (one.change, one.time)
        ],
        "shortcut": [pool for path, pool in network.pools.items() if "fused" not in path],
        "static": [network.classifier.static] if network.classifier.static else [],
    }
    yield from ((name, zeroed(modules)) for name, modules in silenced.items() if modules)
    if shares := [gate.share for gate in _every(network, Gate)]:
        # A closed gate passes the attended sequence alone, as the ablation does.
        yield "gate", replaced(shares, lambda logits: torch.full_like(logits, -torch.inf))


def _every(network: nn.Module, kind: type[Layer]) -> list[Layer]:
    return [module for module in network.modules() if isinstance(module, kind)]


def _reversed_times(batch: Batch) -> Batch:
    """Each patient's visit times in reverse; the values stay in place."""
    mirror = batch.seen.sum(1, keepdim=True) - batch.seen.cumsum(1)
    return replace(batch, months=batch.months.gather(1, mirror) * batch.seen)
