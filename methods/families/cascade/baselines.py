"""The networks that the paper compares with, each from a `Batch` to logits (patients, classes)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.contract import Settings
from methods.families.cascade.encoder import VisitEncoder
from methods.families.cascade.network import AlignedNet
from methods.families.cascade.series import Series
from methods.neural.batch import Batch


class SnapshotNet(nn.Module):
    """A classifier on the latent of a batch's only visit."""

    def __init__(self, encoder: VisitEncoder, classes: int, settings: Settings) -> None:
        super().__init__()
        self.encoder, self.classifier = encoder, nn.Linear(settings["width"], classes)

    def forward(self, batch: Batch) -> Tensor:
        return self.classifier(self.encoder(batch).mean())


class LstmNet(nn.Module):
    """An LSTM over the scanned visits, classified from its state after the last of them."""

    def __init__(self, encoder: VisitEncoder, classes: int, settings: Settings) -> None:
        super().__init__()
        width = settings["width"]
        self.encoder, self.classifier = encoder, nn.Linear(width, classes)
        self.lstm = nn.LSTM(width, width, batch_first=True)

    def reset_parameters(self) -> None:
        width = self.lstm.hidden_size
        # The forget gates start open (Jozefowicz et al. 2015), so that early scans are remembered.
        nn.init.ones_(self.lstm.get_parameter("bias_hh_l0")[width : 2 * width])

    def forward(self, batch: Batch) -> Tensor:
        visits = self.encoder(batch).closed_up()
        states, _ = self.lstm(visits.padded())
        return self.classifier(visits.holding(visits.rows.pack(states)).last())


class GruDNet(nn.Module):
    """GRU-D (Che et al. 2018) over all visits. At a visit without a scan the latent is missing.

    A missing latent decays from the last one seen to a resting value, and the state decays to
    zero, both with the years since that last one. The resting value is learned: latents move in
    training, so they have no fixed mean.
    """

    def __init__(self, encoder: VisitEncoder, classes: int, settings: Settings) -> None:
        super().__init__()
        width = settings["width"]
        self.encoder, self.classifier = encoder, nn.Linear(width, classes)
        self.decay = nn.Linear(1, 2 * width)
        self.resting = nn.Parameter(torch.zeros(width))
        self.cell = nn.GRUCell(width + 1, width)

    def reset_parameters(self) -> None:
        # Slow and above zero at first: a unit that starts below zero never gets a gradient.
        nn.init.uniform_(self.decay.weight, 0, 0.5)
        nn.init.zeros_(self.decay.bias)

    def forward(self, batch: Batch) -> Tensor:
        visits = self.encoder(batch)
        latents, observed = visits.padded(), visits.mask[..., None]
        order = torch.arange(latents.shape[1], device=latents.device)
        latest = (order * visits.mask).cummax(1).values
        since = batch.months.gather(1, F.pad(latest[:, :-1], (1, 0)))
        years = (batch.months - since)[..., None] / 12
        input_kept, state_kept = (-self.decay(years).relu()).exp().chunk(2, 2)

        carried = latents.where(observed, self.resting).take_along_dim(latest[..., None], 1)
        filled = latents.where(observed, self.resting + input_kept * (carried - self.resting))
        inputs = torch.cat([filled, observed.to(filled)], 2)
        state = torch.zeros_like(latents[:, 0])
        for x, kept, seen in zip(inputs.unbind(1), state_kept.unbind(1), batch.seen.T, strict=True):
            state = self.cell(x, kept * state).where(seen[:, None], state)
        return self.classifier(state)


class OdeNet(AlignedNet):
    """A classifier on the aligned latents' first, mean and last; a mean alone hides change."""

    def __init__(self, encoder: VisitEncoder, classes: int, settings: Settings) -> None:
        super().__init__(encoder, settings)
        self.classifier = nn.Linear(3 * settings["width"], classes)

    def forward(self, batch: Batch) -> Tensor:
        return self._classify(self.align(batch)[0])

    def losses(self, batch: Batch, labels: Tensor) -> dict[str, Tensor]:
        latents, parts = self.align(batch)
        parts["task"] = F.cross_entropy(self._classify(latents), labels)
        return self.total(parts)

    def _classify(self, latents: Series) -> Tensor:
        return self.classifier(torch.cat([latents.first(), latents.mean(), latents.last()], 1))
