"""Each mechanism with its cohort, its full model and its ablation."""

from dataclasses import dataclass
from functools import cache

from torch import nn

from benchmarks.mechanisms import cohorts
from methods.contract import Context
from methods.families import at_attn, cascade
from methods.families.cascade.alignment import Dynamics
from methods.neural.batch import Sizes
from methods.neural.method import NeuralMethod
from protocols.metrics import score

# The quick preset, for long enough that a mechanism which helps only slowly can show it.
TRAINING = {"batch_size": 32, "max_epochs": 40, "patience": 15}


class NoOde(cascade.Cascade):
    """CASCADE-Net whose ODE stays at zero, so that each latent is carried to the grid unchanged."""

    name = "ODE held at zero"

    def build(self, sizes: Sizes) -> nn.Module:
        network = super().build(sizes)
        for module in network.modules():
            if isinstance(module, Dynamics):
                module.requires_grad_(False)
        return network


@dataclass(frozen=True)
class Control:
    design: cohorts.Design
    full: type[NeuralMethod]
    ablation: type[NeuralMethod]


CONTROLS = {
    "Time bias": Control(cohorts.same_time, at_attn.ATAttn, at_attn.NoTimeBias),
    "Penalty, not decay": Control(cohorts.same_time, at_attn.ATAttn, at_attn.DecayBias),
    "Learned tau": Control(cohorts.same_time_close, at_attn.ATAttn, at_attn.FixedTau),
    "Gate": Control(cohorts.flagged_visits, at_attn.ATAttn, at_attn.NoGate),
    "Change-and-Time, gaps": Control(cohorts.rate, at_attn.ATAttn, at_attn.NoChangeTime),
    "Visit times, gaps": Control(cohorts.rate, at_attn.ATAttn, at_attn.ShuffledTime),
    "Change-and-Time, dates": Control(cohorts.dated_spike, at_attn.ATAttn, at_attn.NoChangeTime),
    "Visit times, dates": Control(cohorts.dated_spike, at_attn.ATAttn, at_attn.ShuffledTime),
    "Shortcut": Control(cohorts.few_scans, at_attn.ATAttn, at_attn.NoShortcut),
    "Static branch": Control(cohorts.in_static, at_attn.ATAttn, at_attn.NoStatic),
    "MRI": Control(cohorts.in_scans, at_attn.ATAttn, at_attn.ClinicalOnly),
    "Alignment": Control(cohorts.rate, cascade.Cascade, cascade.NoAlignment),
    "ODE": Control(cohorts.off_grid, cascade.Cascade, NoOde),
    "Counterfactual loss": Control(
        cohorts.failing_shortcut, cascade.Cascade, cascade.NoCounterfactual
    ),
    "Counterfactual, not L1": Control(
        cohorts.failing_shortcut, cascade.Cascade, cascade.L1Attention
    ),
}


@cache
def auc(method: type[NeuralMethod], design: cohorts.Design, seed: int, **changes: float) -> float:
    """The test ROC-AUC of one fit. The seed draws the cohort and starts the network."""
    train, validation, test = cohorts.draw(design, seed)
    model = method(method.preset("quick") | TRAINING | changes, Context(seed))
    model.fit(train, validation)
    return score(test.labels, model.predict_proba(test.patients))["roc_auc"]
