"""One modality refined by another: equations 6 to 12."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.contract import Settings
from methods.neural.layers import mlp
from methods.neural.packing import Visits

TAU_FLOOR = 1e-3
# Uncapped, long gaps or a small tau overflow. A penalty of e^10 already gives a weight of zero.
MAX_EXPONENT = 10.0


def raw_tau(years: float) -> float:
    """The parameter that gives this tau: the inverse of equation 9."""
    softplus = years - TAU_FLOOR
    return softplus + math.log(-math.expm1(-softplus))


class TimeBias(nn.Module):
    """Equations 8 and 9: years (patients, visits) to (patients, heads, visits, visits)."""

    def __init__(self, heads: int, tau_years: float, learn: bool, decay: bool) -> None:
        super().__init__()
        self.decay = decay
        raw = torch.full((heads, 1, 1), raw_tau(tau_years))
        self.raw_tau = nn.Parameter(raw, requires_grad=learn)

    @property
    def tau(self) -> Tensor:
        return F.softplus(self.raw_tau) + TAU_FLOOR

    def forward(self, years: Tensor) -> Tensor:
        ratio = (years[:, None, :, None] - years[:, None, None, :]).abs_() / self.tau
        return (-ratio).exp() if self.decay else -ratio.clamp(max=MAX_EXPONENT).exp()


class CrossAttention(nn.Module):
    """Equations 6 and 7, with the projection, dropout, residual and norm that follow them.

    Returns the sequence, and the weights as (patients, heads, query visit, key visit).
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width, self.heads, bias = settings["width"], settings["heads"], settings["time_bias"]
        self.query = nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.time_bias = (
            TimeBias(self.heads, settings["tau_years"], settings["learn_tau"], bias == "decay")
            if bias != "none"
            else None
        )
        self.out = nn.Linear(width, width)
        self.dropout = nn.Dropout(settings["dropout"])
        self.norm = nn.LayerNorm(width)

    def forward(
        self, states: Tensor, visits: Visits, context: Tensor, sources: Visits
    ) -> tuple[Tensor, Tensor]:
        shape = (self.heads, states.shape[1] // self.heads)
        queries = visits.pad(self.query(states)).unflatten(2, shape).transpose(1, 2)
        pairs = sources.pad(self.key_value(context)).unflatten(2, (2, *shape))
        keys, values = pairs.permute(2, 0, 3, 1, 4).contiguous().unbind()
        bias = sources.penalty[:, None, None]
        if self.time_bias:
            bias = bias + self.time_bias(visits.years)
        logits = torch.add(bias, queries @ keys.mT, alpha=shape[1] ** -0.5)
        weights = logits.softmax(3) * sources.keep[:, None, None]
        attended = visits.pack((weights @ values).transpose(1, 2)).flatten(1)
        return self.norm(states + self.dropout(self.out(attended))), weights


class Gate(nn.Module):
    """Equations 10 and 11: a learned mix of each visit's state and its attended version."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own_norm, self.cross_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.share = mlp(2 * width, width // 2, 1)

    def forward(self, own: Tensor, cross: Tensor) -> Tensor:
        return self.mix(own, cross)[0]

    def mix(self, own: Tensor, cross: Tensor) -> tuple[Tensor, Tensor]:
        """The mix, and the share of `own` in it."""
        own, cross = self.own_norm(own), self.cross_norm(cross)
        share = self.share(torch.cat([own, cross], 1)).sigmoid()
        return torch.addcmul(cross, share, own - cross), share


class Refinement(nn.Module):
    """Cross-attention, the gate, and equation 12. Returns what `CrossAttention` does."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.attention = CrossAttention(settings)
        self.gate = Gate(settings["width"]) if settings["gate"] else None
        self.norm = nn.LayerNorm(settings["width"])

    def forward(
        self, states: Tensor, visits: Visits, context: Tensor, sources: Visits
    ) -> tuple[Tensor, Tensor]:
        cross, weights = self.attention(states, visits, context, sources)
        return self.norm(states + (self.gate(states, cross) if self.gate else cross)), weights
