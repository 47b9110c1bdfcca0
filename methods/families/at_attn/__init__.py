"""AT-Attn, its symmetric variant and its ablations."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from methods.contract import Range
from methods.families.at_attn.shuffle import shuffle_times
from methods.families.sequences import SequenceMethod
from methods.limits import SWITCH, Allowed
from protocols.patients import Patients

if TYPE_CHECKING:
    from torch import nn

    from methods.neural.batch import Sizes


class _Variant(SequenceMethod):
    group = "ablations"
    multiples = {"width": "heads"}
    defaults = {
        "heads": 4,
        "time_bias": "penalty",
        "tau_years": 3.0,
        "learn_tau": True,
        "tau_learning_rate": 0.02,
        "shuffle_time": False,
        "gate": True,
        "shortcut": True,
        "symmetric": False,
    }
    quick = {"tau_learning_rate": 0.1}
    limits = {
        "heads": Allowed(1),
        "time_bias": ("penalty", "decay", "none"),
        "tau_years": Allowed(0.01, 1000),
        "tau_learning_rate": Allowed(0.0),
        **dict.fromkeys(["learn_tau", "shuffle_time", "gate", "shortcut", "symmetric"], SWITCH),
    }

    def build(self, sizes: Sizes) -> nn.Module:
        from methods.families.at_attn.network import Network
        from methods.neural.training.seeding import seed_by_name

        return seed_by_name(Network(sizes, self.settings), self.context.seed)

    def own_rates(self, network: nn.Module) -> dict[nn.Module, float]:
        """Tau is in years, and at the weights' rate it could move by only a few weeks."""
        from methods.families.at_attn.attention import TimeBias

        biases = [module for module in network.modules() if isinstance(module, TimeBias)]
        return dict.fromkeys(biases, float(self.settings["tau_learning_rate"]))

    def view(self, patients: Patients) -> Patients:
        return shuffle_times(patients) if self.settings["shuffle_time"] else patients


class _WithMri(_Variant):
    needs = ("scales", "mri")
    streams = ("mri",)
    space = SequenceMethod.space | {"tau_years": Range(0.5, 12.0, log=True)}


class ATAttn(_WithMri):
    """MRI visits query the cognitive scales under a learned time penalty, through a gate."""

    name = "at_attn"
    group = "attention"

    def explain(self, patients: Patients) -> dict[str, np.ndarray]:
        from methods.families.at_attn.explain import explain

        return explain(self.model, patients)


class Symmetric(ATAttn):
    """AT-Attn in which the scales also query MRI, through a gate of their own."""

    name = "at_attn_symmetric"
    defaults = {"symmetric": True}


class NoTimeBias(_WithMri):
    """AT-Attn whose attention ignores the time between visits."""

    name = "at_attn_no_time_bias"
    ablation_of = ATAttn.name
    defaults = {"time_bias": "none"}
    space = SequenceMethod.space


class FixedTau(_WithMri):
    """AT-Attn whose time scale stays at its starting value."""

    name = "at_attn_fixed_tau"
    ablation_of = ATAttn.name
    defaults = {"learn_tau": False}


class DecayBias(_WithMri):
    """AT-Attn with a bonus for near visits in place of the penalty on distant ones."""

    name = "at_attn_decay_bias"
    ablation_of = ATAttn.name
    defaults = {"time_bias": "decay"}


class ShuffledTime(_WithMri):
    """AT-Attn with each patient's visit times shuffled."""

    name = "at_attn_shuffled_time"
    ablation_of = ATAttn.name
    defaults = {"shuffle_time": True}


class NoChangeTime(_WithMri):
    """AT-Attn without the Change-and-Time encoders."""

    name = "at_attn_no_change_time"
    ablation_of = ATAttn.name
    defaults = {"change_and_time": False}


class NoShortcut(_WithMri):
    """AT-Attn whose classifier gets only the fused and static vectors."""

    name = "at_attn_no_shortcut"
    ablation_of = ATAttn.name
    defaults = {"shortcut": False}


class NoGate(_WithMri):
    """AT-Attn with a sum in place of the gate."""

    name = "at_attn_no_gate"
    ablation_of = ATAttn.name
    defaults = {"gate": False}


class NoStatic(_WithMri):
    """AT-Attn without the static columns."""

    name = "at_attn_no_static"
    ablation_of = ATAttn.name
    defaults = {"static": False}


class ClinicalOnly(_Variant):
    """AT-Attn with every scan masked; it needs no imaging."""

    name = "at_attn_clinical_only"
    ablation_of = ATAttn.name
    needs = ("scales",)


METHODS = (
    ATAttn,
    Symmetric,
    NoTimeBias,
    FixedTau,
    DecayBias,
    ShuffledTime,
    NoChangeTime,
    NoShortcut,
    NoGate,
    NoStatic,
    ClinicalOnly,
)
