"""CASCADE-Net, its ablations and the baselines of its paper."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from methods.contract import Range, Space
from methods.families.cascade.base import OdeMethod, OnVisitEncoder
from methods.limits import SWITCH, Allowed
from protocols.patients import Patients

if TYPE_CHECKING:
    from torch import nn

# On a few hundred patients these baselines learn change more slowly than CASCADE-Net does.
LATE_STOP = {"patience": 40}
LONGER = {"max_epochs": 30, "patience": 8, "learning_rate": 6e-3}


class BaselineCnn(OnVisitEncoder):
    """CASCADE-Net's encoder on the first scanned visit alone."""

    name = "baseline_cnn"
    timed = False

    def view(self, patients: Patients) -> Patients:
        visits = np.arange(len(patients.months))
        lacking = [~stream.available for stream in patients.streams.values()]
        scanned_first = np.lexsort((visits, np.all([visits >= 0, *lacking], 0), patients.owner))
        return patients.keep_visits(np.isin(visits, scanned_first[patients.first]))

    def network_type(self) -> type[nn.Module]:
        from methods.families.cascade.baselines import SnapshotNet

        return SnapshotNet


class Lstm(OnVisitEncoder):
    """An LSTM over the scans in their order, without their times."""

    name = "lstm"
    timed = False
    defaults = LATE_STOP
    quick = LONGER
    citation = "Hochreiter and Schmidhuber, Neural Computation 1997"

    def network_type(self) -> type[nn.Module]:
        from methods.families.cascade.baselines import LstmNet

        return LstmNet


class GruD(OnVisitEncoder):
    """GRU-D over the scans: inputs and state decay with the time since the last one."""

    name = "gru_d"
    defaults = LATE_STOP
    quick = LONGER
    citation = "Che et al., Scientific Reports 2018"

    def network_type(self) -> type[nn.Module]:
        from methods.families.cascade.baselines import GruDNet

        return GruDNet


class NeuralOde(OdeMethod):
    """Scans aligned to a grid by a Neural ODE, then a linear classifier."""

    name = "neural_ode"
    defaults = LATE_STOP
    quick = LONGER
    citation = "Chen et al., NeurIPS 2018"

    def network_type(self) -> type[nn.Module]:
        from methods.families.cascade.baselines import OdeNet

        return OdeNet


class Cascade(OdeMethod):
    """CASCADE-Net: Neural ODE alignment of MRI and PET, with counterfactual attention."""

    name = "cascade_net"
    defaults = {
        "alignment": True,
        "tcn_layers": 3,
        "transformer_layers": 2,
        "heads": 4,
        "penalty": "counterfactual",
        "beta": None,
        "penalty_share": 0.1,
        "sigma": 0.15,
    }
    quick = {"tcn_layers": 2, "transformer_layers": 1, "heads": 2}
    limits = {
        "alignment": SWITCH,
        "tcn_layers": Allowed(1, 10),
        "transformer_layers": Allowed(1, 24),
        "heads": Allowed(1),
        "penalty": ("counterfactual", "l1"),
        "beta": Allowed(0.0, optional=True),
        "penalty_share": Allowed(0.0, 0.9),
        "sigma": Allowed(0.0),
    }
    multiples = {"width": "heads"}
    space = OdeMethod.space | {
        "penalty_share": Range(0.02, 0.5, log=True),
        "sigma": Range(0.05, 1.0, log=True),
    }

    def network_type(self) -> type[nn.Module]:
        from methods.families.cascade.network import CascadeNet

        return CascadeNet

    def explain(self, patients: Patients) -> dict[str, np.ndarray]:
        from methods.families.cascade.explain import explain

        return explain(self.model, patients, brain_maps=not self.settings["clinical"])


class CascadeClinical(Cascade):
    """CASCADE-Net with the scales and static columns as a further branch; needs no imaging."""

    name = "cascade_net_clinical"
    needs = ("scales",)
    defaults = {"clinical": True}


class Ablation(Cascade):
    group = "ablations"

    def explain(self, patients: Patients) -> dict[str, np.ndarray]:
        return {}


def _without(*names: str) -> Space:
    """CASCADE-Net's space, less the settings that an ablation fixes or does not use."""
    return {name: values for name, values in Cascade.space.items() if name not in names}


class NoAlignment(Ablation):
    """CASCADE-Net without the Neural ODE: the scans in their order, without their times."""

    name = "cascade_no_alignment"
    ablation_of = Cascade.name
    defaults = {"alignment": False}
    space = _without("reconstruction_weight")


class NoCounterfactual(Ablation):
    """CASCADE-Net without the counterfactual loss."""

    name = "cascade_no_counterfactual"
    ablation_of = Cascade.name
    defaults = {"beta": 0.0}
    space = _without("penalty_share", "sigma")


class L1Attention(Ablation):
    """CASCADE-Net with an L1 penalty on its attention in place of the counterfactual loss."""

    name = "cascade_l1_attention"
    ablation_of = Cascade.name
    defaults = {"penalty": "l1"}
    space = _without("sigma")


METHODS = (
    Cascade,
    CascadeClinical,
    BaselineCnn,
    Lstm,
    GruD,
    NeuralOde,
    NoAlignment,
    NoCounterfactual,
    L1Attention,
)
