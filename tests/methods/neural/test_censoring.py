from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score, log_loss
from torch import nn
from torch.nn.functional import cross_entropy

from methods.contract import Context
from methods.families.at_attn import ATAttn
from methods.neural.method import NeuralMethod
from methods.neural.training.weighting import epoch_order
from methods.planted import planted, split
from protocols.censoring import CENSORED, FollowUp
from tests.methods.neural.helpers import Curve, auc, fitted


class Constant(nn.Module):
    def __init__(self):
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(2))

    def forward(self, batch):
        return self.logits.expand(len(batch.seen), 2)


class Shares(NeuralMethod):
    defaults = {"weight_decay": 0.0}
    quick = {"learning_rate": 0.05, "max_epochs": 20, "patience": 20}

    def build(self, sizes):
        return Constant()

    def losses(self, network, batch, labels):
        return {"loss": cross_entropy(network(batch), labels)}


class Exponential(Shares):
    """A constant hazard, whose maximum-likelihood estimate is events over time at risk."""

    survival = True

    def targets(self, part):
        return np.column_stack([part.follow_up.time, part.follow_up.event])

    def losses(self, network, batch, labels):
        log_hazard, (time, event) = network(batch)[:, 0], labels.T
        return {"loss": (time * log_hazard.exp() - event * log_hazard).mean()}


@pytest.mark.parametrize("seed", range(5))
def test_each_example_is_drawn_in_proportion_to_its_weight(seed):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(1, 10, 30) * (rng.random(30) < 0.7)
    torch.manual_seed(seed)
    counts = np.array([np.bincount(epoch_order(30, weights), minlength=30) for _ in range(400)])
    expected = weights / weights[weights > 0].mean()
    assert (abs(counts - expected) < 1).all()
    assert counts.mean(0) == pytest.approx(expected, abs=0.1)


def test_weights_reach_an_own_loss_and_the_metrics_that_pick_the_epoch():
    train, validation, _ = (replace(p, weights=1.0 + 2 * p.labels) for p in split(planted()))
    curve = Curve()
    method = fitted(Shares, train, validation, Context(report=curve))
    risk = method.predict_proba(validation.patients)[:, 1]
    assert risk == pytest.approx(0.75, abs=0.02)
    best = min(curve, key=lambda point: point["validation_loss"])
    truth = {"y_true": validation.labels, "sample_weight": validation.weights}
    assert best["validation_loss"] == pytest.approx(
        log_loss(validation.labels, risk, sample_weight=validation.weights)
    )
    f1 = f1_score(**truth, y_pred=risk > 0.5, average="macro")
    assert best["validation_macro_f1"] == pytest.approx(f1)


def test_a_survival_network_learns_from_everyone_and_stops_on_its_own_loss():
    data, rng, curve = planted(), np.random.default_rng(0), Curve()
    onset, end = rng.exponential(2, (2, len(data)))
    follow_up = FollowUp(np.minimum(onset, end), onset < end, 0, 1)
    data = replace(data, labels=follow_up.labels, follow_up=follow_up, weights=follow_up.weights())
    method = fitted(Exponential, data, data, Context(report=curve))
    hazard = follow_up.event.sum() / follow_up.time.sum()
    assert method.model.network.logits[0].exp().item() == pytest.approx(hazard, rel=0.02)
    least = follow_up.event.mean() * (1 - np.log(hazard))
    assert curve.of("validation_loss").min() == pytest.approx(least, abs=1e-3)


def test_a_survival_network_without_a_loss_of_its_own_is_a_fault():
    class Careless(NeuralMethod):
        survival = True

    assert "needs `losses`" in Careless.declaration_faults()[0]


def test_the_scan_encoder_follows_the_weights_and_embeds_censored_patients(tmp_path):
    class OnScans(ATAttn):
        survival = True

        def losses(self, network, batch, labels):
            return {"loss": cross_entropy(network(batch), labels, ignore_index=CENSORED)}

    train, validation, test = split(planted(("mri",), patients=120, volumes=tmp_path))
    censored = np.arange(len(train)) % 3 == 0
    labels = np.where(censored, CENSORED, train.labels)
    train = replace(train, labels=labels, weights=1.0 - censored)
    assert auc(fitted(OnScans, train, validation, max_epochs=6), test) > 0.9
