"""Each network against NumPy, one patient and one time point at a time."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp
from scipy.special import erf, expit, softmax

from methods.families.cascade.encoder import CHANNELS, MAP, MAP_WIDTH, ScanBranch, VisitEncoder
from tests.methods.cascade.support import SIZES, batch, network, scrambled

MONTHS = [[0, 7.1, 12, 37.5], [0, 13.2], [0, 6]]
BATCH = batch(MONTHS, ["bm-p", "-b", "--"])
LABELS = torch.tensor([2, 0, 1])
DEEP = {"tcn_layers": 2, "transformer_layers": 2, "heads": 2, "ode_steps": 64}


class ByHand:
    def __init__(self, module):
        self.w = {name: tensor.numpy() for name, tensor in module.state_dict().items()}

    def linear(self, name, x):
        return x @ self.w[f"{name}.weight"].T + self.w[f"{name}.bias"]

    def norm(self, name, x):
        return normalised(x) * self.w[f"{name}.weight"] + self.w[f"{name}.bias"]

    def halve(self, name, maps):
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(maps, [(0, 0), (1, 1), (1, 1), (1, 1)]), (3, 3, 3), (1, 2, 3)
        )[:, ::2, ::2, ::2]
        sums = np.einsum("ixyzabc,oiabc->oxyz", windows, self.w[f"{name}.0.weight"])
        return gelu(sums + self.w[f"{name}.0.bias"][:, None, None, None])

    def latents(self, patient, clinical=False):
        """Equation 1, by month."""
        latents = {}
        for visit, month in enumerate(MONTHS[patient]):
            has = {
                name: getattr(BATCH, f"has_{name}")[patient, visit].item()
                for name in ("mri", "pet")
            }
            inputs = {name: getattr(BATCH, name)[patient, visit].numpy() for name in has}
            if clinical:
                has["clinical"] = True
                inputs["clinical"] = np.r_[
                    BATCH.scales[patient, visit].numpy(), BATCH.static[patient].numpy()
                ]
            if any(has.values()):
                parts = [self.linear(f"encoder.branches.{k}", inputs[k]) * has[k] for k in has]
                latents[month] = normalised(self.linear("encoder.shared", gelu(np.hstack(parts))))
        return latents

    def carry(self, z, start, end):
        """Equations 2 and 3."""

        def rate(years, z):
            hidden = np.tanh(self.linear("alignment.field.hidden", np.append(z, years / 10)))
            return self.linear("alignment.field.rate", hidden)

        return solve_ivp(rate, (start / 12, end / 12), z, rtol=1e-9, atol=1e-10).y[:, -1]

    def aligned(self, latents):
        """Equation 4, by grid point."""
        months = {round(month / 6): month for month in latents}
        grid = {}
        for point in range(min(months, default=0), max(months, default=-1) + 1):
            month = months[max(p for p in months if p <= point)]
            grid[point] = self.carry(latents[month], month, 6 * point)
        return grid

    def predict(self, grid):
        """Equations 5 to 8: the logits and the attention."""
        if not grid:
            return self.w["predictor.classifier.bias"], np.zeros((0, 6))
        h = np.array(list(grid.values()))
        for layer, d in enumerate([1, 2]):
            taps = [
                np.hstack([h[s] if s >= 0 else 0 * h[0] for s in (t - 2 * d, t - d, t)])
                for t in range(len(h))
            ]
            h = h + np.maximum(self.linear(f"predictor.tcn.{layer}.kernel", np.array(taps)), 0)
        angles = np.outer(list(grid), 10_000 ** -(np.arange(0, 6, 2) / 6))
        h = h + np.stack([np.sin(angles), np.cos(angles)], 2).reshape(-1, 6)
        for at in ("predictor.transformer.0", "predictor.transformer.1"):
            projected = self.linear(f"{at}.project.1", self.norm(f"{at}.project.0", h))
            q1, q2, k1, k2, v1, v2 = np.split(projected, 6, 1)
            heads = [softmax(q @ k.T / 3**0.5, 1) @ v for q, k, v in [(q1, k1, v1), (q2, k2, v2)]]
            h = h + self.linear(f"{at}.merge", np.hstack(heads))
            hidden = np.maximum(self.linear(f"{at}.feed.1.0", self.norm(f"{at}.feed.0", h)), 0)
            h = h + self.linear(f"{at}.feed.1.2", hidden)
        h = self.norm("predictor.norm", h)
        hidden = np.tanh(self.linear("predictor.attention.0", h))
        attention = expit(self.linear("predictor.attention.2", hidden))
        return self.linear("predictor.classifier", (attention * h).mean(0)), attention

    def gates(self, name, x, state, suffix=""):
        from_input = self.w[f"{name}.weight_ih{suffix}"] @ x + self.w[f"{name}.bias_ih{suffix}"]
        from_state = self.w[f"{name}.weight_hh{suffix}"] @ state + self.w[f"{name}.bias_hh{suffix}"]
        return from_input.reshape(-1, 6), from_state.reshape(-1, 6)


def normalised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def gelu(x):
    return x * (1 + erf(x / 2**0.5)) / 2


def assert_close(tensor, expected):
    np.testing.assert_allclose(tensor.detach().numpy(), expected, atol=1e-6)


def test_convolutional_branches_and_shared_convolutions():
    branch = scrambled(ScanBranch((12, 14, 12)))
    encoder = scrambled(VisitEncoder(SIZES, 6, 0, clinical=False, mapped=("mri", "pet")))
    scan = np.random.default_rng(0).normal(size=(1, 12, 14, 12))
    mri = branch(torch.tensor(scan)[None])[None]
    visit = replace(batch([[0]], ["m"]), mri=mri, pet=torch.zeros(1, 1, MAP_WIDTH))

    hand = ByHand(encoder)
    maps = np.concatenate([ByHand(branch).halve("layers.0", scan), np.zeros((CHANNELS, *MAP))])
    maps = hand.halve("convolutions.2", hand.halve("convolutions.1", maps))
    joined = gelu(hand.linear("convolutions.4", maps.ravel()))
    assert_close(encoder(visit).values[0], normalised(hand.linear("shared", joined)))


@pytest.mark.parametrize("name", ["cascade_net", "cascade_net_clinical"])
def test_equations_1_to_8(name):
    net = network(name, **DEEP)
    hand = ByHand(net)
    grids = [hand.aligned(hand.latents(p, clinical="clinical" in name)) for p in range(3)]
    expected_logits, expected_attention = zip(*map(hand.predict, grids), strict=True)
    logits, attention = net.attend(BATCH)
    assert_close(logits, expected_logits)
    assert_close(attention.values, np.vstack(expected_attention))


def test_equations_9_to_11(monkeypatch):
    net = network("cascade_net", **DEEP, sigma=0.7, beta=0.3, reconstruction_weight=0.2)
    noise = np.random.default_rng(0).normal(size=(8, 6))
    monkeypatch.setattr(torch, "randn_like", lambda _: torch.tensor(noise))
    hand, draws = ByHand(net), iter(noise)
    task, divergence, errors = [], [], []
    for patient, label in enumerate(LABELS):
        latents = hand.latents(patient)
        grid = hand.aligned(latents)
        logits, attention = hand.predict(grid)
        moved = {t: grid[t] + 0.7 * next(draws) * a for t, a in zip(grid, attention, strict=True)}
        p, q = softmax(logits), softmax(hand.predict(moved)[0])
        task.append(-np.log(p[label]))
        divergence.append(np.sum(p * np.log(p / q)))
        for start, end in zip(latents, list(latents)[1:], strict=False):
            errors.append((hand.carry(latents[start], start, end) - latents[end]) ** 2)
    losses = net.losses(BATCH, LABELS)
    # Close enough to tell the divergence from its reverse.
    assert losses["counterfactual"].item() == pytest.approx(np.mean(divergence), rel=1e-5)
    assert_close(losses["reconstruction"], np.mean(errors))
    assert_close(losses["loss"], np.mean(task) + 0.3 * np.mean(divergence) + 0.2 * np.mean(errors))


def test_l1_attention_penalises_the_mean_attention():
    net = network("cascade_l1_attention", **DEEP, beta=0.3, reconstruction_weight=0)
    hand, losses = ByHand(net), net.losses(BATCH, LABELS)
    means = [hand.predict(hand.aligned(hand.latents(p)))[1].mean() for p in range(2)]
    assert "counterfactual" not in losses
    assert_close(losses["loss"] - losses["task"], 0.3 * sum(means) / 3)


def test_no_alignment_predicts_from_the_scans_in_their_order():
    net = network("cascade_no_alignment", **DEEP)
    hand = ByHand(net)
    orders = [dict(enumerate(hand.latents(p).values())) for p in range(3)]
    assert_close(net(BATCH), [hand.predict(order)[0] for order in orders])
    assert set(net.losses(BATCH, LABELS)) == {"loss", "task", "counterfactual"}


def test_neural_ode_classifies_the_aligned_latents():
    net = network("neural_ode", ode_steps=64)
    hand = ByHand(net)
    grids = [list(hand.aligned(hand.latents(p)).values()) for p in range(2)]
    summaries = [np.r_[grid[0], np.mean(grid, 0), grid[-1]] for grid in grids]
    assert_close(net(BATCH), hand.linear("classifier", np.array([*summaries, np.zeros(18)])))
    assert set(net.losses(BATCH, LABELS)) == {"loss", "task", "reconstruction"}


def test_lstm():
    net = network("lstm")
    hand = ByHand(net)
    for patient, logits in enumerate(net(BATCH)):
        state = cell = np.zeros(6)
        for z in hand.latents(patient).values():
            admit, forget, new, emit = sum(hand.gates("lstm", z, state, "_l0"))
            cell = expit(forget) * cell + expit(admit) * np.tanh(new)
            state = expit(emit) * np.tanh(cell)
        assert_close(logits, hand.linear("classifier", state))


def test_gru_d():
    """Equations 2 and 10 to 16 of Che et al. 2018."""
    net = network("gru_d")
    hand = ByHand(net)
    for patient, logits in enumerate(net(BATCH)):
        latents, state, delta, before = hand.latents(patient), np.zeros(6), 0, 0
        last = resting = hand.w["resting"]
        for month in MONTHS[patient]:
            delta = (month - before) / 12 + delta * (before not in latents)
            decays = np.exp(-np.maximum(hand.linear("decay", np.array([delta])), 0))
            x = latents.get(month, decays[:6] * last + (1 - decays[:6]) * resting)
            state = decays[6:] * state
            own, carried = hand.gates("cell", np.append(x, month in latents), state)
            reset, keep = expit(own[:2] + carried[:2])
            state = keep * state + (1 - keep) * np.tanh(own[2] + reset * carried[2])
            last, before = latents.get(month, last), month
        assert_close(logits, hand.linear("classifier", state))
