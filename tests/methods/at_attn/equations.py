"""The paper's equations for one patient, a visit at a time, in NumPy float64."""

from dataclasses import replace

import numpy as np


def softmax(values):
    powers = np.exp(np.array(values) - np.max(values))
    return powers / powers.sum()


class Equations:
    def __init__(self, network, settings):
        self.w = {name: t.double().numpy() for name, t in network.state_dict().items()}
        self.settings = settings

    def linear(self, name, x):
        return self.w[f"{name}.weight"] @ x + self.w.get(f"{name}.bias", 0)

    def mlp(self, name, x, last=2):
        return self.linear(f"{name}.{last}", np.maximum(self.linear(f"{name}.0", x), 0))

    def norm(self, name, x):
        standard = (x - x.mean()) / np.sqrt(x.var() + 1e-5)
        return standard * self.w[f"{name}.weight"] + self.w[f"{name}.bias"]

    def encode(self, name, inputs, months):
        """Equations 1 to 5. `inputs` and the result map the visits that have a value to it."""
        h = {
            t: np.maximum(self.norm(f"{name}.project.1", self.linear(f"{name}.project.0", x)), 0)
            for t, x in inputs.items()
        }
        if not self.settings["change_and_time"]:
            return h
        name, enriched = f"{name}.change_and_time", {}
        for t in h:
            c = np.zeros_like(h[t])
            if t - 1 in h:
                gap = max(months[t] - months[t - 1], 1.0) / 12
                c = self.mlp(f"{name}.change", np.append(h[t] - h[t - 1], gap))
            e = self.mlp(f"{name}.time", np.array([months[t] / 12]))
            enriched[t] = self.norm(f"{name}.norm", self.linear(f"{name}.merge", np.r_[h[t], c, e]))
        return enriched

    def bias(self, name, head, months_apart):
        """Equations 8 and 9."""
        if self.settings["time_bias"] == "none":
            return 0
        tau = np.log1p(np.exp(self.w[f"{name}.time_bias.raw_tau"].ravel()[head])) + 1e-3
        ratio = abs(months_apart) / 12 / tau
        return np.exp(-ratio) if self.settings["time_bias"] == "decay" else -np.exp(ratio)

    def attend(self, name, state, time, context, months):
        """Equations 6 and 7 for one query; also the weights, as a mean over heads."""
        heads = self.settings["heads"]
        q = self.linear(f"{name}.query", state).reshape(heads, -1)
        kv = {
            j: self.linear(f"{name}.key_value", x).reshape(2, heads, -1) for j, x in context.items()
        }
        mixed, mean_weights = np.zeros_like(q), 0
        for h in range(heads if context else 0):
            logits = [
                q[h] @ kv[j][0, h] / np.sqrt(q.shape[1]) + self.bias(name, h, time - months[j])
                for j in context
            ]
            mixed[h] = softmax(logits) @ np.array([kv[j][1, h] for j in context])
            mean_weights += softmax(logits) / heads
        cross = self.norm(f"{name}.norm", state + self.linear(f"{name}.out", mixed.ravel()))
        return cross, mean_weights

    def refine(self, name, states, context, months):
        """Equations 10 to 12."""
        refined, attention = {}, {}
        for t, state in states.items():
            fused, attention[t] = self.attend(
                f"{name}.attention", state, months[t], context, months
            )
            if self.settings["gate"]:
                own = self.norm(f"{name}.gate.own_norm", state)
                cross = self.norm(f"{name}.gate.cross_norm", fused)
                g = 1 / (1 + np.exp(-self.mlp(f"{name}.gate.share", np.r_[own, cross])))
                fused = g * own + (1 - g) * cross
            refined[t] = self.norm(f"{name}.norm", fused + state)
        return refined, attention

    def pooling_weights(self, name, states):
        """Equation 13."""
        hidden = [np.tanh(self.linear(f"{name}.hidden", x)) for x in states.values()]
        return softmax([self.linear(f"{name}.score", x)[0] for x in hidden])

    def pool(self, name, states):
        if not states:
            return np.zeros(self.settings["width"])
        return self.pooling_weights(name, states) @ np.array(list(states.values()))

    def classify(self, name, pooled, static):
        """Equation 15, and the classifier."""
        z = [*pooled, self.mlp(f"{name}.static", static)] if self.settings["static"] else pooled
        return softmax(self.mlp(f"{name}.head", np.concatenate(z), last=3))

    def at_attn(self, scans, scales, static, months):
        """Class probabilities, each scan's attention, and the fused MRI sequence."""
        mri, cog = self.encode("mri", scans, months), self.encode("scales", scales, months)
        fused, attention = self.refine("refine_mri", mri, cog, months)
        paths = {"mri": mri, "fused_mri": fused, "scales": cog}
        if not self.settings["shortcut"]:
            paths = {"fused_mri": fused}
        if self.settings["symmetric"]:
            paths["fused_scales"] = self.refine("refine_scales", cog, mri, months)[0]
        pooled = [self.pool(f"pools.{path}", states) for path, states in paths.items()]
        return self.classify("classifier", pooled, static), attention, fused


def each_patient(batch):
    """The scans, scales, static columns and months of each patient in a batch."""
    for i in range(len(batch.seen)):
        scans = {t: batch.mri[i, t].numpy() for t in np.flatnonzero(batch.has_mri[i])}
        scales = {t: batch.scales[i, t].numpy() for t in np.flatnonzero(batch.seen[i])}
        yield scans, scales, batch.static[i].numpy(), batch.months[i].numpy()


def awkward(patients):
    """Some patients lose every scan or their first, and some return within a fortnight."""
    lost = (patients.owner % 5 == 0) | ((patients.owner % 5 == 1) & (patients.order == 0))
    mri = replace(patients.mri, available=patients.mri.available & ~lost)
    return replace(
        patients.with_streams(mri=mri), months=patients.months / np.where(patients.owner % 7, 1, 30)
    )
