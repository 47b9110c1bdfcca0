import copy
import math

import pytest
import torch
from torch import nn

from methods.contract import Context
from methods.families.at_attn import ATAttn
from methods.neural.method import NeuralMethod
from methods.neural.settings import TRAINING
from methods.neural.training import checkpoint
from methods.neural.training.optimiser import AdamW, rate_factor
from methods.neural.training.trainer import Diverged, Group, Problem, Trainer
from methods.planted import planted, split
from protocols.errors import InputError
from protocols.metrics import score
from tests.methods.neural.helpers import Curve, auc, fitted, make

TRAIN, VALIDATION, TEST = split(planted(("scales", "mri"), patients=130, strength=0.7))


def test_the_rate_warms_up_linearly_then_follows_a_cosine():
    settings = TRAINING | {"max_epochs": 15}
    factors = [rate_factor(epoch, settings) for epoch in (1, 3, 5, 6, 11, 15)]
    assert factors == pytest.approx([0.2, 0.6, 1, 1, 0.5, math.sin(math.pi / 20) ** 2])
    assert rate_factor(15, settings | {"schedule": "constant"}) == 1


@pytest.mark.parametrize("fused", [False, True])
def test_our_steps_are_those_of_stock_adamw_also_when_a_gradient_is_missing(fused):
    torch.manual_seed(0)
    ours = nn.ModuleList([nn.Linear(4, 2), nn.Linear(4, 2)])
    stock = copy.deepcopy(ours)
    fast = AdamW(list(ours.parameters()), 0.1, 0.3)
    fast.scale_rate(0.5)
    plain = torch.optim.AdamW(stock.parameters(), torch.tensor(0.05), weight_decay=0.3, fused=fused)
    for step, inputs in enumerate(torch.randn(8, 5, 4)):
        plain.zero_grad()
        for layers, optimiser in ((ours, fast), (stock, plain)):
            sum(layer(inputs).square().sum() for layer in layers[: 1 + step % 2]).backward()
            optimiser.step()
    exactly = {"rtol": 0, "atol": 0} if fused else {}
    torch.testing.assert_close(ours.state_dict(), stock.state_dict(), **exactly)


def test_a_submodule_learns_at_its_own_rate():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    before = [layer.weight.item() for layer in model]
    problem = Problem(
        model,
        size=2,
        losses=lambda _: {"loss": model[0].weight.sum() + model[1].weight.sum()},
        validate=lambda: {"validation_loss": 0.0, "validation_macro_f1": 1.0},
        groups=[Group(model[0], 1e-4, 0)],
    )
    settings = TRAINING | {"max_epochs": 1, "warmup_epochs": 0, "weight_decay": 0}
    Trainer(problem, settings, Context()).fit()
    # Adam's first step is as long as its rate.
    moved = [start - layer.weight.item() for start, layer in zip(before, model, strict=True)]
    assert moved == pytest.approx([1e-4, 1e-3], rel=1e-2)


@pytest.mark.parametrize(("stop_on", "metric"), [("macro_f1", "macro_f1"), ("loss", "log_loss")])
def test_training_stops_when_patience_runs_out_and_restores_the_best_epoch(stop_on, metric):
    curve = Curve()
    changes = {"max_epochs": 60, "patience": 4, "stop_on": stop_on}
    method = fitted(ATAttn, TRAIN, VALIDATION, Context(report=curve), **changes)
    values = curve.of(f"validation_{stop_on}")
    best = values.min() if stop_on == "loss" else values.max()
    assert len(curve) < 60
    assert values[-5] == best
    restored = score(VALIDATION.labels, method.predict_proba(VALIDATION.patients))
    assert restored[metric] == best
    assert restored["log_loss"] == curve[-5]["validation_loss"]


def test_every_term_of_the_loss_is_reported_as_a_mean_over_patients():
    class TwoTerms(ATAttn):
        def losses(self, network, batch, labels):
            return {**super().losses(network, batch, labels), "share": labels.float().mean()}

    curve = Curve()
    fitted(TwoTerms, TRAIN, VALIDATION, Context(report=curve), max_epochs=3, batch_size=30)
    assert curve.of("epoch").tolist() == [1, 2, 3]
    assert curve.of("train_share") == pytest.approx(TRAIN.labels.mean())
    assert curve[0]["train_loss"] == pytest.approx(math.log(2), abs=0.1)


@pytest.mark.parametrize("scans", ["measures", "end-to-end"])
def test_an_interrupted_fit_resumes_to_the_same_bits(tmp_path, monkeypatch, scans):
    monkeypatch.setattr(checkpoint, "SECONDS_AT_RISK", 0)
    volumes = tmp_path if scans == "end-to-end" else None
    train, validation, test = split(planted(("mri",), patients=60, strength=0.3, volumes=volumes))
    changes = {"max_epochs": 6, "encoder_mode": "end-to-end"}

    def interrupt(epoch, metrics):
        if epoch == 3:
            raise KeyboardInterrupt

    whole, resumed = Curve(), Curve()
    expected = fitted(ATAttn, train, validation, Context(report=whole), **changes)
    with pytest.raises(KeyboardInterrupt):
        fitted(ATAttn, train, validation, Context(report=interrupt, checkpoint=tmp_path), **changes)
    (tmp_path / "epoch.partial").write_bytes(b"cut short")
    trained, epoch = [], Trainer._epoch
    monkeypatch.setattr(Trainer, "_epoch", lambda *a: trained.append(a[1]) or epoch(*a))
    context = Context(report=resumed, checkpoint=tmp_path)
    method = fitted(ATAttn, train, validation, context, **changes)
    assert trained == [4, 5, 6]
    assert resumed == whole
    assert (method.predict_proba(test.patients) == expected.predict_proba(test.patients)).all()


def test_a_short_fit_writes_no_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint.time, "monotonic", lambda: 0.0)
    fitted(ATAttn, TRAIN, VALIDATION, Context(checkpoint=tmp_path), max_epochs=2)
    assert not list(tmp_path.iterdir())


def test_a_fit_neither_reads_nor_moves_the_global_generator():
    predictions = []
    for seed in (1, 2):
        before = torch.manual_seed(seed).get_state()
        method = fitted(ATAttn, TRAIN, VALIDATION, max_epochs=2)
        predictions.append(method.predict_proba(TEST.patients))
        assert torch.equal(torch.get_rng_state(), before)
    assert (predictions[0] == predictions[1]).all()


def test_a_loss_that_is_not_finite_fails_with_a_remedy():
    with pytest.raises(Diverged, match=r"train_loss is nan in epoch 1\. Lower learning_rate"):
        fitted(ATAttn, TRAIN, VALIDATION, learning_rate=1e30)


class FirstVisit(nn.Sequential):
    def forward(self, batch):
        return super().forward(batch.scales[:, 0])


class Own(NeuralMethod):
    name = "own"
    defaults = {"hidden": 8}

    def build(self, sizes):
        hidden = self.settings["hidden"]
        return FirstVisit(
            nn.Linear(sizes.scales, hidden), nn.BatchNorm1d(hidden), nn.Linear(hidden, 2)
        )


def test_an_own_module_trains_even_with_batch_norm_and_one_patient_left_over():
    train, validation, test = split(planted(patients=130))
    assert len(train) % 16 == 1
    assert auc(fitted(Own, train, validation, learning_rate=0.02), test) > 0.95


def test_settings_add_to_the_inherited_ones_and_scan_settings_come_with_a_stream():
    assert Own.defaults == TRAINING | {"hidden": 8}
    assert ATAttn.preset("paper")["encoder_mode"] == "end-to-end"
    assert ATAttn.preset("quick")["encoder_mode"] == "cached"


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("max_epochs", 0, "a whole number from 1"),
        ("batch_size", 2.5, "a whole number from 1"),
        ("learning_rate", math.nan, "a number from"),
        ("encoder_mode", "frozen", "'end-to-end' or 'cached'"),
        ("gate", "no", "True or False"),
        ("width", 30, "a multiple of heads"),
    ],
)
def test_a_bad_setting_is_refused_before_training(name, value, remedy):
    with pytest.raises(InputError, match=rf"at_attn\.{name} is .*{remedy}"):
        make(ATAttn, **{name: value}).prepare(TRAIN.patients)


def test_a_misspelt_stream_or_trainer_setting_is_a_fault():
    class Careless(NeuralMethod):
        streams = ("MRI",)
        defaults = {"learning_rte": 0.1}

    stream, setting = Careless.declaration_faults()
    assert "'MRI'" in stream
    assert "misspelt 'learning_rate'" in setting
